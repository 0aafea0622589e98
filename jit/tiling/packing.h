// Copies of operands in the order that a nest's tiles read them.
#pragma once

#include "jit/tiling/blocks.h"

namespace gyre::compiler {

bool is_worth_packing(const Nest& nest, const Expr& load, int vector_axis, AxisTile tile, Emission& emission);
// The axis along which a load's copy would have tiles, or -1 if it is not worth one.
int packed_axis(const Nest& nest, const Expr& load, const Tiling& tiling, Emission& emission);
// Whether one copy serves many runs of the nest: that of a constant, or of an operand that a loop leaves alone.
bool is_packed_once(const Nest& nest, const Expr& load, Emission& emission);

// Redirects each load that is worth a whole copy. A constant is packed now, an operand that a loop leaves alone ahead
// of that loop, and any other ahead of the nest.
void pack_operands(Nest& nest, const Tiling& tiling, Emission& emission);
// Redirects the rest, to copies of what one block reads.
void pack_block(Nest& nest, const Tiling& tiling, const Spans& spans, Emission& emission);

}  // namespace gyre::compiler
