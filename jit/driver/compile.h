// Graph in, machine code out.
#pragma once

#include <memory>
#include <string>

#include "jit/driver/native_code.h"
#include "jit/target/options.h"
#include "runtime/graph/graph.h"

namespace gyre::compiler {

// Compiles a graph in which every shape is known.
std::unique_ptr<NativeCode> compile(const rt::Graph& graph, const CompileOptions& options);

// The instructions that compile() emits, for any target.
std::string assembly(const rt::Graph& graph, const CompileOptions& options);

// What compile() decides about each loop and kernel, by source line.
std::string explain(const rt::Graph& graph, CompileOptions options);

}  // namespace gyre::compiler
