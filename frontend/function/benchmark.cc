#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <gyre/benchmark.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ostream>

#include "frontend/function/dispatcher.h"
#include "frontend/tensor/apply.h"
#include "runtime/threads/stop.h"

namespace gyre {
namespace frontend {
namespace {

using Duration = Timing::Duration;

constexpr std::chrono::milliseconds sampling_time(100);
constexpr std::chrono::microseconds shortest_sample(200);
constexpr size_t fewest_samples = 5;

Timing time_calls(Callback<void()> call) {
  const auto time_batch = [&](int64_t calls) -> Duration {
    rt::poll_stop();
    const Clock::time_point start = Clock::now();
    for (int64_t i = 0; i < calls; ++i) call();
    return Clock::now() - start;
  };
  int64_t batch = 1;
  while (time_batch(batch) < shortest_sample) batch *= 2;  // which warms up too

  std::vector<Duration> samples;
  for (Duration total{}; total < sampling_time || samples.size() < fewest_samples;) {
    total += samples.emplace_back(time_batch(batch) / batch) * batch;
  }
  std::ranges::sort(samples);
  const size_t count = samples.size();
  return {samples[count / 2], samples.front(), samples[count * 3 / 4] - samples[count / 4], std::ssize(samples)};
}

double largest_difference(const Tensors& a, const Tensors& b) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (!std::ranges::equal(a, b, {}, &Tensor::spec, &Tensor::spec)) return infinity;
  double largest = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const std::vector<double> xs = to_tensor(a[i], f64).to_vector<double>();
    const std::vector<double> ys = to_tensor(b[i], f64).to_vector<double>();
    for (size_t k = 0; k < xs.size(); ++k) {
      if (std::isnan(xs[k]) != std::isnan(ys[k])) return infinity;
      if (xs[k] != ys[k] && !std::isnan(xs[k])) largest = std::max(largest, std::abs(xs[k] - ys[k]));
    }
  }
  return largest;
}

std::string duration_text(Duration duration) {
  double amount = duration.count();
  for (const char* unit : {"ns", "us", "ms"}) {
    if (amount < 999.5) return fmt::format("{:.3g} {}", amount, unit);
    amount /= 1000;
  }
  return fmt::format("{:.3g} s", amount);
}

}  // namespace
}  // namespace frontend

BenchmarkReport detail::benchmark(const ConcreteFunctionBase& function, Callback<void(Callback<void(Tree)>)> call) {
  if (frontend::is_tracing()) throw TraceError("benchmark: nothing runs inside a trace; call it outside");
  if (frontend::is_eager()) {
    throw ValueError(
        "benchmark: functions are set to run eagerly, by an EagerScope, run_functions_eagerly or "
        "GYRE_EAGER, so there is no compiled call to time");
  }
  const std::vector<Variable> variables = function.variables();
  frontend::Tensors saved(variables.size());
  std::ranges::transform(variables, saved.begin(), [](const Variable& variable) { return variable.value(); });

  const auto measure = [&](frontend::Tensors& first_result) {
    const absl::Cleanup restore = [&] {
      for (size_t i = 0; i < variables.size(); ++i) variables[i].assign(saved[i]);
    };
    call([&](Tree result) { first_result = frontend::tensors_of(result); });
    return frontend::time_calls([&] { call([](Tree) {}); });
  };
  BenchmarkReport report{.name = function.name(), .compile_time = function.compile_time()};
  frontend::Tensors compiled;
  frontend::Tensors eager;
  report.compiled = measure(compiled);
  const EagerScope scope;
  report.eager = measure(eager);
  report.max_abs_difference = frontend::largest_difference(eager, compiled);
  return report;
}

std::string to_string(const BenchmarkReport& report) {
  using frontend::duration_text;
  const auto row = [](std::string_view label, const Timing& timing) {
    return fmt::format("{:<10}{:>10}{:>10}{:>10}{:>9}\n", label, duration_text(timing.median),
                       duration_text(timing.minimum), duration_text(timing.spread), timing.samples);
  };
  return fmt::format(
      "{}\n{:<10}{:>10}{:>10}{:>10}{:>9}\n{}{}speed-up {:.1f}x, compiled in {}, largest difference {:.3g}", report.name,
      "", "median", "minimum", "spread", "samples", row("eager", report.eager), row("compiled", report.compiled),
      report.eager.median / report.compiled.median, duration_text(report.compile_time), report.max_abs_difference);
}

std::ostream& operator<<(std::ostream& out, const BenchmarkReport& report) { return out << to_string(report); }

}  // namespace gyre
