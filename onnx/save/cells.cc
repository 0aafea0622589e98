#include "onnx/save/cells.h"

#include <gyre/creation.h>

#include <algorithm>
#include <iterator>

namespace gyre::onnx {
namespace {

using rt::Op;

Cell cell_of(const rt::Node& node) { return {!rt::uses_variable(node.op), node.get<rt::Slot>().index}; }

bool changes_cell(Op op) {
  return op == Op::assign_variable || op == Op::list_clear || op == Op::list_push || op == Op::list_write;
}

// How the nodes of some regions, nested ones included, use each cell.
struct CellUses {
  std::map<Cell, int> counts;
  std::set<Cell> changed;

  explicit CellUses(absl::Span<const rt::Region> regions) { add(regions); }

  void add(absl::Span<const rt::Region> regions) {
    for (const rt::Region& region : regions) {
      for (const rt::Node& node : region.nodes) {
        add(node.regions);
        if (std::holds_alternative<rt::Slot>(node.attributes)) ++counts[cell_of(node)];
        if (changes_cell(node.op)) changed.insert(cell_of(node));
      }
    }
  }
};

// A function clears each list of its own, and mostly before it uses it. A derivative may first ask for its size.
struct ListScopes {
  std::set<int> own;
  std::set<int> used_uncleared;

  void add(const rt::Region& region, std::set<int> cleared = {}) {
    for (const rt::Node& node : region.nodes) {
      for (const rt::Region& inner : node.regions) add(inner, cleared);
      if (!std::holds_alternative<rt::Slot>(node.attributes) || !cell_of(node).is_list) continue;
      const int list = cell_of(node).index;
      if (node.op == Op::list_clear) own.insert(list), cleared.insert(list);
      if (!cleared.contains(list)) used_uncleared.insert(list);
    }
  }
};

}  // namespace

CellValues::CellValues(const rt::Graph& graph, Writer& out) : graph_(graph), out_(out) {
  ListScopes lists;
  lists.add(graph.body);
  for (const int list : lists.used_uncleared) {
    if (lists.own.contains(list)) values[{true, list}] = empty_list(list);
  }
}

Name CellValues::empty_list(int list) {
  return out_.constant(zeros(Shape{0} + graph_.lists[list].shape, graph_.lists[list].dtype));
}

Names CellValues::names_of(const Cells& cells) const {
  Names names;
  for (const Cell cell : cells) names.push_back(values.at(cell));
  return names;
}

std::vector<Spec> CellValues::types_of(const Cells& cells) const {
  std::vector<Spec> types;
  for (const Cell cell : cells) {
    types.push_back(cell.is_list ? graph_.lists[cell.index] : graph_.variables[cell.index]);
    if (cell.is_list) types.back().shape = Shape{any_dim} + types.back().shape;
  }
  return types;
}

void CellValues::take(const Cells& cells, Names& names) {
  const size_t first = names.size() - cells.size();
  for (size_t i = 0; i < cells.size(); ++i) values[cells[i]] = names[first + i];
  names.resize(first);
}

Cells CellValues::changed_in(absl::Span<const rt::Region> regions) const {
  const CellUses uses(regions);
  Cells changed;
  std::ranges::copy_if(uses.changed, std::back_inserter(changed), [&](Cell cell) { return values.contains(cell); });
  return changed;
}

LoopCells CellValues::plan_loop(const rt::Node& loop) {
  const CellUses uses(loop.regions);
  LoopCells plan{changed_in(loop.regions)};
  for (const rt::Node& node : loop.regions[0].nodes) {
    if (node.op != Op::list_push || uses.counts.at(cell_of(node)) > 1 || std::erase(plan.carried, cell_of(node)) == 0)
      continue;
    plan.appended.push_back(cell_of(node));
    appended_.insert(&node);
  }
  return plan;
}

Names CellValues::access(const rt::Node& node, const Names& operands) {
  const Cell cell = cell_of(node);
  if (node.op != Op::list_clear && !values.contains(cell)) {
    refuse<Unsupported>("save: ONNX cannot express a captured TensorArray (at {}); create it in the function",
                        place_of(node));
  }
  const auto as_row = [&](const Name& x) { return out_.op("Unsqueeze", {x, out_.integers({0})}); };
  Name& value = values[cell];
  switch (node.op) {
    case Op::assign_variable:
      value = operands[0];
      return {};
    case Op::list_clear:
      value = empty_list(cell.index);
      return {};
    case Op::list_push:
      value = appended_.contains(&node) ? operands[0] : out_.concatenate({value, as_row(operands[0])}, 0);
      return {};
    case Op::list_write:
      value = out_.op("ScatterND", {value, as_row(operands[0]), operands[1]});
      return {};
    case Op::list_read:
      return {out_.op("Gather", {value, operands[0]})};
    case Op::list_size:
      return {out_.size_along(value, 0)};
    default:
      return {value};
  }
}

}  // namespace gyre::onnx
