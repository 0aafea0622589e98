// From a scheduled graph to one function of kernel IR.
#pragma once

#include "jit/emission/call.h"
#include "jit/kernel/function.h"
#include "jit/schedule/schedule.h"
#include "jit/target/options.h"

namespace gyre::compiler {

struct Lowered {
  kir::Function function;  // takes a Frame
  CodeData data;
};

Lowered lower(const rt::Graph& graph, const Schedule& schedule, const CompileOptions& options);

}  // namespace gyre::compiler
