// AArch64 with NEON, under the standard procedure call convention.
#pragma once

#include "jit/target/target.h"

namespace gyre::kir::aarch64 {

compiler::Target neon_target();

}  // namespace gyre::kir::aarch64
