#include <atomic>
#include <latch>
#include <thread>

#include "tests/frontend/support.h"

namespace {

void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads(count);
  for (int i = 0; i < count; ++i) threads[i] = std::jthread(work, i);
}

}  // namespace

TEST_CASE("a thread that pauses in a trace holds up no other, and neither sees the other") {
  std::latch paused(1);
  std::latch resume(1);
  const Tensor shared = 2;
  const auto scale = jit<Unary>([&](Tensor x) {
    for_(0, 3, [&](Tensor) {
      x *= shared;
      if (x.rank() == 1) paused.count_down(), resume.wait();
    });
    return x;
  });
  scale(1);
  std::jthread tracer([&] { CHECK(text_of(scale(ints({1}))) == "i32[1]: 8"); });
  paused.wait();
  Tensor eager = shared;
  for_(0, 2, [&](Tensor) { eager += shared; });
  CHECK(text_of(eager) == "i32[]: 6");
  CHECK(text_of(scale(2)) == "i32[]: 16");
  CHECK(text_of(scale(0.5F)) == "f32[]: 4");
  resume.count_down();
}

TEST_CASE("entries are evicted while other threads run them") {
  const LogHandler outer = set_log_handler([](std::string_view) {});
  const auto sums =
      jit<Unary>([](Tensor x) { return for_loop(0, 200, [&](Tensor, Tensor s) { return s + sum(x); }, 0); },
                 {.cache_capacity = 1});
  std::atomic<int> wrong = 0;
  on_threads(4, [&](int thread) {
    for (int round = 0; round < 30; ++round) {
      const int size = (thread + round) % 3;
      wrong += sums(ones({size}, i32)).item<int32_t>() != 200 * size ? 1 : 0;
    }
  });
  set_log_handler(outer);
  CHECK(wrong == 0);
  CHECK(sums.stats().entries == 1);
  CHECK(sums.stats().hits + sums.stats().compiles == 120);
}

TEST_CASE("an entry that is evicted in mid-call runs on until it is stopped") {
  std::stop_source source;
  const auto spin = jit<Unary>(
      [&](Tensor x) {
        while_([&] { return all(x > 0); }, [&] { x = x % 7 + 1; });
        return x;
      },
      {.cache_capacity = 1});
  spin(0);
  std::jthread runner([&] {
    const StopScope scope(source.get_token());
    CHECK_THROWS_AS(spin(1), Cancelled);
  });
  while (spin.stats().hits == 0) std::this_thread::yield();
  CHECK(text_of(spin(ints({0}))) == "i32[1]: 0");
  CHECK(spin.stats().evictions == 1);
  source.request_stop();
}

TEST_CASE("a call that uses variables is atomic") {
  const Variable up(0);
  const Variable down(0);
  const auto transfer = jit([&] { up.assign(up.value() + 1), down.assign(down.value() - 1); });
  const auto balance = jit([&] { return down.value() + up.value(); });
  std::atomic<int> wrong = 0;
  on_threads(4, [&](int) {
    for (int round = 0; round < 500; ++round) {
      transfer();
      wrong += balance().item<int32_t>() != 0 ? 1 : 0;
    }
  });
  CHECK(wrong == 0);
  CHECK(up.value().item<int32_t>() == 2000);
}

TEST_CASE("threads that race to the first call create a variable once") {
  std::optional<Variable> count;
  const auto counts = jit([&](Tensor) {
    if (!count) count.emplace(0);
    count->assign(count->value() + 1);
  });
  on_threads(4, [&](int thread) { counts(ones({thread})); });
  CHECK(count->value().item<int32_t>() == 4);
}
