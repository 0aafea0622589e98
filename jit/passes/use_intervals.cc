#include <bit>

#include "jit/analysis/intervals.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"

namespace gyre::compiler {
namespace {

using rt::Node;
using rt::Op;

class IntervalUser final : public Rewriter {
 public:
  explicit IntervalUser(const rt::Graph& graph) : Rewriter(graph), intervals_(integer_intervals(graph)) {}

 private:
  rt::Values rewrite(const Node& node) override {
    if (node.op == Op::mod && is_integer(source.dtype(node.result()))) return rewrite_mod(node);
    if (!is_check(node.op) || !cannot_fail(node)) return copy(node);
    // Inactive lanes now keep their own index, which is as good as any other.
    return {broadcast(mapped(node.operands[0]), source.shape(node.result()))};
  }

  // As for the next position in a ring, which is at most one turn out.
  rt::Values rewrite_mod(const Node& node) {
    const Interval dividend = intervals_[node.operands[0]], divisor = intervals_[node.operands[1]];
    const int64_t turn = divisor.low;
    if (turn != divisor.high || turn <= 0 || std::has_single_bit(static_cast<uint64_t>(turn))) return copy(node);
    const rt::Value x = mapped(node.operands[0]), size = mapped(node.operands[1]);
    if (dividend.low >= 0 && dividend.high - turn < turn) {
      return {add(Op::select, {add(Op::less, {x, size}), x, add(Op::sub, {x, size})})};
    }
    if (!dividend.within(-turn, turn - 1)) return copy(node);
    return {add(Op::select, {add(Op::less, {x, integer(0, type_of(x).dtype)}), add(Op::add, {x, size}), x})};
  }

  bool cannot_fail(const Node& check) const {
    const Interval interval = intervals_[check.operands[0]];
    if (check.op == Op::check_divisor) return interval.low > 0 || interval.high < 0;
    return interval.within(0, check.get<rt::IndexCheck>().size - 1);
  }

  ValueMap<Interval> intervals_;
};

}  // namespace

rt::Graph use_intervals(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::index_ranges)) return graph;
  if (!any_node(graph.body, [](const Node& node) { return is_check(node.op); })) return graph;
  return IntervalUser(graph).run();
}

}  // namespace gyre::compiler
