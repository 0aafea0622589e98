// Instruction selection: joins instructions that the target does as one.
#pragma once

#include <vector>

#include "jit/codegen/constraints.h"
#include "jit/kernel/function.h"

namespace gyre::kir {

// One routine for each body of a function that has been cleaned up. They refer to the function's lane_bits.
std::vector<Routine> select_instructions(Function& function, ConstraintsOf constraints_of);

}  // namespace gyre::kir
