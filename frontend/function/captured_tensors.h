// A jitted function's C++ code runs only to be traced, so what it leaves in the tensors around it is left once, and not
// on every call. This keeps that from being silently wrong.
#pragma once

#include <optional>
#include <string>

#include "frontend/tensor/tree.h"
#include "frontend/trace/trace.h"

namespace gyre::frontend {

// Watches from its construction on. If the function throws, the tensors that it assigned get their values back.
class CapturedTensors {
 public:
  explicit CapturedTensors(Trace& trace);

  // Throws TraceError if the function keeps state in tensors from outside it. One that had no value and that the
  // function never looks at is no state: it keeps what it was given, which is an error to use if it is traced.
  void finish(const std::string& function, Tree result);

 private:
  std::optional<Watch> watch_;
};

}  // namespace gyre::frontend
