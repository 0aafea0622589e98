// Kernel IR as text.
#pragma once

#include <string>

#include "jit/kernel/function.h"

namespace gyre::kir {

// One instruction a line, indented by structure, with constants written where they are used.
std::string to_string(const Routine& routine);

}  // namespace gyre::kir
