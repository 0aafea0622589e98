// Writes a graph's nodes in order, with its loops, branches and maps as Loop and If.
#pragma once

#include "onnx/save/cells.h"

namespace gyre::onnx {

// Gives the graph's results, and leaves the cells with their last values.
Names write_body(const rt::Graph& graph, const Names& inputs, CellValues& cells, Writer& out);

}  // namespace gyre::onnx
