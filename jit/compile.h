// Graph in, machine code out.
#pragma once

#include <bitset>
#include <memory>
#include <string>

#include "jit/native_code.h"
#include "jit/target.h"
#include "runtime/graph/graph.h"

namespace gyre::compiler {

// Work that only makes code faster. The fuzzer turns each off in turn.
enum class Optimization : uint8_t {
  simplify,
  unroll,
  hoist,
  if_conversion,
  index_ranges,
  batching,
  layout,
  fusion,
  in_place,
  vectors,
  packing,
  threads,
  count
};

struct CompileOptions {
  Target target;
  std::bitset<static_cast<size_t>(Optimization::count)> disabled = {};

  bool enables(Optimization optimization) const { return !disabled[static_cast<size_t>(optimization)]; }
};

// Compiles a graph in which every shape is known.
std::unique_ptr<NativeCode> compile(const rt::Graph& graph, const CompileOptions& options);

// The instructions that compile() emits, for any target.
std::string assembly(const rt::Graph& graph, const CompileOptions& options);

}  // namespace gyre::compiler
