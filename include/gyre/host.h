// What a program that embeds Gyre controls: cancellation, subnormal numbers, threads and warnings.
#pragma once

#include <gyre/export.h>

#include <functional>
#include <memory>
#include <stop_token>
#include <string_view>

namespace gyre {

/// While one exists, every loop that its thread runs, compiled or eager, throws `Cancelled` soon after a stop is
/// requested. Scopes nest, and a request to any of them counts.
class GYRE_API StopScope {
 public:
  /// Watches this token.
  explicit StopScope(std::stop_token token);
  ~StopScope();
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// While one exists, its thread takes subnormal numbers for zero, as operands and as results: in eager ops, in compiled
/// code and the workers that it uses, and in the host's own arithmetic. A decaying filter then runs no slower on
/// silence.
class GYRE_API FlushSubnormals {
 public:
  /// With `false`, subnormal numbers are kept even if the thread flushed them before.
  explicit FlushSubnormals(bool flush = true);
  ~FlushSubnormals();
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  bool flushed_before_;
};

/// Limits the threads that one call of a compiled function may use, its caller's included. 0 restores the default:
/// `GYRE_NUM_THREADS`, or else one for each CPU that the process may run on. Throws `ValueError` if negative.
GYRE_API void set_num_threads(int count);

/// The limit that `set_num_threads` sets.
GYRE_API int num_threads();

/// Receives Gyre's warnings, on the thread that caused them.
using LogHandler = std::function<void(std::string_view message)>;

/// Replaces the process's handler and returns the one before. An empty handler writes to standard error.
GYRE_API LogHandler set_log_handler(LogHandler handler);

}  // namespace gyre
