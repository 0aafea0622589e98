// A traced function at one set of input types: an entry of a Function's cache, and what a ConcreteFunction holds.
#pragma once

#include <absl/types/span.h>
#include <gyre/concrete_function.h>

#include <chrono>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "frontend/function/cache.h"
#include "frontend/function/traced_function.h"
#include "jit/driver/executable.h"
#include "jit/driver/shape_history.h"

namespace gyre {

// For code that saves a function. The graph's variable i is ConcreteFunctionBase::variables()[i].
inline const rt::Graph& internal_graph(const GraphView& view) { return *view.graph_; }

inline const std::shared_ptr<const frontend::Program>& internal_program(const ConcreteFunctionBase& function) {
  return function.program_;
}

}  // namespace gyre

namespace gyre::frontend {

class Program;
using ProgramPtr = std::shared_ptr<const Program>;
using Clock = std::chrono::steady_clock;

// A traced function with unknown sizes, and the code that serves many of them.
class OpenFunction {
 public:
  OpenFunction(std::shared_ptr<const TracedFunction> function, const compiler::CompileCount& compilations)
      : function_(std::move(function)), history_(function_->recording.graph, compilations) {}

  const std::shared_ptr<const TracedFunction>& function() const { return function_; }
  // For arguments that are concrete and fit, and have no Program. False, with nothing done, if they should get one.
  bool try_call(const Arguments& arguments, detail::MakeResult make_result) const;

 private:
  std::shared_ptr<const TracedFunction> function_;
  mutable compiler::ShapeHistory history_;
};

class Program {
 public:
  // Compiles for the arguments' types if their shapes are known. Work on the program began at `start`.
  Program(std::shared_ptr<const TracedFunction> function, const Arguments& arguments, int64_t cache_capacity,
          const compiler::CompileCount& compilations, Clock::time_point start);

  const std::shared_ptr<const TracedFunction>& function() const { return function_; }
  const Recording& recording() const { return function_->recording; }
  // Specialised to the inputs' types.
  const rt::Graph& graph() const { return executable_ ? executable_->graph() : partial_graph_; }
  // Null if an input's shape is partial.
  const compiler::Executable* executable() const { return executable_ ? &*executable_ : nullptr; }

  const Outline& outline() const { return outline_; }
  const std::vector<Spec>& input_types() const { return input_types_; }
  std::vector<Spec> output_types() const;
  std::chrono::nanoseconds build_time() const { return build_time_; }

  // For arguments that are concrete and fit. Gives the result that `make_result` makes its tensors.
  void call(const Arguments& arguments, detail::MakeResult make_result) const;
  // Checks them first, and in a trace records the call.
  void call_checked(Tree arguments, detail::MakeResult make_result) const;

  void run(absl::Span<const void* const> inputs, absl::Span<void* const> outputs) const;

 private:
  struct Buffer {
    Spec type;
    int64_t elements;
    size_t bytes;
    uintptr_t alignment;
  };

  void run_native(const compiler::NativeCode& code, const void* const* inputs, void* const* outputs) const;
  void run_native_with_state(const compiler::NativeCode& code, const void* const* inputs, void* const* outputs) const;
  void run_in_place(size_t pairs, const void* const* inputs, void* const* outputs) const;
  void run_on_copies(absl::Span<const void* const> inputs, absl::Span<void* const> outputs) const;
  void record_call(Trace& trace, Tree arguments, detail::MakeResult make_result) const;
  // Counts the outputs that are the buffers of inputs.
  size_t check_buffers(absl::Span<const void* const> inputs, absl::Span<void* const> outputs) const;

  std::shared_ptr<const TracedFunction> function_;
  Outline outline_;
  Key key_;
  std::vector<Spec> input_types_;
  std::chrono::nanoseconds build_time_;

  std::optional<compiler::Executable> executable_;
  bool has_buffers_ = false;  // every input's and output's shape is known
  std::vector<Buffer> inputs_;
  std::vector<Buffer> outputs_;

  rt::Graph partial_graph_;
  std::unique_ptr<Cache<Program>> specialisations_;
  std::unique_ptr<OpenFunction> open_;
  compiler::CompileCount compilations_;
};

}  // namespace gyre::frontend
