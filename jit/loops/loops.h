// The passes for loops over elements, in the order in which they run. They leave alone the loops inside maps.
#pragma once

#include "jit/target/options.h"
#include "runtime/graph/graph.h"

namespace gyre::compiler {

// Whether some loop picks columns, or indexes or accumulates scalars or short vectors. If none does, these passes have
// nothing to do.
bool has_loop_over_elements(const rt::Graph& graph);

// Makes counters follow from the trip, and a loop that runs while a counter is below a bound a counted one.
rt::Graph count_loops(rt::Graph graph, const CompileOptions& options);

// Gives loops of their own to the first and last few trips, where indices wrap, are clamped or are tested.
rt::Graph peel_edges(rt::Graph graph, const CompileOptions& options);

// Where every arm of a branch writes one element, writes it once, after the branch.
rt::Graph merge_writes(rt::Graph graph, const CompileOptions& options);

// Where a loop changes one fixed element of an array, carries the element and writes it once.
rt::Graph promote_elements(rt::Graph graph, const CompileOptions& options);

// Serves a read from an earlier access of the same trip, and turns x[i] = x[i] + y into an adding scatter.
rt::Graph forward_stores(rt::Graph graph, const CompileOptions& options);

// The first step of vectorise_loops, for loops such as reverse mode makes. Their trips count upwards, and their stacks
// become arrays that they write.
rt::Graph straighten_loops(rt::Graph graph);

// Runs independent or accumulating trips side by side, as ops on tensors. A loop that stays scalar may still get a
// version without checks, behind a test.
rt::Graph vectorise_loops(rt::Graph graph, const CompileOptions& options);

// Serves a read of what the trip before wrote from a carry. It follows vectorise_loops, which can then name the array.
rt::Graph relay_stores(rt::Graph graph, const CompileOptions& options);

// For a graph with no loop over elements: only says why each loop is not vectorised, and which checks it keeps.
void explain_other_loops(const rt::Graph& graph, const CompileOptions& options);

}  // namespace gyre::compiler
