#include <bit>
#include <utility>

#include "jit/analysis/accesses.h"
#include "jit/analysis/index_facts.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"

namespace gyre::compiler {
namespace {

class IntervalUser final : public Rewriter {
 public:
  explicit IntervalUser(const rt::Graph& graph) : Rewriter(graph), facts_(graph) {}

 private:
  rt::Values rewrite(const Node& node) override {
    // A map's lanes will run under masks, where the facts do not hold.
    if (node.op == Op::map) {
      const bool outer = std::exchange(in_map_, true);
      rt::Values results = copy(node);
      in_map_ = outer;
      return results;
    }
    if (in_map_) return copy(node);
    if (node.op == Op::check && facts_.truth(node.operands[0]) == true) return {};
    if (node.results.size() != 1 || !node.regions.empty() || node.op == Op::constant) return copy(node);

    const rt::Type& type = source.type(node.result());
    if (facts_.has_length(node.result()) && !is_indexing(node.op)) return keep_length(node);
    if (const std::optional<bool> truth = facts_.truth(node.result())) return {filled(*truth ? 1 : 0, type)};
    // Inactive lanes of a check now keep their own index, which is as good as any other.
    const Value same = cannot_fail(node) ? node.operands[0] : facts_.same_as(node.result());
    if (same != Value::none) return {broadcast(mapped(same), type.shape)};
    if (node.op == Op::mod && is_integer(type.dtype)) return rewrite_mod(node);
    return is_indexing(node.op) ? rewrite_indexing(node) : copy(node);
  }

  // Only the operand of a check has the same length as the result, and only a wide one needs no rebuilding.
  rt::Values keep_length(const Node& node) {
    if (!is_check(node.op) || !facts_.has_length(node.operands[0]) || !cannot_fail(node)) return copy(node);
    const Value given = mapped(node.operands[0]);
    const bool is_plain = node.op == Op::check_divisor || type_of(given).dtype == i64 ||
                          facts_.interval(node.operands[0]).within(0, node.get<rt::IndexCheck>().size - 1);
    return is_plain ? rt::Values{broadcast(given, source.shape(node.result()))} : copy(node);
  }

  // A nest takes an index apart into the terms of an address. Narrow terms may wrap where their sum does not, so it
  // gets wide ones.
  rt::Values rewrite_indexing(const Node& node) {
    const auto [first_axis, bounds] = node.get<rt::Indexing>();
    const rt::ValueSpan indices = indices_of(node);
    rt::Values operands = mapped(node.operands);
    for (size_t i = 0; i < indices.size() && bounds == rt::Bounds::proven; ++i) {
      const auto& [shape, dtype] = source.type(indices[i]);
      const Node* made = facts_.definition(indices[i]);
      const bool was_checked = made != nullptr && made->op == Op::check_index;
      const Value given = was_checked ? made->operands[0] : indices[i];
      const Interval range{0, source.shape(node.operands[0])[first_axis + static_cast<int>(i)] - 1};
      if (shape.elements() != 1 && (dtype == i64 || facts_.interval(given).within(range.low, range.high))) continue;
      if (was_checked && !cannot_fail(*made)) continue;
      const std::optional<Index> index = facts_.index(given);
      if (!index || source.shape(given) != shape || facts_.has_length(indices[i])) continue;
      const bool was_required = made != nullptr && made->op == Op::require;
      const bool is_sum = was_required ? facts_.exact(given) == index
                                       : facts_.lies_within(*index, shape, range, facts_.home(node.result()));
      if (is_sum) operands[operands.size() - indices.size() + i] = broadcast(evaluate(*index, shape), shape);
    }
    return {add(node.op, operands, node.attributes)};
  }

  // As for the next position in a ring, which is at most one turn out.
  rt::Values rewrite_mod(const Node& node) {
    const Interval dividend = facts_.interval(node.operands[0]), divisor = facts_.interval(node.operands[1]);
    const int64_t turn = divisor.low;
    if (turn != divisor.high || turn <= 0 || std::has_single_bit(static_cast<uint64_t>(turn))) return copy(node);
    const rt::Value x = mapped(node.operands[0]), size = mapped(node.operands[1]);
    if (dividend.low >= 0 && dividend.high - turn < turn) {
      return {add(Op::select, {add(Op::less, {x, size}), x, add(Op::sub, {x, size})})};
    }
    if (!dividend.within(-turn, turn - 1)) return copy(node);
    return {add(Op::select, {add(Op::less, {x, integer(0, type_of(x).dtype)}), add(Op::add, {x, size}), x})};
  }

  // A division may be hoisted or speculated, so only what holds everywhere counts for its divisor.
  bool cannot_fail(const Node& node) const {
    if (node.op == Op::check_divisor) {
      const Interval divisor = facts_.interval(node.operands[0]);
      return divisor.low > 0 || divisor.high < 0;
    }
    return node.op == Op::check_index &&
           facts_.lies_within(node.operands[0], {0, node.get<rt::IndexCheck>().size - 1}, facts_.home(node.result()));
  }

  IndexFacts facts_;
  bool in_map_ = false;
};

}  // namespace

rt::Graph use_intervals(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::index_ranges)) return graph;
  if (!any_node(graph.body, [](const Node& node) { return is_check(node.op) || node.op == Op::check; })) return graph;
  return IntervalUser(graph).run();
}

}  // namespace gyre::compiler
