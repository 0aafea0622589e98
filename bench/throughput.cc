// Each workload: compiled, eager, on two threads, under a StopScope, and the time to trace and compile it.
#include <stop_token>

#include "bench/programs/workload.h"
#include "bench/suites.h"

namespace bench {
namespace {

void time_compiled(benchmark::State& state, const Workload& workload) {
  const Tensors inputs = workload.inputs();
  auto function = jit_of(workload);
  time_calls(state, [&] { return function(inputs); });
}

void time_eager(benchmark::State& state, const Workload& workload) {
  const Tensors inputs = workload.inputs();
  time_calls(state, [&] { return workload.program(inputs); });
}

void time_compilation(benchmark::State& state, const Workload& workload) {
  const Tensors inputs = workload.inputs();
  time_calls(state, [&] { return jit_of(workload).concrete(inputs).is_native(); });
}

void time_two_threads(benchmark::State& state, const Workload& workload) {
  gyre::set_num_threads(2);
  time_compiled(state, workload);
  gyre::set_num_threads(1);
}

void time_stoppable(benchmark::State& state, const Workload& workload) {
  const std::stop_source source;
  const gyre::StopScope scope(source.get_token());
  time_compiled(state, workload);
}

}  // namespace

void register_throughput() {
  for (const Workload& workload : workloads()) {
    auto add = [&](const std::string& mode, void (*time)(benchmark::State&, const Workload&)) {
      add_benchmark(workload.suite + "/" + workload.name + "/" + mode, benchmark::kMicrosecond,
                    [time, &workload](benchmark::State& state) { time(state, workload); });
    };
    add("compiled", time_compiled);
    add("eager", time_eager);
    add("compile_time", time_compilation);
    if (workload.suite != "core") continue;
    add("two_threads", time_two_threads);
    add("stoppable", time_stoppable);
  }
}

}  // namespace bench
