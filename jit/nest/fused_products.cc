// A value has one rounding, whoever reads it and however many kernels compute it. So whether a product is rounded is
// decided here, once, where all its readers are known. It goes unrounded into a sum only if
//  - nothing else reads it, nor any other product of the same factors;
//  - it is computed where the sum is, and as often;
//  - and the sum's other term is no product, since equal products must cancel.
// The exception to the last is a linear recurrence, a * h + b * x, whose speed is the latency from h to the sum.
#include "jit/nest/fused_products.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

namespace gyre::compiler {
namespace {

using rt::Node;
using rt::Op;
using rt::Value;

class ProductFuser {
 public:
  ProductFuser(const rt::Graph& graph, const Schedule& schedule)
      : graph_(graph), schedule_(schedule), uses_(use_counts(graph)), facts_(graph), unrounded_(graph) {}

  ValueMap<bool> run() && {
    survey(graph_.body, 0);
    for (const auto& [sum, depth] : sums_) choose(*sum, depth);
    return std::move(unrounded_);
  }

 private:
  struct Facts {
    bool is_product = false;  // or made of the elements of one
    bool is_negated = false;  // as far as the text shows
    int carried_in = 0;       // the depth of the innermost loop on whose float carries it depends
  };

  // A factor, which equal numbers share though they are separate constants.
  using Factor = std::pair<Value, uint64_t>;

  std::optional<double> number_of(Value value) const {
    const Node* node = schedule_.defined[value];
    if (node == nullptr || node->op != Op::constant || graph_.shape(value).elements() != 1) return std::nullopt;
    const rt::Array& array = node->get<rt::Literal>().array;
    return array.dtype() == f32 ? *array.data<float>() : *array.data<double>();
  }

  Factor factor_of(Value value) const {
    const std::optional<double> number = number_of(value);
    return number ? Factor{Value::none, std::bit_cast<uint64_t>(*number)} : Factor{value, 0};
  }

  std::pair<Factor, Factor> factors_of(const Node& product) const {
    const Factor a = factor_of(product.operands[0]), b = factor_of(product.operands[1]);
    return {std::min(a, b), std::max(a, b)};
  }

  void survey(const rt::Region& region, int depth) {
    for (const Node& node : region.nodes) {
      const bool is_loop = node.op == Op::while_loop;
      for (const rt::Region& inner : node.regions) {
        for (const Value carry : inner.parameters) facts_[carry].carried_in = is_real(carry) ? depth + 1 : 0;
        survey(inner, depth + (is_loop ? 1 : 0));
      }
      for (const Value result : node.results) facts_[result].carried_in = node.regions.empty() ? 0 : depth;
      if (node.regions.empty() && node.results.size() == 1 && is_real(node.result())) note(node, depth);
    }
  }

  bool is_real(Value value) const { return graph_.dtype(value) == f32 || graph_.dtype(value) == f64; }

  void note(const Node& node, int depth) {
    const bool is_signed = node.op == Op::mul || node.op == Op::neg || is_view(node.op);
    const bool picks = rt::info(node.op).kind == rt::OpKind::rearrangement || node.op == Op::neg ||
                       node.op == Op::abs || node.op == Op::select || node.op == Op::min || node.op == Op::max ||
                       node.op == Op::reduce_min || node.op == Op::reduce_max;
    Facts facts{node.op == Op::mul, node.op == Op::neg || std::signbit(number_of(node.result()).value_or(0))};
    for (const Value operand : node.operands) {
      facts.is_product |= picks && facts_[operand].is_product;
      facts.is_negated ^= is_signed && facts_[operand].is_negated;
      facts.carried_in = std::max(facts.carried_in, facts_[operand].carried_in);
    }
    facts_[node.result()] = facts;
    if (node.op == Op::mul) ++copies_[factors_of(node)];
    if (node.op == Op::add || node.op == Op::sub || node.op == Op::reduce_sum) sums_.emplace_back(&node, depth);
  }

  // The product that is this term but for its sign or layout, if only the term's reader can see it.
  const Node* hidden_product(Value term) const {
    const Node* node = schedule_.defined[term];
    if (node == nullptr || uses_[term] != 1 || schedule_.stored[term]) return nullptr;
    if (node->op == Op::mul) return copies_.at(factors_of(*node)) == 1 ? node : nullptr;
    const bool passes_on = node->op == Op::neg || (is_view(node->op) && node->op != Op::broadcast) ||
                           (node->op == Op::resize && node->operands.size() == 2);
    return passes_on ? hidden_product(node->operands[0]) : nullptr;
  }

  bool is_recurrence(const Node& sum, const Node& product, Value term, Value other, int depth) const {
    const Node& input = *schedule_.defined[other];
    if (input.op != Op::mul || facts_[term].carried_in != depth || facts_[other].carried_in == depth) return false;
    const bool subtracts = (sum.op == Op::sub) != (facts_[term].is_negated != facts_[other].is_negated);
    const auto [a, b] = factors_of(product);
    const auto [c, d] = factors_of(input);
    return !subtracts && a != c && a != d && b != c && b != d;
  }

  void choose(const Node& sum, int depth) {
    for (size_t i = 0; i < sum.operands.size(); ++i) {
      const Value term = sum.operands[i];
      const Node* product = hidden_product(term);
      if (product == nullptr) continue;
      if (sum.op != Op::reduce_sum) {
        const Value other = sum.operands[1 - i];
        if (graph_.shape(term).elements() != graph_.shape(sum.result()).elements()) continue;
        if (facts_[other].is_product && !is_recurrence(sum, *product, term, other, depth)) continue;
      }
      unrounded_[product->result()] = true;
    }
  }

  const rt::Graph& graph_;
  const Schedule& schedule_;
  ValueMap<int> uses_;
  ValueMap<Facts> facts_;
  ValueMap<bool> unrounded_;
  absl::flat_hash_map<std::pair<Factor, Factor>, int> copies_;
  std::vector<std::pair<const Node*, int>> sums_;  // with their depths in loops
};

}  // namespace

ValueMap<bool> unrounded_products(const rt::Graph& graph, const Schedule& schedule) {
  return ProductFuser(graph, schedule).run();
}

}  // namespace gyre::compiler
