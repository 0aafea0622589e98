// Runs any graph with the eager kernels: the oracle for the compiler, and the fallback on a CPU with no back end.
#pragma once

#include "runtime/graph/graph.h"
#include "runtime/interpreter/plan.h"
#include "runtime/memory/array.h"
#include "runtime/memory/state.h"

namespace gyre::rt {

// The graph's shapes may be partial. In a stack of no rows, a size that is unknown in the graph becomes 0.
Arrays interpret(const Graph& graph, ArraySpan inputs, const State& state = {});

// The same, with a plan made ahead for the graph's body or a part of it. Any number of threads may follow one plan at
// once.
Arrays interpret(const Graph& graph, const RegionPlan& plan, ArraySpan inputs, const State& state);

}  // namespace gyre::rt
