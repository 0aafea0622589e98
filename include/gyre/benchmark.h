// Times a jitted function against its eager self.
#pragma once

#include <gyre/callback.h>
#include <gyre/export.h>
#include <gyre/function.h>
#include <gyre/tree.h>

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace gyre {

/// The time of one call, over many samples.
struct Timing {
  /// Fractional nanoseconds.
  using Duration = std::chrono::duration<double, std::nano>;

  Duration median = {};   ///< The typical time.
  Duration minimum = {};  ///< The best time.
  Duration spread = {};   ///< The distance between the first and third quartiles.
  int64_t samples = 0;    ///< How many there were. Each is the mean of enough calls to dwarf the clock's cost.
};

/// What `benchmark` measured.
struct BenchmarkReport {
  std::string name;                            ///< The function's name.
  Timing eager;                                ///< Op by op.
  Timing compiled;                             ///< From the cache, look-up included.
  std::chrono::nanoseconds compile_time = {};  ///< Of tracing and compiling.
  /// The largest difference between an eager and a compiled element. Infinite if only one is NaN, or shapes differ.
  double max_abs_difference = 0;
};

/// The report as a small table.
GYRE_API std::string to_string(const BenchmarkReport& report);
/// Writes `to_string(report)`.
GYRE_API std::ostream& operator<<(std::ostream& out, const BenchmarkReport& report);

namespace detail {
// `call` runs the function, and shows its result to the callback.
GYRE_API BenchmarkReport benchmark(const ConcreteFunctionBase& function, Callback<void(Callback<void(Tree)>)> call);
}  // namespace detail

/// Warms up, then times `function(args...)` eagerly and compiled, for about 0.1 s and at least five calls each. The
/// function's variables get their values back afterwards; its other effects happen on every call.
template <class Fn, class... Args>
BenchmarkReport benchmark(const Function<Fn>& function, const Args&... args) {
  return detail::benchmark(function.concrete(args...), [&](Callback<void(detail::Tree)> show) {
    show(detail::Tree(detail::invoke_or_nothing(function, args...)));
  });
}

}  // namespace gyre
