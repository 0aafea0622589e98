#include "jit/analysis/work.h"

#include <absl/container/flat_hash_map.h>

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
    if (is_reducing(node.op) || takes_lines(node.op))
      largest = std::max(largest, graph.shape(node.operands[0]).elements());
    if (is_indexing(node.op)) largest = std::max(largest, indexed_shape(graph, node).elements());
  });
  return largest;
}

namespace {

// By bound. It is only an estimate, so any axis of that size is taken to have the length.
using TypicalLengths = absl::flat_hash_map<int64_t, int64_t>;

double typical_elements(const Shape& shape, const TypicalLengths& typical) {
  double count = 1;
  for (const int64_t size : shape) {
    const auto found = typical.empty() ? typical.end() : typical.find(size);
    count *= static_cast<double>(found == typical.end() ? size : found->second);
  }
  return count;
}

double work_of(const rt::Graph& graph, const ValueMap<const rt::Node*>& defined, const rt::Node& node,
               const Costs& costs, const TypicalLengths& typical) {
  constexpr double typical_trips = 16;
  constexpr double typical_lanes = 4;
  constexpr double work_per_key = 4;  // of a sort
  if (node.regions.empty()) {
    if (node.op == rt::Op::print) return costs.host_call;
    if (node.op == rt::Op::routine) return costs.host_call * typical_elements(graph.shape(node.operands[0]), typical);
    if (node.op == rt::Op::constant || is_view(node.op) || node.op == rt::Op::resize || node.results.empty()) return 1;
    // An update touches only what it writes.
    const rt::Value touched = is_update(node.op) ? node.operands[1] : node.result();
    double work = typical_elements(graph.shape(touched), typical);
    if (work > 0 && is_reducing(node.op)) {
      const Shape& operand = graph.shape(node.operands[0]);
      work = node.op == rt::Op::matmul ? work * typical_elements({operand[-1]}, typical)
                                       : typical_elements(operand, typical);
    }
    if (node.op == rt::Op::sort) return work_per_key * typical_elements(graph.shape(node.operands[0]), typical);
    if (is_elementwise(node.op)) work *= instructions_for(graph, node);
    return 1 + work / typical_lanes;
  }
  double once = 1;
  for (const rt::Region& region : node.regions) {
    for (const rt::Node& inner : region.nodes) once += work_of(graph, defined, inner, costs, typical);
  }
  if (node.op != rt::Op::while_loop) return once;
  const std::optional<int64_t> limit = integer_constant(defined[node.operands[0]]);
  const double trips = limit ? static_cast<double>(std::max<int64_t>(*limit, 0)) : typical_trips;
  return once * (node.regions.size() > 1 ? std::min(trips, typical_trips) : trips);
}

}  // namespace

double estimated_work(const rt::Graph& graph, const ValueMap<const rt::Node*>& defined, const rt::Node& node,
                      const Costs& costs) {
  TypicalLengths typical;
  for (const rt::Region& region : node.regions) {
    for_each_node(region, [&](const rt::Node& inner) {
      const auto* resize = std::get_if<rt::Resize>(&inner.attributes);
      if (resize != nullptr && resize->typical != 0) typical[resize->bound] = resize->typical;
    });
  }
  return work_of(graph, defined, node, costs, typical);
}

}  // namespace gyre::compiler
