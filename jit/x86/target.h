// x86-64 with AVX2, FMA and BMI2, under the System V ABI.
#pragma once

#include "jit/target/target.h"

namespace gyre::kir::x86 {

bool host_has_avx2();
compiler::Target avx2_target();

}  // namespace gyre::kir::x86
