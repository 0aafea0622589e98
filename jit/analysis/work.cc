#include "jit/analysis/work.h"

#include <algorithm>

#include "jit/analysis/accesses.h"
#include "jit/analysis/domain.h"
#include "jit/math/elementwise.h"

namespace gyre::compiler {

int instructions_for(const rt::Graph& graph, const rt::Node& node, bool vector) {
  if (is_check(node.op) || is_reducing(node.op)) return 1;
  if (!is_elementwise(node.op)) return 0;
  return elementwise_cost(node.op, graph.dtype(node.operands.back()), graph.dtype(node.result()), vector);
}

double issue_time(const rt::Graph& graph, const rt::Node& node, const Costs& costs) {
  if (is_integer(graph.dtype(node.result()))) return costs.index_op;
  if (node.op == rt::Op::div || node.op == rt::Op::sqrt) return costs.slow_unit;
  return is_elementwise(node.op) ? instructions_for(graph, node) : 1;
}

int64_t largest_computed(const rt::Graph& graph, const rt::Region& region) {
  int64_t largest = 1;
  for_each_node(region, [&](const rt::Node& node) {
    const bool names_only = is_view(node.op) || node.op == rt::Op::constant || node.op == rt::Op::read_variable;
    const auto is_scalar = [&](rt::Value index) { return graph.shape(index).rank() == 0; };
    if (node.op == rt::Op::gather && std::ranges::all_of(indices_of(node), is_scalar)) return;  // a row, as in x[i][j]
    if (names_only || !node.regions.empty() || node.results.empty()) return;
    largest = std::max(largest, graph.shape(is_update(node.op) ? node.operands[1] : node.result()).elements());
    if (is_reducing(node.op)) largest = std::max(largest, graph.shape(node.operands[0]).elements());
    if (is_indexing(node.op)) largest = std::max(largest, indexed_shape(graph, node).elements());
  });
  return largest;
}

double estimated_work(const rt::Graph& graph, const ValueMap<const rt::Node*>& defined, const rt::Node& node,
                      const Costs& costs) {
  constexpr double typical_trips = 16;
  constexpr double typical_lanes = 4;
  if (node.regions.empty()) {
    if (node.op == rt::Op::print) return costs.host_call;
    if (node.op == rt::Op::constant || is_view(node.op) || node.results.empty()) return 1;
    // An update touches only what it writes.
    const rt::Value touched = is_update(node.op) ? node.operands[1] : node.result();
    auto work = static_cast<double>(graph.shape(touched).elements());
    if (work > 0 && is_reducing(node.op)) work *= static_cast<double>(reduced_count(graph, node));
    if (is_elementwise(node.op)) work *= instructions_for(graph, node);
    return 1 + work / typical_lanes;
  }
  double once = 1;
  for (const rt::Region& region : node.regions) {
    for (const rt::Node& inner : region.nodes) once += estimated_work(graph, defined, inner, costs);
  }
  if (node.op != rt::Op::while_loop) return once;
  const std::optional<int64_t> limit = integer_constant(defined[node.operands[0]]);
  const double trips = limit ? static_cast<double>(std::max<int64_t>(*limit, 0)) : typical_trips;
  return once * (node.regions.size() > 1 ? std::min(trips, typical_trips) : trips);
}

}  // namespace gyre::compiler
