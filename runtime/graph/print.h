// Graphs for people to read.
#pragma once

#include <string>

#include "runtime/graph/graph.h"

namespace gyre::rt {

// One line for each node, with regions indented.
std::string to_string(const Graph& graph);

// Graphviz source, with loops and branches as named clusters.
std::string to_dot(const Graph& graph);

}  // namespace gyre::rt
