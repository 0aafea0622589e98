// The back end for x86-64 with AVX2, FMA and BMI2, under the System V ABI.
#pragma once

#include "jit/codegen/emitter.h"

namespace gyre::kir::x86 {

extern const BackEnd back_end;

}  // namespace gyre::kir::x86
