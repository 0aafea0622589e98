#include <utility>

#include "jit/analysis/queries.h"
#include "jit/passes/passes.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

class SelectBrancher {
 public:
  SelectBrancher(const rt::Graph& graph, const CompileOptions& options)
      : graph_(graph), options_(options), defined_(definitions(graph)), uses_(use_counts(graph)) {}

  void visit(rt::Region& region, const Node* loop) const {
    for (Node& node : region.nodes) {
      for (rt::Region& inner : node.regions) visit(inner, node.op == Op::while_loop ? &node : nullptr);
      if (loop == nullptr || !is_large_choice(graph_, node, options_) || !keeps_carry(node, LoopParts(*loop))) continue;
      remark(options_, node, "is a branch, so that keeping the old value costs nothing");
      node.op = Op::switch_case;
      node.attributes = rt::Label{};
      node.regions = {{.results = {node.operands[2]}}, {.results = {node.operands[1]}}};
      node.operands.resize(1);
    }
  }

  static bool is_large_choice(const rt::Graph& graph, const Node& node, const CompileOptions& options) {
    return node.op == Op::select && graph.shape(node.operands[0]).rank() == 0 &&
           graph.shape(node.operands[1]) == graph.shape(node.operands[2]) &&
           graph.shape(node.result()).elements() > 4 * options.thresholds.traded_elements;
  }

 private:
  // Arithmetic that only the select reads is better fused with it.
  bool is_whole(Value value) const {
    return defined_[value] == nullptr || !is_elementwise(defined_[value]->op) || uses_[value] > 1;
  }

  bool keeps_carry(const Node& select, const LoopParts& loop) const {
    const Value a = select.operands[1], b = select.operands[2];
    for (size_t i = 0; i < loop.carries; ++i) {
      if (loop.body.results[i] != select.result()) continue;
      if ((loop.parameter(i) == a && is_whole(b)) || (loop.parameter(i) == b && is_whole(a))) return true;
    }
    return false;
  }

  const rt::Graph& graph_;
  const CompileOptions& options_;
  ValueMap<const Node*> defined_;
  ValueMap<int> uses_;
};

}  // namespace

rt::Graph branch_large_selects(rt::Graph graph, const CompileOptions& options) {
  const auto is_candidate = [&](const Node& node) { return SelectBrancher::is_large_choice(graph, node, options); };
  if (options.enables(Optimization::in_place) && any_node(graph.body, is_candidate)) {
    SelectBrancher(graph, options).visit(graph.body, nullptr);
  }
  return graph;
}

}  // namespace gyre::compiler
