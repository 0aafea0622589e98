// Runs or shows workloads by name: for a profiler, for reading emitted code, and for checking results.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "bench/programs/workload.h"

namespace bench {
namespace {

constexpr std::string_view usage = R"(Usage: workload MODE [NAME or SUITE]...   (all workloads by default)
  --time    call each for 0.2 s, and print its times
  --loop    the same for 5 s, for a profiler
  --check   compare the compiled result with the eager one
  --graph   print the graph
  --explain print what became of each loop and kernel
  --asm     print the assembly
  --neon    print the assembly for AArch64
  --list    print the suites and names
)";

template <class Call>
double microseconds(Call call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

void print_times(const Workload& workload, double seconds) {
  const Tensors inputs = workload.inputs();
  auto function = jit_of(workload);
  const double compiling = microseconds([&] { function.concrete(inputs); });
  std::vector<double> calls;
  for (double total = 0; total < seconds * 1e6; total += calls.back()) {
    calls.push_back(microseconds([&] { function(inputs); }));
  }
  std::ranges::sort(calls);
  fmt::print("{:22} {:10.1f} us median {:10.1f} us least {:8.2f} ms to compile\n", workload.name,
             calls[calls.size() / 2], calls.front(), compiling / 1e3);
}

void check_result(const Workload& workload) {
  const Tensors inputs = workload.inputs();
  auto function = jit_of(workload);
  if (!function.concrete(inputs).is_native()) throw std::runtime_error("it is not native code");
  const gyre::Tensor got = function(inputs), wanted = workload.program(inputs);
  if (got.spec() != wanted.spec()) throw std::runtime_error("the result has the wrong type");
  const gyre::Tensor close = abs(got - wanted) <= 1e-3 * (1 + abs(wanted));
  const double agreement = mean(astype(close, gyre::f64)).item<double>();
  // The border of the Mandelbrot set flips with the rounding of fused multiply-adds.
  if (agreement < (workload.name == "mandelbrot" ? 0.995 : 1)) {
    throw std::runtime_error(fmt::format("only {:.3f}% of the elements agree", 100 * agreement));
  }
  fmt::print("{:22} ok\n", workload.name);
}

std::function<void(const Workload&)> action_of(std::string_view mode) {
  auto compiled = [](const Workload& w) { return jit_of(w).concrete(w.inputs()); };
  if (mode == "--time") return [](const Workload& w) { print_times(w, 0.2); };
  if (mode == "--loop") return [](const Workload& w) { print_times(w, 5); };
  if (mode == "--check") return check_result;
  if (mode == "--graph") return [=](const Workload& w) { fmt::print("{}\n", compiled(w).graph().to_string()); };
  if (mode == "--explain") return [=](const Workload& w) { fmt::print("{}\n", compiled(w).explain()); };
  if (mode == "--asm") return [=](const Workload& w) { fmt::print("{}\n", compiled(w).assembly()); };
  if (mode == "--neon")
    return [=](const Workload& w) { fmt::print("{}\n", compiled(w).assembly(gyre::Architecture::aarch64)); };
  if (mode == "--list") return [](const Workload& w) { fmt::print("{:10} {}\n", w.suite, w.name); };
  throw std::invalid_argument(fmt::format("there is no mode '{}'", mode));
}

std::vector<Workload> select_workloads(std::span<char*> names) {
  if (names.empty()) return workloads();
  std::vector<Workload> selected;
  for (const std::string_view name : names) {
    const size_t before = selected.size();
    std::ranges::copy_if(workloads(), std::back_inserter(selected), [&](const Workload& w) { return w.suite == name; });
    if (selected.size() == before) selected.push_back(find_workload(name));
  }
  return selected;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const auto action = bench::action_of(argc > 1 ? argv[1] : "");
  int status = 0;
  for (const bench::Workload& workload : bench::select_workloads({argv + 2, argv + argc})) {
    try {
      action(workload);
    } catch (const std::exception& error) {
      fmt::print("{:22} FAILED: {}\n", workload.name, error.what());
      status = 1;
    }
    std::fflush(stdout);
  }
  return status;
} catch (const std::invalid_argument& error) {
  fmt::print(stderr, "workload: {}\n{}", error.what(), bench::usage);
  return 2;
}
