// Cuts a loop's body into phases, so that costly work on narrow values can fill vectors with neighbouring trips.
//
// In `v = a * v + b * x[t]; total += log(v)`, no trip's logarithm waits for another's. The phases are a loop for v, a
// map for the logarithm, and a loop for the total. Each runs over a block of trips before the next one starts.
#pragma once

#include <vector>

#include "jit/analysis/queries.h"
#include "jit/target/options.h"

namespace gyre::compiler {

struct Phase {
  bool is_map = false;          // its trips are independent
  std::vector<size_t> carries;  // those of the loop that it advances
  rt::Values inputs;            // values of the body that earlier phases give
  rt::Values outputs;           // values that later phases take, or that are rows of the loop's stacks
  rt::Region body;              // (index, inputs..., carries...) -> (next carries..., outputs...)
};

// For a loop with no condition, effects or regions inside. Empty if phases would gain too little.
std::vector<Phase> phases_of(const rt::Graph& graph, const LoopParts& loop, const CompileOptions& options);

}  // namespace gyre::compiler
