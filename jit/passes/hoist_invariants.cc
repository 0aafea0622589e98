#include <algorithm>
#include <utility>

#include "jit/analysis/queries.h"
#include "jit/passes/passes.h"

namespace gyre::compiler {
namespace {

using rt::Node;
using rt::Op;
using rt::Region;
using rt::Value;

class Hoister {
 public:
  explicit Hoister(const rt::Graph& graph) : graph_(graph), home_(graph) {}

  // Inner loops go first, so that a node can climb through several.
  void visit(Region& region) {
    std::vector<Node> nodes;
    nodes.reserve(region.nodes.size());
    for (Node& node : region.nodes) {
      for (Region& inner : node.regions) {
        visit(inner);
        if (node.op == Op::while_loop) lift(inner, nodes);
      }
      nodes.push_back(std::move(node));
    }
    region.nodes = std::move(nodes);
  }

 private:
  // Branches keep their work, which may be rare, and checks stay too: a loop may run no trips.
  void lift(Region& region, std::vector<Node>& outside) {
    const int here = ++regions_;
    for (const Value parameter : region.parameters) home_[parameter] = here;
    std::vector<Node> kept;
    for (Node& node : region.nodes) {
      const bool varies = std::ranges::any_of(node.operands, [&](Value operand) { return home_[operand] == here; });
      if (!varies && is_speculable(node) && !is_much_larger_than_its_operands(node)) {
        outside.push_back(std::move(node));
        continue;
      }
      for (const Value result : node.results) home_[result] = here;
      kept.push_back(std::move(node));
    }
    region.nodes = std::move(kept);
  }

  // Such as the differences of all pairs: fused into its consumer, it never needs memory.
  bool is_much_larger_than_its_operands(const Node& node) const {
    constexpr int64_t cached_elements = int64_t{1} << 16;
    if (!is_elementwise(node.op)) return false;
    const int64_t size = graph_.shape(node.result()).elements();
    return size > cached_elements &&
           std::ranges::all_of(node.operands, [&](Value operand) { return graph_.shape(operand).elements() < size; });
  }

  const rt::Graph& graph_;
  ValueMap<int> home_;  // the loop region that a value last stayed in
  int regions_ = 0;
};

}  // namespace

rt::Graph hoist_invariants(rt::Graph graph, const CompileOptions& options) {
  if (options.enables(Optimization::hoist)) Hoister(graph).visit(graph.body);
  return graph;
}

}  // namespace gyre::compiler
