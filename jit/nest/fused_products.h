// Decides which products fuse with the sums that read them.
#pragma once

#include "jit/schedule/schedule.h"

namespace gyre::compiler {

// True for each float product that goes exact into its one reader.
ValueMap<bool> unrounded_products(const rt::Graph& graph, const Schedule& schedule);

}  // namespace gyre::compiler
