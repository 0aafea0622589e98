// Each function registers one group of benchmarks.
#pragma once

#include <benchmark/benchmark.h>

#include <string>
#include <utility>

namespace bench {

void register_throughput();
void register_latency();
void register_sweeps();

// Wall-clock time, so that work on other threads counts.
template <class Body>
::benchmark::internal::Benchmark* add_benchmark(const std::string& name, ::benchmark::TimeUnit unit, Body body) {
  return ::benchmark::RegisterBenchmark(name.c_str(), std::move(body))->Unit(unit)->UseRealTime();
}

// Times `call`, after one call that compiles and warms up.
template <class Call>
void time_calls(::benchmark::State& state, Call call) {
  call();
  for (auto _ : state) ::benchmark::DoNotOptimize(call());
}

}  // namespace bench
