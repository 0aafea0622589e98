#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <utility>

#include "jit/analysis/queries.h"
#include "jit/passes/passes.h"

namespace gyre::compiler {
namespace {

class Hoister {
 public:
  explicit Hoister(rt::Graph& graph) : graph_(graph), home_(graph.types.size()) {}

  // Inner loops go first, so that a node can climb through several.
  void visit(Region& region) {
    std::vector<Node> nodes;
    nodes.reserve(region.nodes.size());
    for (Node& node : region.nodes) {
      if (node.op == Op::constant) note_constant(node);
      for (Region& inner : node.regions) {
        if (node.op == Op::map) break;  // its loops have their turn once it is lowered
        visit(inner);
        if (node.op == Op::while_loop) lift(LoopParts(node), inner, nodes);
      }
      nodes.push_back(std::move(node));
    }
    region.nodes = std::move(nodes);
  }

 private:
  // Branches keep their work, which may be rare. A check is made once ahead of the loop, if the first trip would reach
  // it before any effect.
  void lift(const LoopParts& loop, Region& region, std::vector<Node>& outside) {
    const int here = ++regions_;
    for (const Value parameter : region.parameters) home(parameter) = here;
    bool is_reached = loop.condition == nullptr;
    std::vector<Node> kept;
    for (Node& node : region.nodes) {
      const bool varies = std::ranges::any_of(node.operands, [&](Value operand) { return home(operand) == here; });
      const bool may_go = is_speculable(node) || (is_reached && is_scalar_check(node));
      if (!varies && may_go && !is_much_larger_than_its_operands(node)) {
        if (is_check(node.op)) excuse_without_trips(node, loop.limit(), outside);
        outside.push_back(std::move(node));
        continue;
      }
      is_reached &= node.op == Op::read_variable || !rt::has_effect(node);
      for (const Value result : node.results) home(result) = here;
      kept.push_back(std::move(node));
    }
    region.nodes = std::move(kept);
  }

  bool is_scalar_check(const Node& node) const {
    return (node.op == Op::check_index || node.op == Op::check_divisor) && graph_.shape(node.result()).rank() == 0;
  }

  void excuse_without_trips(Node& check, Value limit, std::vector<Node>& outside) {
    if (positive_.contains(limit)) return;
    const auto define = [&](Op op, rt::Values operands, DType dtype, rt::Attributes attributes = {}) {
      const auto value = static_cast<Value>(graph_.types.size());
      graph_.types.push_back({{}, dtype});
      home_.push_back(0);
      outside.push_back({op, std::move(operands), std::move(attributes), check.where, {}, {value}});
      return value;
    };
    const Value zero = define(Op::constant, {}, i64, rt::Literal{rt::Array::scalar(int64_t{0})});
    Value active = define(Op::less, {zero, limit}, boolean);
    if (check.operands.size() > 1) active = define(Op::bit_and, {check.operands[1], active}, boolean);
    check.operands = {check.operands[0], active};
  }

  void note_constant(const Node& node) {
    if (graph_.type(node.result()) == rt::Type{{}, i64} && integer_constant(&node) > 0) positive_.insert(node.result());
  }

  int& home(Value value) { return home_[rt::index_of(value)]; }

  // Such as the differences of all pairs: fused into its consumer, it never needs memory.
  bool is_much_larger_than_its_operands(const Node& node) const {
    constexpr int64_t cached_elements = int64_t{1} << 16;
    if (!is_elementwise(node.op)) return false;
    const int64_t size = graph_.shape(node.result()).elements();
    return size > cached_elements &&
           std::ranges::all_of(node.operands, [&](Value operand) { return graph_.shape(operand).elements() < size; });
  }

  rt::Graph& graph_;
  std::vector<int> home_;  // the loop region that each value last stayed in
  absl::flat_hash_set<Value> positive_;
  int regions_ = 0;
};

}  // namespace

rt::Graph hoist_invariants(rt::Graph graph, const CompileOptions& options) {
  if (options.enables(Optimization::hoist)) Hoister(graph).visit(graph.body);
  return graph;
}

}  // namespace gyre::compiler
