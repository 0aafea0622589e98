// What the nodes of a graph cost, in the instructions of a target's Costs.
#pragma once

#include "jit/analysis/queries.h"
#include "jit/target/costs.h"

namespace gyre::compiler {

// For one register of the result, or one step of a reduction. Nothing for what only names or moves elements.
int instructions_for(const rt::Graph& graph, const rt::Node& node, bool vector = true);
// The same, weighed by how long it holds up the float arithmetic around it.
double issue_time(const rt::Graph& graph, const rt::Node& node, const Costs& costs);

// For the whole node. A loop that may end early counts for a typical number of trips, or for `at_most` its limit.
double estimated_work(const rt::Graph& graph, const ValueMap<const rt::Node*>& defined, const rt::Node& node,
                      bool at_most = false, const Costs& costs = {});

}  // namespace gyre::compiler
