// What a NativeCode is made of.
#pragma once

#include "jit/call.h"
#include "jit/codegen/codegen.h"
#include "jit/native_code.h"

namespace gyre::compiler {

struct NativeCode::Parts {
  kir::MachineCode code;
  CodeData data;
};

}  // namespace gyre::compiler
