// x86-64 with AVX2 or AVX-512, under the System V ABI.
#pragma once

#include "jit/target/target.h"

namespace gyre::kir::x86 {

compiler::Target avx2_target();
compiler::Target avx512_target();

}  // namespace gyre::kir::x86
