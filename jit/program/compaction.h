// A loop that lists where a mask is true, as `nonzero` and indexing by a mask do, on a target that can compress.
#pragma once

#include "jit/program/lowering.h"

namespace gyre::compiler {

// If the loop is one, runs its leading trips a vector at a time, and updates its carries' registers. Gives the first
// trip that is left to run. The loop's first moves have been made.
kir::Value compact_in_vectors(const Lowering& lowering, const LoopParts& loop, const StepPlan& planned,
                              kir::Value limit, kir::Values& carried);

}  // namespace gyre::compiler
