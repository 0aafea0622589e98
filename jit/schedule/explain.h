// What each kernel fuses, stores and merely copies, in a user's words.
#pragma once

#include "jit/schedule/schedule.h"

namespace gyre::compiler {

void explain_kernels(const rt::Graph& graph, const Schedule& schedule, const CompileOptions& options);

}  // namespace gyre::compiler
