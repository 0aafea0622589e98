// The graph passes. Each takes a graph whose shapes are all known, and keeps its meaning.
#pragma once

#include <vector>

#include "jit/target/options.h"
#include "runtime/graph/graph.h"

namespace gyre::compiler {

// Drops the nodes, carries, stacks and branch results that no result, no effect and no kept fault needs.
rt::Graph eliminate_dead(rt::Graph graph, const CompileOptions& options);

// The positions of the parameters on which it depends whether the graph fails.
std::vector<int> deciding_inputs(const rt::Graph& graph);

// Moves every fault out of its op into a check_index or check_divisor node. Gathers are then plain loads, which may
// be fused, repeated or hoisted, and checks are values, which may be shared, masked or proven needless.
rt::Graph expose_faults(rt::Graph graph, const CompileOptions& options);

// Where faults are ordered, has each check made where it stands.
rt::Graph order_faults(rt::Graph graph, const CompileOptions& options);

// Where faults are kept, has each check made that nothing would evaluate in full.
rt::Graph keep_faults(rt::Graph graph, const CompileOptions& options);

// Makes the rolls of one tensor slices of a single copy with a wrapped halo.
rt::Graph share_rolls(rt::Graph graph, const CompileOptions& options);

// Rewrites ops in terms of fewer: concatenate, pad and large updates as `assemble`, cumsum as a loop, and ops on empty
// tensors as fills.
rt::Graph decompose(rt::Graph graph, const CompileOptions& options);

// Replaces each map by its body over the whole batch, by a loop over blocks of lanes, or by a loop over elements.
rt::Graph lower_maps(rt::Graph graph, const CompileOptions& options);

// Unrolls short loops with small bodies. Their trips can then fuse, and their indices become constants.
rt::Graph unroll_short_loops(rt::Graph graph, const CompileOptions& options);

// Runs a loop over narrow values in blocks of trips, with its costly work that no recurrence waits for in maps.
rt::Graph split_loops(rt::Graph graph, const CompileOptions& options);

// Turns a branch between a few cheap scalar ops into a select.
rt::Graph convert_cheap_branches(rt::Graph graph, const CompileOptions& options);

// Stores the rows of a loop's [n, 3] tensors as columns, where the loop takes them apart.
rt::Graph turn_short_axes(rt::Graph graph, const CompileOptions& options);

// Makes a sort of which only a narrow slice is read a selection of those ranks. It leaves the sort for eliminate_dead.
rt::Graph narrow_sorts(rt::Graph graph, const CompileOptions& options);

// Leaves a join along a short last axis as its columns, and has its readers work on those.
rt::Graph split_short_rows(rt::Graph graph, const CompileOptions& options);

// Shares equal values, and removes identities, unchanging carries and branches that constants decide.
rt::Graph simplify(rt::Graph graph, const CompileOptions& options);

// Bounds each integer by an interval, then drops the checks that cannot fail and the divisions that a select can do.
rt::Graph use_intervals(rt::Graph graph, const CompileOptions& options);

// Makes a product of sliding windows, as in a convolution, a sum that reads them where they lie.
rt::Graph slide_windows(rt::Graph graph, const CompileOptions& options);

// Moves the transposes of computed values down, so that one layer's layout lasts until the next layer reads it.
rt::Graph keep_layouts(rt::Graph graph, const CompileOptions& options);

// Makes huge intermediates, such as those of all pairs, a block of rows at a time. Likewise reads a large tensor once
// for several products with vectors, or for the passes of a softmax.
rt::Graph block_rows(rt::Graph graph, const CompileOptions& options);

// Makes a change to a row that is then put back a change to the whole tensor, and reads through such rows likewise.
rt::Graph index_through_rows(rt::Graph graph, const CompileOptions& options);

// Moves each update down to where its result is wanted. Later reads of its base, as in a swap, then need no copy.
rt::Graph delay_updates(rt::Graph graph, const CompileOptions& options);

// Where a tensor is needed both with and without a small update, keeps one buffer, and undoes and redoes the update.
rt::Graph rewind_updates(rt::Graph graph, const CompileOptions& options);

// Turns a select that may keep a large carry as it is into a branch, which then does nothing.
rt::Graph branch_large_selects(rt::Graph graph, const CompileOptions& options);

// Moves what does not change from trip to trip out of its loop.
rt::Graph hoist_invariants(rt::Graph graph, const CompileOptions& options);

}  // namespace gyre::compiler
