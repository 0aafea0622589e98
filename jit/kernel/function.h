// One function of kernel IR.
#pragma once

#include "jit/kernel/types.h"
#include "jit/target.h"

namespace gyre::kir {

struct Function {
  compiler::Target target;
};

}  // namespace gyre::kir
