// What a long-running host relies on: no hidden allocation, bounded memory, and a way back from running out.
#include <absl/base/config.h>
#include <sys/mman.h>

#include <array>

#include "runtime/memory/memory.h"
#include "tests/embedding/resources.h"
#include "tests/frontend/support.h"

namespace {

constexpr int64_t mebibyte = 1 << 20;

struct Cost {
  int64_t allocations, locks;
};

Cost cost_of(const std::function<void()>& action) {
  const Cost before{resources.allocations, resources.locks};
  action();
  return {resources.allocations - before.allocations, resources.locks - before.locks};
}

// Of a call on buffers, after a first one.
Cost warm_cost_of(const Unary& fn, int64_t size) {
  const auto concrete = jit(fn).concrete(Spec{{size}});
  std::vector<float> input(size, 1), output(size);
  const auto run = [&] { concrete.run(std::array<const void*, 1>{input.data()}, std::array<void*, 1>{output.data()}); };
  run();
  return cost_of(run);
}

// How much `measure` grows after the first fifth of the rounds, which fill the caches and pools.
int64_t growth(int rounds, const std::function<int64_t()>& measure, const std::function<void(int)>& round) {
  const LogHandler outer = set_log_handler([](std::string_view) {});
  int64_t warm = 0;
  for (int i = 0; i < rounds; ++i) {
    if (i == rounds / 5) warm = measure();
    round(i);
  }
  set_log_handler(outer);
  return measure() - warm;
}

// Each run of ten calls brings a new shape.
int64_t growth_over_shapes(int shapes, int64_t capacity, const std::function<int64_t()>& measure) {
  const auto total = jit<Unary>([](Tensor x) { return sum(x); }, {.cache_capacity = capacity});
  const std::vector<float> ones(shapes, 1);
  const int64_t grown = growth(10 * shapes, measure, [&](int call) {
    const int size = call / 10;
    REQUIRE(total(borrow(ones.data(), {size}, f32)).item<float>() == static_cast<float>(size));
  });
  CHECK(total.stats().evictions == shapes - capacity);
  return grown;
}

int64_t growth_over_functions(int functions, const std::function<int64_t()>& measure) {
  return growth(functions, measure,
                [](int i) { REQUIRE(call_compiled([i](Tensor x) { return x + i; }, 1).item<int32_t>() == i + 1); });
}

}  // namespace

TEST_CASE("a delay line whose output is its input costs its block") {
  constexpr int length = 48'000, block = 64;
  const auto step = jit([](Tensor line, Tensor at, Tensor samples) {
    const Tensor positions = (at + arange(block)) % length;
    return std::tuple(line.at(positions).set(samples), (at + block) % length, take(line, positions));
  });
  const auto delay = step.concrete(Spec{{length}}, Spec{{}, i32}, Spec{{block}});
  // Were the line copied, these pages of it would be read.
  const size_t bytes = length * sizeof(float);
  auto* line = static_cast<float*>(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(line, 3 * block * sizeof(float), PROT_READ | PROT_WRITE) == 0);
  int32_t at = 0;
  std::vector<float> samples(block, 7);
  line[1] = 5;
  const auto run = [&] {
    delay.run(std::array<const void*, 3>{line, &at, samples.data()}, std::array<void*, 3>{line, &at, samples.data()});
  };
  run();
  CHECK((at == block && line[1] == 7 && samples[1] == 5));
  const Cost warm = cost_of(run);
  CHECK((warm.allocations == 0 && warm.locks == 0 && line[block + 1] == 5));
  CHECK(step.stats().compiles == 2);
  munmap(line, bytes);
}

TEST_CASE("a warm run allocates nothing and takes no lock") {
  const Unary smooth = [](Tensor x) {
    return for_loop(0, 3, [](Tensor, Tensor v) { return softmax(cumsum(flip(v))); }, x);
  };
  for (const int64_t size : {8, 5000}) {
    const Cost cost = warm_cost_of(smooth, size);
    CHECK(cost.allocations == 0);
    CHECK(cost.locks == 0);
  }

  const Variable state(zeros({8}));
  const Cost stateful = warm_cost_of([&](Tensor x) { return state.assign(state.value() + x), state.value(); }, 8);
  CHECK(stateful.allocations == 0);
  CHECK(stateful.locks == 1);
}

TEST_CASE("a repeated call from the cache allocates nothing and takes no lock") {
  const auto twice = jit<Unary>([](Tensor x) { return x + x; });
  const Tensor x = ones({8});
  CHECK(cost_of([&] { twice(x); }).allocations > 0);
  twice(x);
  const Cost cost = cost_of([&] { twice(x); });
  CHECK(cost.locks == 0);
#ifndef ABSL_HAVE_ADDRESS_SANITIZER  // under which no block is recycled
  CHECK(cost.allocations == 0);
#endif
}

TEST_CASE("evicted entries and dropped functions give back their code and memory") {
  const auto mappings = [] { return resources.live_mappings.load(); };
  CHECK(growth_over_shapes(30, 4, mappings) == 0);
  CHECK(growth_over_functions(30, mappings) == 0);
  CHECK(growth_over_shapes(200, 4, heap_bytes) < 32'000);
  CHECK(growth_over_functions(400, heap_bytes) < 4000);
}

TEST_CASE("a captured matrix is packed once for each layout, and freed with its users") {
  const auto large_blocks = [] {
    rt::release_pooled_memory();
    return resources.live_mappings.load();
  };
  const std::vector<float> elements(1 << 20, 1);
  for (const Tensor& weights : {ones({1024, 1024}), borrow(elements.data(), {1024, 1024}, f32)}) {
    const Unary layer = [&](Tensor x) { return matmul(x, weights); };
    constexpr int sizes = 16, most_layouts = 4;
    const int64_t before = large_blocks();
    {
      const auto compiled = jit(layer);
      for (int batch = 1; batch <= sizes; ++batch) compiled.concrete(Spec{{4 * batch, 1024}});
      CHECK(large_blocks() - before <= sizes + most_layouts + 1);  // the code is mapped too
    }
    CHECK(large_blocks() == before);
  }
}

TEST_CASE("an eager convolution makes its windows a band at a time") {
  if (!AddressSpaceLimit::works()) return;
  const Tensor image = ones({1, 16, 70, 70}), filters = ones({1, 16, 20, 20});  // 67 MB of windows
  rt::release_pooled_memory();
  const AddressSpaceLimit limit(32 * mebibyte);
  CHECK(all(conv(image, filters) == 6400).item<bool>());
}

TEST_CASE("eager random numbers take little more memory than they fill") {
  if (!AddressSpaceLimit::works()) return;
  rt::release_pooled_memory();
  const AddressSpaceLimit limit(16 * mebibyte);
  CHECK(max(random_uniform({2 * mebibyte}, 1)).item<float>() < 1);
}

// Slow, so it runs only with --no-skip.
TEST_CASE("resident memory stays flat" * doctest::skip()) {
  const int64_t over_shapes = growth_over_shapes(10'000, 128, resident_bytes);
  const int64_t over_functions = growth_over_functions(100'000, resident_bytes);
  MESSAGE("it grew by ", over_shapes, " bytes over shapes and ", over_functions, " over functions, to ",
          resident_bytes());
  CHECK(over_shapes < mebibyte);
  CHECK(over_functions < mebibyte);
}

TEST_CASE("running out of memory raises, and leaves the library usable") {
  if (!AddressSpaceLimit::works()) {
    MESSAGE("skipped: the address space cannot be limited here");
    return;
  }
  const Unary large_result = [](Tensor x) { return broadcast_to(x, {100 * mebibyte}); };
  const Unary large_scratch = [](Tensor x) {
    const Tensor sums = cumsum(broadcast_to(x, {100 * mebibyte}));
    return sums[x] + sum(sums);
  };
  const Unary endless_list = [](Tensor x) {
    const TensorArray rows(Spec{{1000}, i32});
    while_([&] { return x > 0; }, [&] { rows.push_back(broadcast_to(x, {1000})); });
    return rows.size();
  };
  const Unary endless_trace = [](Tensor x) {
    while (x.is_traced()) x += x;
    return x;
  };
  rt::release_pooled_memory();
  const AddressSpaceLimit limit(48 * mebibyte);
  for (const Unary& greedy : {large_result, large_scratch, endless_list}) {
    check_error_everywhere<OutOfMemory>("memory", greedy, Tensor(1));
    check_unary("i32[]: 1e+06", [](Tensor x) { return sum(broadcast_to(x, {1'000'000})); }, 1);
  }
  CHECK_ERROR(OutOfMemory, "while tracing", call_compiled(endless_trace, 1));
  check_unary("i64[]: 0", endless_list, 0);
}
