// A check is a value, and so is made only as far as something reads it. A `keep` reads all of it, there and then.
#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "jit/analysis/queries.h"
#include "jit/passes/passes.h"

namespace gyre::compiler {
namespace {

void keep_checks(rt::Region& region, absl::FunctionRef<bool(rt::Value)> needs_keep) {
  for (size_t at = 0; at < region.nodes.size(); ++at) {
    rt::Node& node = region.nodes[at];
    for (rt::Region& inner : node.regions) keep_checks(inner, needs_keep);
    if (!is_check(node.op) || !needs_keep(node.result())) continue;
    rt::Node keep{.op = rt::Op::keep, .operands = {node.result()}, .where = node.where};
    region.nodes.insert(region.nodes.begin() + static_cast<ptrdiff_t>(++at), std::move(keep));
  }
}

// How much of each value is sure to be evaluated.
class Evaluation {
 public:
  explicit Evaluation(const rt::Graph& graph) : graph_(graph), extent_(graph, Extent::none) { walk(graph.body); }

  bool is_whole(rt::Value value) const {
    return extent_[value] >= (graph_.shape(value).elements() == 1 ? Extent::part : Extent::whole);
  }

 private:
  enum class Extent : uint8_t { none, part, whole };

  void walk(const rt::Region& region) {
    for (const rt::Value result : region.results) extent_[result] = Extent::whole;
    for (const rt::Node& node : std::views::reverse(region.nodes)) {
      for (const rt::Region& inner : node.regions) walk(inner);
      const bool is_formula = node.regions.empty() && !rt::has_effect(node) && !is_check(node.op);
      const Extent extent = is_formula ? extent_[node.result()] : Extent::whole;
      const bool samples = node.op == rt::Op::slice || node.op == rt::Op::gather;
      for (size_t i = 0; i < node.operands.size(); ++i) {
        Extent& known = extent_[node.operands[i]];
        known = std::max(known, samples && i == 0 ? std::min(extent, Extent::part) : extent);
      }
    }
  }

  const rt::Graph& graph_;
  ValueMap<Extent> extent_;
};

}  // namespace

rt::Graph order_faults(rt::Graph graph, const CompileOptions& options) {
  if (options.faults == Faults::ordered) keep_checks(graph.body, [](rt::Value) { return true; });
  return graph;
}

rt::Graph keep_faults(rt::Graph graph, const CompileOptions& options) {
  if (options.faults != Faults::kept) return graph;
  const Evaluation evaluation(graph);
  keep_checks(graph.body, [&](rt::Value check) { return !evaluation.is_whole(check); });
  return graph;
}

}  // namespace gyre::compiler
