// ONNX has no state, so each variable and each TensorArray becomes a value that is threaded through the loops and
// branches that change it.
#pragma once

#include <absl/types/span.h>

#include <map>
#include <set>
#include <vector>

#include "onnx/save/writer.h"

namespace gyre::onnx {

// A variable, or a list held as the stack of its elements.
struct Cell {
  bool is_list;
  int index;
  auto operator<=>(const Cell&) const = default;
};
using Cells = std::vector<Cell>;

// Where a Loop's cells go. A list that each trip appends to once, and does nothing else with, is a scan output. That
// takes linear time, where a carried list takes quadratic.
struct LoopCells {
  Cells carried;
  Cells appended;
};

// The value that each cell has at one point of the program.
class CellValues {
 public:
  // The caller gives the variables their values.
  CellValues(const rt::Graph& graph, Writer& out);

  Names names_of(const Cells& cells) const;
  std::vector<Spec> types_of(const Cells& cells) const;
  // Makes the last of `names` the values of these cells, and removes them.
  void take(const Cells& cells, Names& names);

  // Those that exist now, and that the regions may change.
  Cells changed_in(absl::Span<const rt::Region> regions) const;
  // For a loop or a map that is about to be written.
  LoopCells plan_loop(const rt::Node& loop);
  // Writes a node that has a Slot.
  Names access(const rt::Node& node, const Names& operands);

  std::map<Cell, Name> values;

 private:
  Name empty_list(int list);

  const rt::Graph& graph_;
  Writer& out_;
  std::set<const rt::Node*> appended_;  // pushes whose element is a scan output
};

}  // namespace gyre::onnx
