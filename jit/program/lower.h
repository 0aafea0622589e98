// From a scheduled graph and its buffers to one function of kernel IR.
#pragma once

#include "jit/buffers/plan.h"
#include "jit/emission/call.h"
#include "jit/kernel/function.h"

namespace gyre::compiler {

struct Lowered {
  kir::Function function;  // takes a Frame
  CodeData data;
};

Lowered lower(const rt::Graph& graph, const Schedule& schedule, const BufferPlan& plan, const CompileOptions& options);

}  // namespace gyre::compiler
