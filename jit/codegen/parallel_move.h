// Orders moves that are meant to happen at once.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/types/span.h>

#include <vector>

#include "jit/codegen/allocation.h"

namespace gyre::kir {

struct Move {
  Location to, from;
  Type type;
};

// Appends steps after which each destination holds what its source held before. Those of `usable` that are no
// destination may be overwritten. `spare_slot` gives two slots that fit any register, for when none is free.
void append_parallel_move(absl::Span<Move> moves, const Banks& usable, int vector_bytes,
                          absl::FunctionRef<Location(int)> spare_slot, std::vector<MachineStep>& steps);

}  // namespace gyre::kir
