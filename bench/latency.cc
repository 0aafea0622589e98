// The cost of one small call, and how the time to compile grows.
#include <gyre/gyre.h>

#include "bench/suites.h"

namespace bench {
namespace {

using gyre::f32;
using gyre::Spec;
using gyre::Tensor;

Tensor plus(const Tensor& a, const Tensor& b) { return a + b; }

void eager_add(benchmark::State& state) {
  const Tensor x = gyre::ones({8}, f32);
  time_calls(state, [&] { return x + x; });
}

void cached_add(benchmark::State& state) {
  const Tensor x = gyre::ones({8}, f32);
  auto function = gyre::jit(plus);
  time_calls(state, [&] { return function(x, x); });
}

void add_on_buffers(benchmark::State& state) {
  const float x[8] = {};
  float y[8];
  const void* inputs[] = {x, x};
  void* outputs[] = {y};
  auto function = gyre::jit(plus).concrete(Spec{{8}, f32}, Spec{{8}, f32});
  for (auto _ : state) function.run(inputs, outputs);
}

template <class Program>
void time_compiling(benchmark::State& state, const Program& program, const Spec& input) {
  time_calls(state, [&] { return gyre::jit(program).concrete(input).is_native(); });
}

// One chain of elementwise ops, which fuses into a single loop.
void compile_chain(benchmark::State& state) {
  auto chain = [ops = state.range(0)](Tensor x) {
    Tensor y = x;
    for (int64_t i = 0; i < ops / 4; ++i) y = abs(maximum(y * x, x) - y);
    return y;
  };
  time_compiling(state, chain, {{1001}, f32});
}

// Products and reductions, which keep many loops and buffers apart.
void compile_layers(benchmark::State& state) {
  auto layers = [ops = state.range(0)](Tensor w) {
    Tensor y = w;
    for (int64_t i = 0; i < ops / 5; ++i) y = abs(matmul(y, w) - max(y, 0)) + w;
    return y;
  };
  time_compiling(state, layers, {{50, 50}, f32});
}

Tensor recurrence(const Tensor& xs) {
  auto step = [](Tensor h, Tensor x) { return std::pair{tanh(h + x), sum(h * x)}; };
  return scan(step, zeros({xs.shape()[1]}, f32), xs).second;
}

void compile_trips(benchmark::State& state) { time_compiling(state, recurrence, {{state.range(0), 50}, f32}); }

void compile_sizes(benchmark::State& state) { time_compiling(state, recurrence, {{50, state.range(0)}, f32}); }

}  // namespace

void register_latency() {
  add_benchmark("call/eager_add", benchmark::kNanosecond, eager_add);
  add_benchmark("call/cached_add", benchmark::kNanosecond, cached_add);
  add_benchmark("call/run_on_buffers", benchmark::kNanosecond, add_on_buffers);
  add_benchmark("compile/chain_of_ops", benchmark::kMicrosecond, compile_chain)->Arg(100)->Arg(1000)->Arg(10'000);
  add_benchmark("compile/layers_of_ops", benchmark::kMicrosecond, compile_layers)->Arg(100)->Arg(1000)->Arg(10'000);
  add_benchmark("compile/trips", benchmark::kMicrosecond, compile_trips)->Arg(100)->Arg(10'000)->Arg(1'000'000);
  add_benchmark("compile/sizes", benchmark::kMicrosecond, compile_sizes)->Arg(100)->Arg(10'000)->Arg(1'000'000);
}

}  // namespace bench
