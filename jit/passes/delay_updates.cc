#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <list>
#include <utility>

#include "jit/analysis/domain.h"
#include "jit/passes/passes.h"

namespace gyre::compiler {
namespace {

using rt::Node;
using rt::Value;

class UpdateDelayer {
 public:
  void visit(rt::Region& region) && {
    nodes_.reserve(region.nodes.size());
    for (Node& node : region.nodes) {
      for (rt::Region& inner : node.regions) UpdateDelayer().visit(inner);
      if (is_update(node.op) || is_conditional_update(node)) {
        awaited_.insert(node.results.begin(), node.results.end());
        waiting_.push_back(std::move(node));
        continue;
      }
      // A region may read any of them, and an effect may change what they read.
      if (!node.regions.empty() || rt::has_effect(node)) place_all();
      for (const Value operand : node.operands) place_up_to(operand);
      nodes_.push_back(std::move(node));
    }
    place_all();
    region.nodes = std::move(nodes_);
  }

 private:
  static bool is_conditional_update(const Node& node) {
    const auto updates = [](const rt::Region& arm) { return std::ranges::any_of(arm.nodes, is_update, &Node::op); };
    return node.op == rt::Op::switch_case && std::ranges::any_of(node.regions, updates) && !rt::has_effect(node);
  }

  // The updates keep their order.
  void place_up_to(Value value) {
    while (awaited_.contains(value)) place_first();
  }

  void place_all() {
    while (!waiting_.empty()) place_first();
  }

  void place_first() {
    for (const Value result : waiting_.front().results) awaited_.erase(result);
    nodes_.push_back(std::move(waiting_.front()));
    waiting_.pop_front();
  }

  std::list<Node> waiting_;
  absl::flat_hash_set<Value> awaited_;
  std::vector<Node> nodes_;
};

}  // namespace

rt::Graph delay_updates(rt::Graph graph, const CompileOptions& options) {
  if (options.enables(Optimization::in_place)) UpdateDelayer().visit(graph.body);
  return graph;
}

}  // namespace gyre::compiler
