// A body is recorded for all its trips, and a branch whether or not it will be taken. So a C++ counter or flag that one
// of them writes is left with a value that the eager program need not have, and may steer a trip that is never
// recorded.
//
// No hook reports such a write. But the jitted function's locals lie on the stack, between the start of the trace and
// the construct, and those frames are suspended while it runs: a word that changes there was written by a body.
#pragma once

#include <absl/types/span.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "frontend/tensor/tree.h"
#include "frontend/trace/trace.h"

namespace gyre::frontend {

class HostLocals {
 public:
  // Watches the frames of the functions that called the one that makes this. Outside a trace it does nothing.
  HostLocals(std::string_view construct, rt::Location where, const void* caller = __builtin_dwarf_cfa());

  // Throws TraceError if a local has changed, other than a tensor, one of the trees that the construct follows, or
  // the bytes of an object that dies with it.
  void check(absl::Span<const Tree> followed = {}, std::span<const std::byte> excused = {}) const;

 private:
  std::string_view construct_;
  rt::Location where_;
  std::span<const uintptr_t> stack_;
  std::vector<uintptr_t> before_;
};

}  // namespace gyre::frontend
