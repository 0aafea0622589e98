// What a binding for another language needs of the core beyond the public API. These names are exported, but are no
// part of that API.
//
// The imperative constructs know a variable by its C++ address, and leave a loop by throwing. A binding knows its own
// variables, so it gets the recorders underneath: it says what is carried, and they make the node.
#pragma once

#include <gyre/concrete_function.h>
#include <gyre/export.h>
#include <gyre/tensor.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "jit/target/demands.h"

namespace gyre::compiler {
class NativeCode;
}

namespace gyre::binding {

// Those of the function that is being traced. One that shares buffers and has Code may be run only through that.
GYRE_API compiler::Demands& demands();

// The machine code of a function, for a caller who has checked its buffers.
class GYRE_API Code {
 public:
  // None unless it needs nothing but buffers of the function's own types.
  static std::optional<Code> of(const ConcreteFunctionBase& function);

  // The caller's own memory stands for each Variable, in the order in which the trace first used them.
  void run(const void* const* inputs, void* const* outputs, void* const* variables) const;
  // Of code that shares buffers: the inputs on which it depends whether a call fails.
  const std::vector<int>& deciding_inputs() const;

 private:
  Code() = default;

  std::shared_ptr<const frontend::Program> program_;
  const compiler::NativeCode* code_ = nullptr;
  bool has_lists_ = false;
};

// A value of this type that no correct program looks at.
GYRE_API Tensor unspecified(const Spec& type);

// A two-way branch of the current trace. Its arms may be entered in any order and more than once, so that what they
// give can be converted once both are known. Without finish(), what was recorded is discarded.
class GYRE_API Branch {
 public:
  Branch();
  ~Branch();

  // What is recorded next belongs to this arm.
  void enter(bool arm);
  std::vector<Tensor> finish(const Tensor& predicate, std::span<const Tensor> if_false,
                             std::span<const Tensor> if_true);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// A loop of the current trace, whose body is what is recorded until finish(). Without that, it is discarded.
class GYRE_API Loop {
 public:
  struct Carry {
    Tensor initial;
    Tensor parameter;
    Tensor next;
    bool changes_shape = false;  // wherever the parameter has any_dim
  };

  Loop();
  ~Loop();

  // The trip, an i64 scalar.
  Tensor index() const;
  // What the body will see of a carry. It may be asked for at any time, also from within inner regions.
  Tensor parameter(const Spec& type) const;
  // What has been recorded so far is the condition.
  void end_condition(const Tensor& holds);
  // Gives the last value of each carry. A trip that leaves `running` false is the last.
  std::vector<Tensor> finish(const Tensor& limit, std::span<const Carry> carries, const Tensor& running);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// While one exists, the print ops that its thread runs call the handler, and write nothing.
class GYRE_API PrintScope {
 public:
  using Handler = std::function<void(std::string_view format, std::span<const Tensor> tensors)>;
  explicit PrintScope(Handler handler);
  ~PrintScope();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Makes `flag` what this thread's loops poll for a stop, and returns the one before, which the caller must restore.
// Unlike a StopScope it allocates nothing, and a signal handler may set the flag.
GYRE_API const std::atomic<uint8_t>* exchange_stop_flag(const std::atomic<uint8_t>* flag) noexcept;

}  // namespace gyre::binding
