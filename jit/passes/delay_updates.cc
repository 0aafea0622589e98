#include <absl/container/btree_map.h>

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
      if (is_update(node.op)) {
        const Value result = node.result();
        waiting_.emplace(result, std::move(node));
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
  // Values are numbered in program order, so this keeps the updates in theirs.
  void place_up_to(Value value) {
    while (waiting_.contains(value)) place_first();
  }

  void place_all() {
    while (!waiting_.empty()) place_first();
  }

  void place_first() { nodes_.push_back(std::move(waiting_.extract(waiting_.begin()).mapped())); }

  absl::btree_map<Value, Node> waiting_;
  std::vector<Node> nodes_;
};

}  // namespace

rt::Graph delay_updates(rt::Graph graph, const CompileOptions& options) {
  if (options.enables(Optimization::in_place)) UpdateDelayer().visit(graph.body);
  return graph;
}

}  // namespace gyre::compiler
