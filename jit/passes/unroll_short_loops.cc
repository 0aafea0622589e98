#include <algorithm>

#include "jit/analysis/domain.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

constexpr int64_t max_unrolled_trips = 16;
constexpr int64_t max_unrolled_ops = 128;

bool is_short_loop(const Node& node, const ValueMap<const Node*>& defined) {
  if (node.op != Op::while_loop) return false;
  const LoopParts loop(node);
  const std::optional<int64_t> trips = integer_constant(defined[loop.limit()]);
  if (!trips || *trips > max_unrolled_trips || loop.condition != nullptr || loop.has_stacks()) return false;
  if (contains(loop.body, Op::while_loop) || contains(loop.body, Op::map)) return false;
  int64_t ops = 0;
  for_each_node(loop.body, [&](const Node& inner) {
    // Each product or reduction is a kernel of its own, with much more code than an elementwise op.
    if (is_reducing(inner.op)) ops += 24;
    if (inner.op != Op::constant && !is_view(inner.op)) ++ops;
  });
  // Each copy of a branch is predicted by itself, as for the four neighbours of a cell.
  const bool has_few_branching_trips = *trips <= 4 && contains(loop.body, Op::switch_case);
  return std::max<int64_t>(*trips, 0) * ops <= (has_few_branching_trips ? 2 : 1) * max_unrolled_ops;
}

class Unroller final : public Rewriter {
 public:
  Unroller(const rt::Graph& graph, const ValueMap<const Node*>& defined, const CompileOptions& options)
      : Rewriter(graph), defined_(defined), options_(options) {}

 private:
  Values rewrite(const Node& node) override {
    if (!is_short_loop(node, defined_)) return copy(node);
    const LoopParts loop(node);
    const int64_t trips = *integer_constant(defined_[loop.limit()]);
    remark(options_, node, "is unrolled, so that its {} trips can fuse", trips);
    Values state = mapped(rt::ValueSpan(node.operands).subspan(1));
    for (int64_t trip = 0; trip < trips; ++trip) {
      state.insert(state.begin(), integer(node.get<rt::Loop>().reverse ? trips - 1 - trip : trip, i64));
      state = inline_region(loop.body, state);
    }
    return state;
  }

  const ValueMap<const Node*>& defined_;
  const CompileOptions& options_;
};

}  // namespace

rt::Graph unroll_short_loops(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::unroll)) return graph;
  const ValueMap<const Node*> defined = definitions(graph);
  if (!any_node(graph.body, [&](const Node& node) { return is_short_loop(node, defined); })) return graph;
  return Unroller(graph, defined, options).run();
}

}  // namespace gyre::compiler
