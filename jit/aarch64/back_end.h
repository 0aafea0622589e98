// The back end for AArch64 with NEON, under the standard procedure call convention.
#pragma once

#include "jit/codegen/emitter.h"

namespace gyre::kir::aarch64 {

extern const BackEnd back_end;

}  // namespace gyre::kir::aarch64
