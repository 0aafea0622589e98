// Copies of operands in the order that a nest's tiles read them.
#pragma once

#include "jit/tiling/tiling.h"

namespace gyre::compiler {

bool is_worth_packing(const Nest& nest, const Expr& load, int vector_axis, AxisTile tile, Emission& emission);

// Redirects each load that is worth it. A constant is packed now, an operand that a loop leaves alone ahead of that
// loop, and any other ahead of the nest.
void pack_operands(Nest& nest, const Tiling& tiling, Emission& emission);

}  // namespace gyre::compiler
