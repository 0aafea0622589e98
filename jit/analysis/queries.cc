#include "jit/analysis/queries.h"

#include <algorithm>

namespace gyre::compiler {

void for_each_node(const Region& region, absl::FunctionRef<void(const Node&)> visit) {
  for (const Node& node : region.nodes) {
    visit(node);
    for (const Region& inner : node.regions) for_each_node(inner, visit);
  }
}

bool any_node(const Region& region, absl::FunctionRef<bool(const Node&)> test) {
  return std::ranges::any_of(region.nodes, [&](const Node& node) {
    return test(node) || std::ranges::any_of(node.regions, [&](const Region& inner) { return any_node(inner, test); });
  });
}

bool contains(const Region& region, Op op) {
  return any_node(region, [op](const Node& node) { return node.op == op; });
}

void for_each_loop(const Region& region, absl::FunctionRef<void(const LoopParts&)> visit) {
  for (const Node& node : region.nodes) {
    if (node.op == Op::map) continue;
    if (node.op == Op::while_loop) visit(LoopParts(node));
    for (const Region& inner : node.regions) for_each_loop(inner, visit);
  }
}

ValueMap<const Node*> definitions(const rt::Graph& graph) {
  ValueMap<const Node*> defined(graph);
  for_each_node(graph.body, [&](const Node& node) {
    for (const Value result : node.results) defined[result] = &node;
  });
  return defined;
}

ValueMap<int> use_counts(const rt::Graph& graph) {
  ValueMap<int> uses(graph);
  for (const Value result : graph.body.results) ++uses[result];
  for_each_node(graph.body, [&](const Node& node) {
    for (const Value operand : node.operands) ++uses[operand];
    for (const Region& region : node.regions) {
      for (const Value result : region.results) ++uses[result];
    }
  });
  return uses;
}

std::optional<int64_t> integer_constant(const Node* definition) {
  if (definition == nullptr || definition->op != Op::constant) return std::nullopt;
  return rt::to_integer(definition->get<rt::Literal>().array);
}

bool is_view(Op op) { return op == Op::broadcast || op == Op::reshape || op == Op::transpose || op == Op::slice; }

bool is_check(Op op) { return op == Op::check_index || op == Op::check_divisor || op == Op::require; }

bool is_speculable(const Node& node) { return node.regions.empty() && !is_check(node.op) && !rt::has_effect(node); }

}  // namespace gyre::compiler
