#include "jit/passes/intervals.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"

namespace gyre::compiler {
namespace {

using rt::Node;
using rt::Op;

class CheckDropper final : public Rewriter {
 public:
  explicit CheckDropper(const rt::Graph& graph) : Rewriter(graph), intervals_(integer_intervals(graph)) {}

 private:
  rt::Values rewrite(const Node& node) override {
    if (!is_check(node.op) || !cannot_fail(node)) return copy(node);
    // Inactive lanes now keep their own index, which is as good as any other.
    return {broadcast(mapped(node.operands[0]), source.shape(node.result()))};
  }

  bool cannot_fail(const Node& check) const {
    const Interval interval = intervals_[check.operands[0]];
    if (check.op == Op::check_divisor) return interval.low > 0 || interval.high < 0;
    return interval.within(0, check.get<rt::IndexCheck>().size - 1);
  }

  ValueMap<Interval> intervals_;
};

}  // namespace

rt::Graph drop_proven_checks(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::index_ranges)) return graph;
  if (!any_node(graph.body, [](const Node& node) { return is_check(node.op); })) return graph;
  return CheckDropper(graph).run();
}

}  // namespace gyre::compiler
