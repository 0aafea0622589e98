// The errors of a running program, worded once for eager calls, the interpreter and compiled code.
#pragma once

#include <gyre/error.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/graph/op.h"
#include "runtime/location.h"

namespace gyre::rt {

// Where in the user's program something happened.
struct Site {
  Op op;
  Location where = {};
  std::string_view loop = {};  // if empty, that of the thread's innermost LoopScope
};

// Names the loop that this thread is running or tracing, for the errors raised meanwhile. An empty name keeps the
// enclosing one. The text must outlive the scope.
class LoopScope {
 public:
  explicit LoopScope(std::string_view name);
  ~LoopScope();
  LoopScope(const LoopScope&) = delete;
  LoopScope& operator=(const LoopScope&) = delete;

 private:
  std::string_view outer_;
};

// Who last asked this thread for a shape with an unknown size, and so is named if that size is read.
inline constinit thread_local Location last_shape_reader;

// "op: problem (in loop 'name', at file:line)", less the parts that are unknown.
std::string error_message(std::string_view op, std::string_view problem, Location where, std::string_view loop = {});

// `index` is as the user gave it, before wrapping.
[[noreturn]] void throw_index_error(const Site& site, int64_t index, int64_t size, int axis);
[[noreturn]] void throw_zero_division(const Site& site);
[[noreturn]] void throw_check_failed(const Site& site, std::string_view message);
[[noreturn]] void throw_cancelled(const Site& site);
// A list could not grow.
[[noreturn]] void throw_list_out_of_memory(const Site& site);

// Wraps a negative index once, and raises IndexError unless it then lies in [0, size).
inline int64_t checked_index(const Site& site, int64_t index, int64_t size, int axis) {
  if (index < -size || index >= size) throw_index_error(site, index, size, axis);
  return index < 0 ? index + size : index;
}

}  // namespace gyre::rt
