#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <utility>

#include "jit/analysis/accesses.h"
#include "jit/analysis/accumulators.h"
#include "jit/analysis/work.h"
#include "jit/loops/loops.h"
#include "jit/passes/rewriter.h"

namespace gyre::compiler {
namespace {

// A loop that is sure to stay scalar is better left as it is, since its stacks are written in place.
bool has_no_plain_recurrence(const rt::Graph& graph, const ValueMap<const Node*>& defined, const LoopParts& loop) {
  std::vector<bool> is_array(loop.carries);
  for (const LoopArray& array : arrays_of(graph, loop)) {
    if (array.misuse != nullptr) return false;
    if (loop.has_stacks() && !std::ranges::all_of(array.accesses, &ArrayAccess::writes)) return false;
    if (array.carry) is_array[*array.carry] = true;
  }
  for (size_t i = 0; i < loop.carries; ++i) {
    if (!is_array[i] && !accumulation_of(graph, defined, loop, i)) return false;
  }
  return true;
}

class LoopStraightener final : public Rewriter {
 public:
  LoopStraightener(const rt::Graph& graph, const absl::flat_hash_set<const Node*>& chosen)
      : Rewriter(graph), chosen_(chosen) {}

 private:
  Values rewrite(const Node& node) override {
    if (!chosen_.contains(&node)) return copy(node);
    const LoopParts loop(node);
    const rt::Loop& attributes = node.get<rt::Loop>();
    const Value limit = mapped(loop.limit()), last = add(Op::sub, {limit, integer(1, i64)});
    Values state = mapped(ValueSpan(node.operands).subspan(1));
    for (const Value stack : ValueSpan(node.results).subspan(loop.carries)) {
      state.push_back(uninitialized(source.type(stack)));
    }
    const Node forward{.op = Op::while_loop, .attributes = rt::Loop{attributes.name}};
    return loop_like(forward, limit, state, [&](Value trip, const Values& now) {
      const Value index = attributes.reverse ? add(Op::sub, {last, trip}) : trip;
      Values arguments(now.begin(), now.begin() + static_cast<ptrdiff_t>(loop.carries));
      arguments.insert(arguments.begin(), index);
      Values next = inline_region(loop.body, arguments);
      for (size_t i = loop.carries; i < next.size(); ++i) {
        next[i] = add(Op::scatter, {now[i], next[i], index}, rt::Indexing{0, rt::Bounds::proven});
      }
      return next;
    });
  }

  const absl::flat_hash_set<const Node*>& chosen_;
};

}  // namespace

rt::Graph straighten_loops(rt::Graph graph) {
  std::optional<ValueMap<const Node*>> defined;
  absl::flat_hash_set<const Node*> chosen;
  const auto is_empty = [&](Value value) { return graph.shape(value).elements() == 0; };
  for_each_loop(graph.body, [&](const LoopParts& loop) {
    if (loop.condition != nullptr || (!loop.has_stacks() && !loop.node.get<rt::Loop>().reverse)) return;
    if (largest_computed(graph, loop.body) > max_narrow_elements || std::ranges::any_of(loop.node.results, is_empty))
      return;
    if (!defined) defined = definitions(graph);
    if (loop.has_stacks() && !integer_constant((*defined)[loop.limit()])) return;
    if (has_no_plain_recurrence(graph, *defined, loop)) chosen.insert(&loop.node);
  });
  return chosen.empty() ? std::move(graph) : LoopStraightener(graph, chosen).run();
}

}  // namespace gyre::compiler
