// The memory that a caller hands to compiled code.
#pragma once

#include "runtime/memory/list.h"

namespace gyre::compiler {

// Dense row-major buffers, one for each of the graph's parameters, results, variables and lists. Outputs and
// variables overlap nothing else. Variables are updated in place.
struct Buffers {
  const void* const* inputs = nullptr;
  void* const* outputs = nullptr;
  void* const* variables = nullptr;
  rt::List* const* lists = nullptr;
};

}  // namespace gyre::compiler
