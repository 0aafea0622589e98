// A traced graph, made ready to run on inputs of given types.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/types/span.h>

#include <memory>
#include <string>

#include "jit/driver/bounded_code.h"
#include "jit/driver/in_place_code.h"
#include "jit/driver/native_code.h"
#include "runtime/graph/graph.h"
#include "runtime/interpreter/plan.h"
#include "runtime/memory/state.h"

namespace gyre::compiler {

// One native function, or where the machine cannot run emitted code the interpreter. Any number of threads may run it
// at once.
class Executable {
 public:
  // Specialises the graph to the inputs, and compiles it. Only their open axes have unknown sizes. If buffers are
  // demanded to be shared and there is native() code, nothing else may be run.
  Executable(const rt::Graph& traced, absl::Span<const rt::Type> inputs, const CompileCount& compilations,
             const OpenAxes& open = {}, Demands demands = {});

  // The specialised graph. A result's shape is partial if it depends on data or on an open axis.
  const rt::Graph& graph() const { return graph_; }

  // For the caller's hot path. Null unless the code needs nothing but buffers of the graph's own types.
  const NativeCode* native() const { return bounded_ ? bounded_->fixed_code() : native_.get(); }

  // In place of native(), for a call in which `pairs` of the outputs are the buffers of inputs.
  const NativeCode& native_in_place(size_t pairs, InPlaceCode::Shares shares) const;

  bool is_native() const { return native_ != nullptr || bounded_ != nullptr; }

  // Works in every case. The inputs fit the types given to the constructor.
  rt::Arrays run(rt::ArraySpan inputs, const rt::State& state = {}) const;

  // A text, such as the assembly, about the graph that was compiled.
  std::string describe(absl::FunctionRef<std::string(const rt::Graph&)> text_of) const;
  CompileOptions options_for(const Target& target) const;

 private:
  Demands demands_;
  rt::Graph graph_;
  std::unique_ptr<NativeCode> native_;    // if every shape is known
  std::unique_ptr<BoundedCode> bounded_;  // if not
  rt::RegionPlan plan_;                   // if it is interpreted
  StateChanges changes_;
  InPlaceCode in_place_;
  CompileCount compilations_;
};

}  // namespace gyre::compiler
