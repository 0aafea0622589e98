// x[i - 1], x[(i + 1) % n], x[min(i + 2, n - 1)] and `if (i > 0)` are plain but for a few trips at either end. Those
// get loops of their own, and use_intervals then decides every such question in the long one between them.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdlib>

#include "jit/analysis/accesses.h"
#include "jit/analysis/work.h"
#include "jit/loops/loops.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

// The trips [first, end) lie between the edges.
struct Middle {
  int64_t first, end;
};

class EdgeFinder {
 public:
  EdgeFinder(const rt::Graph& graph, const IndexFacts& facts, const LoopParts& loop, int64_t trips, int64_t max_edge)
      : graph_(graph), facts_(facts), loop_(loop), trips_(trips), max_edge_(max_edge), middle_{0, trips} {}

  Middle run() && {
    for_each_node(loop_.body, [&](const Node& node) { visit(node); });
    return middle_;
  }

 private:
  void visit(const Node& node) {
    if (!is_elementwise(node.op) || graph_.shape(node.result()).rank() != 0) return;
    const std::optional<Index> a = facts_.index(node.operands.front()), b = facts_.index(node.operands.back());
    if (!a || !b) return;
    const bool is_equality = node.op == Op::equal || node.op == Op::not_equal;
    if (node.op == Op::check_index || node.op == Op::mod) {
      note_sign(*a);
      note_sign(*a - (node.op == Op::mod ? *b : Index::number(node.get<rt::IndexCheck>().size)));
    }
    if (node.op == Op::less || is_equality) note_sign(*a - *b);
    if (node.op == Op::less_equal || is_equality) note_sign(*b - *a);
    // Where they are equal, either will do.
    if (node.op == Op::min || node.op == Op::max) note_sign(*a - *b, true);
  }

  // Whether the index is negative changes once, on a trip that the intervals of its other terms bound.
  void note_sign(Index index, bool zero_is_either = false) {
    const Value trip = loop_.body.parameters[0];
    if (index.factor_of(trip) < 0) index = Index::number(zero_is_either ? 0 : -1) - index;
    const int64_t step = index.factor_of(trip);
    if (step == 0 || !index.is_modest()) return;
    absl::int128 low = index.constant, high = low;
    for (const Term& term : index.values) {
      if (value_of(term) == trip) continue;
      const Interval range = facts_.interval(value_of(term));
      low += absl::int128{term.stride} * absl::int128{term.stride > 0 ? range.low : range.high};
      high += absl::int128{term.stride} * absl::int128{term.stride > 0 ? range.high : range.low};
    }
    if (zero_is_either) --high;
    // It is negative before the first of these trips, and not from the second on.
    const absl::int128 first = (step - 1 - high) / step, second = (step - 1 - low) / step;
    if (second <= max_edge_)
      middle_.first = std::max(middle_.first, static_cast<int64_t>(std::max<absl::int128>(second, 0)));
    if (first >= trips_ - max_edge_) middle_.end = static_cast<int64_t>(std::min<absl::int128>(middle_.end, first));
  }

  const rt::Graph& graph_;
  const IndexFacts& facts_;
  const LoopParts& loop_;
  int64_t trips_;
  int64_t max_edge_;
  Middle middle_;
};

class EdgePeeler final : public Rewriter {
 public:
  EdgePeeler(const rt::Graph& graph, const absl::flat_hash_map<const Node*, Middle>& middles)
      : Rewriter(graph), middles_(middles) {}

 private:
  Values rewrite(const Node& node) override {
    const auto found = middles_.find(&node);
    if (found == middles_.end()) return copy(node);
    const LoopParts loop(node);
    Values state = mapped(rt::ValueSpan(node.operands).subspan(1));
    int64_t first = 0;
    for (const int64_t end :
         {found->second.first, found->second.end, rt::to_integer(*builder.constant_of(mapped(loop.limit())))}) {
      if (end == first + 1) {
        state.insert(state.begin(), integer(first, i64));
        state = inline_region(loop.body, state);
      } else if (end > first) {
        state = some_trips(loop, integer(first, i64), integer(end - first, i64), state);
      }
      first = end;
    }
    return state;
  }

  const absl::flat_hash_map<const Node*, Middle>& middles_;
};

}  // namespace

rt::Graph peel_edges(rt::Graph graph, const CompileOptions& options) {
  constexpr int64_t max_edge = 8;
  if (!options.enables(Optimization::index_ranges)) return graph;
  const ValueMap<const Node*> defined = definitions(graph);
  std::optional<IndexFacts> facts;
  absl::flat_hash_map<const Node*, Middle> middles;
  for_each_loop(graph.body, [&](const LoopParts& loop) {
    const std::optional<int64_t> trips = integer_constant(defined[loop.limit()]);
    if (!trips || *trips < options.thresholds.min_peeled_trips) return;
    if (loop.condition != nullptr || loop.has_stacks() || loop.node.get<rt::Loop>().reverse) return;
    // Only the innermost of the long loops is worth three copies.
    const auto is_long = [&](const Node& node) {
      return node.op == Op::map ||
             (node.op == Op::while_loop &&
              integer_constant(defined[node.operands[0]]).value_or(INT64_MAX) >= options.thresholds.min_peeled_trips);
    };
    if (any_node(loop.body, is_long) || largest_computed(graph, loop.body) > max_narrow_elements) return;
    if (!facts) facts.emplace(graph);
    const Middle middle = EdgeFinder(graph, *facts, loop, *trips, std::min(max_edge, *trips / 4)).run();
    if (middle.end - middle.first == *trips) return;
    remark(options, loop.node, "runs its first {} and last {} trips apart, where indices wrap or conditions differ",
           middle.first, *trips - middle.end);
    middles.emplace(&loop.node, middle);
  });
  return middles.empty() ? std::move(graph) : EdgePeeler(graph, middles).run();
}

}  // namespace gyre::compiler
