// The graph's invariants.
#pragma once

#include "runtime/graph/graph.h"

namespace gyre::rt {

// Throws InternalError unless each value is defined once, is used only where it is visible, and has the type that its
// node's rule gives.
void verify(const Graph& graph);

}  // namespace gyre::rt
