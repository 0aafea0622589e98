#include "frontend/trace/rewrite.h"

#include <algorithm>
#include <ranges>
#include <vector>

namespace gyre::frontend {
namespace {

using Uses = std::vector<bool>;  // by value

void mark_uses(const rt::Region& region, Uses& used);

void mark_uses(const rt::Node& node, Uses& used) {
  for (const rt::Value operand : node.operands) used[index_of(operand)] = true;
  for (const rt::Region& region : node.regions) mark_uses(region, used);
}

void mark_uses(const rt::Region& region, Uses& used) {
  for (const rt::Node& node : region.nodes) mark_uses(node, used);
  for (const rt::Value result : region.results) used[index_of(result)] = true;
}

Uses uses_in(const rt::Graph& graph) {
  Uses used(graph.types.size());
  mark_uses(graph.body, used);
  return used;
}

bool any_is_used(const rt::Values& values, const Uses& used) {
  return std::ranges::any_of(values, [&](rt::Value value) { return used[index_of(value)]; });
}

void erase_constants(rt::Region& region, const Uses& used) {
  std::erase_if(region.nodes,
                [&](const rt::Node& node) { return node.op == rt::Op::constant && !any_is_used(node.results, used); });
  for (rt::Node& node : region.nodes) {
    for (rt::Region& inner : node.regions) erase_constants(inner, used);
  }
}

}  // namespace

void rename_uses(rt::Region& region, const Renaming& renaming) {
  if (renaming.empty()) return;
  const auto rename = [&](rt::Values& values) {
    for (rt::Value& value : values) {
      if (const auto found = renaming.find(value); found != renaming.end()) value = found->second;
    }
  };
  for (rt::Node& node : region.nodes) {
    rename(node.operands);
    for (rt::Region& inner : node.regions) rename_uses(inner, renaming);
  }
  rename(region.results);
}

void drop_unused_constants(rt::Graph& graph) { erase_constants(graph.body, uses_in(graph)); }

rt::Graph slice_for(const rt::Graph& graph, rt::Values results) {
  rt::Graph slice{
      graph.name, {graph.body.parameters, {}, std::move(results)}, graph.types, graph.variables, graph.lists};
  Uses used = uses_in(slice);
  for (const rt::Node& node : std::views::reverse(graph.body.nodes)) {
    if (!any_is_used(node.results, used)) continue;
    mark_uses(node, used);
    slice.body.nodes.push_back(node);
  }
  std::ranges::reverse(slice.body.nodes);
  return slice;
}

bool uses_parameters(const rt::Graph& graph) { return any_is_used(graph.body.parameters, uses_in(graph)); }

}  // namespace gyre::frontend
