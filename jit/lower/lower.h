// From a scheduled graph to one function of kernel IR.
#pragma once

#include "jit/call.h"
#include "jit/compile.h"
#include "jit/kernel/function.h"
#include "jit/schedule/schedule.h"

namespace gyre::compiler {

struct Lowered {
  kir::Function function;  // takes a Frame
  CodeData data;
};

Lowered lower(const rt::Graph& graph, const Schedule& schedule, const CompileOptions& options);

}  // namespace gyre::compiler
