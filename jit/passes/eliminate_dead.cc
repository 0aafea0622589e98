#include <algorithm>
#include <utility>

#include "jit/analysis/queries.h"
#include "jit/passes/passes.h"

namespace gyre::compiler {
namespace {

using NodeTest = bool (*)(const Node&);

// Whether the node, or one inside it, may raise an error of the program's.
bool can_fail(const Node& node) {
  if (const auto* indexing = std::get_if<rt::Indexing>(&node.attributes)) return indexing->bounds == rt::Bounds::raise;
  if (node.op == Op::require) return node.get<rt::Requirement>().kind != rt::Requirement::Kind::guess;
  return is_check(node.op) || node.op == Op::check || std::ranges::any_of(node.regions, [](const Region& region) {
           return std::ranges::any_of(region.nodes, can_fail);
         });
}

bool acts_or_fails(const Node& node) { return rt::has_effect(node) || can_fail(node); }

// Whether an index is in a list's range depends on all that was done to it.
bool decides_failure(const Node& node) {
  const auto uses_list = [](const Node& inner) { return std::holds_alternative<rt::Slot>(inner.attributes); };
  return can_fail(node) || uses_list(node) ||
         std::ranges::any_of(node.regions, [&](const Region& region) { return any_node(region, uses_list); });
}

// What the nodes that must run need, and the given values.
class DeadValues {
 public:
  DeadValues(const rt::Graph& graph, NodeTest must_run, rt::ValueSpan wanted)
      : must_run_(must_run), defined_(definitions(graph)), carry_of_(graph), live_(graph) {
    for_each_node(graph.body, [&](const Node& node) {
      if (node.op != Op::while_loop) return;
      for (const Region& region : node.regions) {
        for (size_t i = 1; i < region.parameters.size(); ++i) carry_of_[region.parameters[i]] = node.results[i - 1];
      }
    });
    for_each_node(graph.body, [&](const Node& node) {
      if (must_run(node)) need_inputs(node);
    });
    for (const Value value : wanted) need(value);
    while (!pending_.empty()) {
      const Value value = pending_.back();
      pending_.pop_back();
      need_sources(value);
    }
  }

  bool is_live(Value value) const { return live_[value]; }

  void sweep(Region& region) const {
    std::erase_if(region.nodes, [&](const Node& node) {
      return std::ranges::none_of(node.results, [&](Value result) { return live_[result]; }) && !must_run_(node);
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

  NodeTest must_run_;
  ValueMap<const Node*> defined_;
  ValueMap<std::optional<Value>> carry_of_;
  ValueMap<bool> live_;
  std::vector<Value> pending_;
};

}  // namespace

rt::Graph eliminate_dead(rt::Graph graph, const CompileOptions& options) {
  const NodeTest must_run = options.faults == Faults::any ? rt::has_effect : acts_or_fails;
  DeadValues(graph, must_run, graph.body.results).sweep(graph.body);
  return graph;
}

std::vector<int> deciding_inputs(const rt::Graph& graph) {
  const DeadValues needed(graph, decides_failure, {});
  std::vector<int> inputs;
  for (int i = 0; i < std::ssize(graph.body.parameters); ++i) {
    if (needed.is_live(graph.body.parameters[i])) inputs.push_back(i);
  }
  return inputs;
}

}  // namespace gyre::compiler
