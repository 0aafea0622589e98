// What a NativeCode is made of.
#pragma once

#include <vector>

#include "jit/codegen/codegen.h"
#include "jit/driver/native_code.h"
#include "jit/emission/call.h"

namespace gyre::compiler {

struct NativeCode::Parts {
  kir::MachineCode code;
  CodeData data;
  std::vector<int> deciding_inputs;
};

}  // namespace gyre::compiler
