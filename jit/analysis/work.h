// How long a loop runs, roughly.
#pragma once

#include "jit/analysis/queries.h"

namespace gyre::compiler {

// In instructions. A loop that may end early counts for a typical number of trips, or for `at_most` its limit.
double estimated_work(const rt::Graph& graph, const ValueMap<const rt::Node*>& defined, const rt::Node& node,
                      bool at_most = false);

}  // namespace gyre::compiler
