#include <algorithm>

#include "jit/math/elementwise.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"

namespace gyre::compiler {
namespace {

using rt::Node;
using rt::Op;
using rt::Value;
using rt::Values;

// About the instructions that a processor gets through in the time of one mispredicted branch in four.
constexpr int max_speculated_cost = 16;

bool is_branch_of_two(const rt::Graph& graph, const Node& node) {
  return node.op == Op::switch_case && node.regions.size() == 2 && graph.dtype(node.operands[0]) == boolean;
}

// What it costs to run both sides and select, or more than the limit if that may not be done.
int speculation_cost(const rt::Graph& graph, const Node& branch) {
  constexpr int never = max_speculated_cost + 1;
  const auto is_scalar = [&](Value value) { return graph.shape(value).elements() == 1; };
  if (!is_branch_of_two(graph, branch) || !std::ranges::all_of(branch.results, is_scalar)) return never;
  int cost = static_cast<int>(branch.results.size());
  for (const rt::Region& region : branch.regions) {
    for (const Node& node : region.nodes) {
      if (node.op == Op::constant || is_view(node.op)) continue;
      if (!node.regions.empty()) {
        cost += speculation_cost(graph, node);
      } else if (is_speculable(node) && is_elementwise(node.op) && is_scalar(node.result())) {
        cost += elementwise_cost(node.op, graph.dtype(node.operands.back()), graph.dtype(node.result()), false);
      } else {
        return never;
      }
      if (cost > max_speculated_cost) return never;
    }
  }
  return cost;
}

class BranchConverter final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Values rewrite(const Node& node) override {
    if (speculation_cost(source, node) > max_speculated_cost) return copy(node);
    Values results = inline_region(node.regions[0]);
    const Values if_true = inline_region(node.regions[1]);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = add(Op::select, {mapped(node.operands[0]), if_true[i], results[i]});
    }
    return results;
  }
};

}  // namespace

rt::Graph convert_cheap_branches(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::if_conversion) || !contains(graph.body, Op::switch_case)) return graph;
  return BranchConverter(graph).run();
}

}  // namespace gyre::compiler
