// Runs any graph with the eager kernels: the oracle for the compiler, and the fallback on a CPU with no back end.
#pragma once

#include "runtime/array.h"
#include "runtime/graph/graph.h"
#include "runtime/state.h"

namespace gyre::rt {

// The graph's shapes may be partial.
Arrays interpret(const Graph& graph, ArraySpan inputs, const State& state = {});

}  // namespace gyre::rt
