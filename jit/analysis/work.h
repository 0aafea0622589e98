// What the nodes of a graph cost, in the instructions of a target's Costs.
#pragma once

#include "jit/analysis/queries.h"
#include "jit/target/costs.h"

namespace gyre::compiler {

// For one register of the result, or one step of a reduction. Nothing for what only names or moves elements.
int instructions_for(const rt::Graph& graph, const rt::Node& node, bool vector = true);
// The same, weighed by how long it holds up the float arithmetic around it.
double issue_time(const rt::Graph& graph, const rt::Node& node, const Costs& costs);

// A loop whose tensors are no larger than this leaves most of each vector empty.
inline constexpr int64_t max_narrow_elements = 16;
// The most elements that one op of the region computes. An update counts for what it writes.
int64_t largest_computed(const rt::Graph& graph, const rt::Region& region);

// For the whole node. A loop that may end early counts for a typical number of trips.
double estimated_work(const rt::Graph& graph, const ValueMap<const rt::Node*>& defined, const rt::Node& node,
                      const Costs& costs = {});

}  // namespace gyre::compiler
