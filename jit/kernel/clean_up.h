// Tidies a finished function, in ways that hold for every target.
#pragma once

#include "jit/kernel/function.h"

namespace gyre::kir {

// Bypasses what only renames a register, drops what has no effect on the outcome, and delays each loop counter's
// increment until it is needed.
void clean_up(Function& function);

}  // namespace gyre::kir
