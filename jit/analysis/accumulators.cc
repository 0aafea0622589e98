#include "jit/analysis/accumulators.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace gyre::compiler {
namespace {

// A "partial" is the carry combined with some terms. Any other use of one would see a lane's part, not the whole.
class PartialTracer {
 public:
  PartialTracer(const rt::Graph& graph, const ValueMap<const Node*>& defined) : graph_(graph), defined_(defined) {}

  std::optional<Op> run(const LoopParts& loop, size_t carry) && {
    partials_.insert(loop.parameter(carry));
    const auto is_own = [&](size_t i) { return i == carry; };
    return follow(loop.body) && gives(loop.body, is_own) ? op_ : std::nullopt;
  }

 private:
  bool is_partial(Value value) const { return partials_.contains(value); }
  bool is_tainted(Value value) const { return is_partial(value) || comparisons_.contains(value); }
  bool has_taint(rt::ValueSpan values) const {
    return std::ranges::any_of(values, [&](Value value) { return is_tainted(value); });
  }

  // Whether exactly the wanted results are partials.
  bool gives(const rt::Region& region, absl::FunctionRef<bool(size_t)> is_wanted) const {
    for (size_t i = 0; i < region.results.size(); ++i) {
      if (is_wanted(i) ? !is_partial(region.results[i]) : is_tainted(region.results[i])) return false;
    }
    return true;
  }

  bool follow(const rt::Region& region) {
    return std::ranges::all_of(region.nodes, [&](const Node& node) {
      if (node.op == Op::while_loop) return follow_loop(LoopParts(node));
      if (node.op == Op::switch_case) return follow_branch(node);
      if (!node.regions.empty()) return !has_taint(node.operands) && !has_taint(rt::captures(node));
      return !has_taint(node.operands) || follow_op(node);
    });
  }

  bool follow_loop(const LoopParts& loop) {
    if (is_tainted(loop.limit())) return false;
    for (size_t i = 0; i < loop.carries; ++i) {
      if (comparisons_.contains(loop.initial(i))) return false;
      if (!is_partial(loop.initial(i))) continue;
      partials_.insert(loop.node.results[i]);
      for (const rt::Region& region : loop.node.regions) partials_.insert(region.parameters[i + 1]);
    }
    if (loop.condition != nullptr && (!follow(*loop.condition) || has_taint(loop.condition->results))) return false;
    return follow(loop.body) && gives(loop.body, [&](size_t i) { return is_partial(loop.node.results[i]); });
  }

  bool follow_branch(const Node& node) {
    if (has_taint(node.operands)) return false;
    for (const rt::Region& arm : node.regions) {
      const auto is_wanted = [&](size_t i) { return is_partial(node.regions.front().results[i]); };
      if (!follow(arm) || !gives(arm, is_wanted)) return false;
    }
    for (size_t i = 0; i < node.results.size(); ++i) {
      if (is_partial(node.regions.front().results[i])) partials_.insert(node.results[i]);
    }
    return true;
  }

  bool follow_op(const Node& node) {
    if (node.operands.size() < 2 || node.results.empty()) return false;
    const Value a = node.operands[node.operands.size() - 2], b = node.operands.back();
    if (comparisons_.contains(a) || comparisons_.contains(b)) return false;
    if (graph_.shape(node.result()) != graph_.shape(is_partial(a) ? a : b)) return false;
    if (node.op == Op::less || node.op == Op::less_equal) return comparisons_.insert(node.result()).second;
    if (node.op == Op::select && !is_tainted(node.operands[0])) {
      return is_partial(a) && is_partial(b) && partials_.insert(node.result()).second;
    }
    const std::optional<Op> op = is_partial(a) == is_partial(b) ? std::nullopt : combining_op(node, a, b);
    if (!op || op_.value_or(*op) != *op) return false;
    op_ = op;
    return partials_.insert(node.result()).second;
  }

  std::optional<Op> combining_op(const Node& node, Value a, Value b) const {
    const bool is_boolean = graph_.dtype(node.result()) == boolean;
    switch (node.op) {
      case Op::sub:
        return is_partial(a) ? std::optional(Op::add) : std::nullopt;
      case Op::bit_and:
        return is_boolean ? Op::min : node.op;
      case Op::bit_or:
        return is_boolean ? Op::max : node.op;
      case Op::add:
      case Op::mul:
      case Op::min:
      case Op::max:
      case Op::bit_xor:
        return node.op;
      case Op::select:
        return extreme_of(node.operands[0], a, b);
      default:
        return std::nullopt;
    }
  }

  // A comparison with NaN is false. If that keeps the partial, NaN terms are passed over in any order.
  std::optional<Op> extreme_of(Value condition, Value if_true, Value if_false) const {
    if (!comparisons_.contains(condition) || (is_float(graph_.dtype(if_true)) && is_partial(if_true))) return {};
    const rt::Values& compared = defined_[condition]->operands;
    if (compared == rt::Values{if_true, if_false}) return Op::min;
    return compared == rt::Values{if_false, if_true} ? std::optional(Op::max) : std::nullopt;
  }

  const rt::Graph& graph_;
  const ValueMap<const Node*>& defined_;
  absl::flat_hash_set<Value> partials_;
  absl::flat_hash_set<Value> comparisons_;  // of a partial
  std::optional<Op> op_;
};

}  // namespace

std::optional<Op> accumulation_of(const rt::Graph& graph, const ValueMap<const Node*>& defined, const LoopParts& loop,
                                  size_t carry) {
  return PartialTracer(graph, defined).run(loop, carry);
}

std::optional<Op> reduction_of(Op combining) {
  if (combining == Op::add) return Op::reduce_sum;
  if (combining == Op::mul) return Op::reduce_prod;
  if (combining == Op::min) return Op::reduce_min;
  return combining == Op::max ? std::optional(Op::reduce_max) : std::nullopt;
}

}  // namespace gyre::compiler
