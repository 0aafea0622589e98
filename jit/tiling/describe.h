// A tiled nest, shown and checked.
#pragma once

#include <string>

#include "jit/tiling/tiling.h"

namespace gyre::compiler {

// Its loops, formulas and stores, for GYRE_DEBUG.
std::string to_string(const Nest& nest, const Tiling& tiling);

// Tells explain() how it runs.
void remark_on_tiling(const Nest& nest, const Tiling& tiling, const CompileOptions& options);

// Throws InternalError unless it is as the emitter assumes.
void verify(const Nest& nest, const Tiling& tiling, const Target& target);

}  // namespace gyre::compiler
