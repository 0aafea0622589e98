#include <algorithm>
#include <utility>

#include "jit/analysis/queries.h"
#include "jit/passes/passes.h"

namespace gyre::compiler {
namespace {

class DeadValues {
 public:
  explicit DeadValues(const rt::Graph& graph) : defined_(definitions(graph)), carry_of_(graph), live_(graph) {
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op != Op::while_loop) return;
      for (const Region& region : node.regions) {
        for (size_t i = 1; i < region.parameters.size(); ++i) carry_of_[region.parameters[i]] = node.results[i - 1];
      }
    });
    for_each_node(graph.body, [&](const Node& node) {
      if (rt::has_effect(node)) need_inputs(node);
    });
    for (const Value result : graph.body.results) need(result);
    while (!pending_.empty()) {
      const Value value = pending_.back();
      pending_.pop_back();
      need_sources(value);
    }
  }

  void sweep(Region& region) const {
    std::erase_if(region.nodes, [&](const Node& node) {
      return std::ranges::none_of(node.results, [&](Value result) { return live_[result]; }) && !rt::has_effect(node);
    });
    for (Node& node : region.nodes) {
      if (!node.regions.empty()) drop_dead_results(node);
      for (Region& inner : node.regions) sweep(inner);
    }
  }

 private:
  void need(Value value) {
    if (!std::exchange(live_[value], true)) pending_.push_back(value);
  }

  // What a node needs in order to run at all.
  void need_inputs(const Node& node) {
    if (node.op != Op::while_loop) {
      for (const Value operand : node.operands) need(operand);
      return;
    }
    const LoopParts loop(node);
    need(loop.limit());
    if (loop.condition != nullptr) need(loop.condition->results.front());
  }

  // A carry lives and dies as a whole, so its parameters stand for the loop's result.
  void need_sources(Value value) {
    if (carry_of_[value]) need(*carry_of_[value]);
    const Node* node = defined_[value];
    if (node == nullptr) return;
    need_inputs(*node);
    if (node->regions.empty()) return;
    const auto position = static_cast<size_t>(std::ranges::find(node->results, value) - node->results.begin());
    if (node->op == Op::while_loop) {
      const LoopParts loop(*node);
      need(loop.body.results[position]);
      if (position < loop.carries) need(loop.initial(position));
      return;
    }
    for (const Region& region : node->regions) need(region.results[position]);
  }

  void drop_dead_results(Node& node) const {
    const auto erase = [](auto& items, size_t i) { items.erase(items.begin() + static_cast<ptrdiff_t>(i)); };
    for (size_t i = node.results.size(); i-- > 0;) {
      if (live_[node.results[i]]) continue;
      erase(node.results, i);
      if (node.op != Op::while_loop) {
        for (Region& region : node.regions) erase(region.results, i);
        continue;
      }
      erase(node.regions.front().results, i);
      if (i + 1 >= node.operands.size()) continue;
      erase(node.operands, i + 1);
      for (Region& region : node.regions) erase(region.parameters, i + 1);
      std::get<rt::Loop>(node.attributes).invariants.clear();
    }
  }

  ValueMap<const Node*> defined_;
  ValueMap<std::optional<Value>> carry_of_;
  ValueMap<bool> live_;
  std::vector<Value> pending_;
};

}  // namespace

rt::Graph eliminate_dead(rt::Graph graph, const CompileOptions& /*options*/) {
  DeadValues(graph).sweep(graph.body);
  return graph;
}

}  // namespace gyre::compiler
