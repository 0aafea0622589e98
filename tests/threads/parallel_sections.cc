// Parallel sections of kernel IR, on the pool.
#include <doctest/doctest.h>
#include <gyre/gyre.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cstdlib>
#include <thread>
#include <vector>

#include "runtime/threads/parallel.h"
#include "tests/kernel/harness.h"

namespace gyre::kir::testing {
namespace {

constexpr int64_t task_count = 20'000;

struct Visits {
  std::array<int64_t, 8> payload = {};
  int64_t first_bad_task = task_count;
  std::array<int64_t, task_count> sums = {};

  bool are_complete() const {
    return std::ranges::all_of(sums, [&](const int64_t& sum) { return sum == &sum - sums.data() + 1; });
  }
};

// Task i passes i + 1 through its scratch memory and adds it to sums[i], or fails if it is bad.
MachineCode visit_each_task(int64_t scratch_bytes = 8) {
  Builder b(host());
  const Value first_bad = b.load(i64, {b.argument(), offsetof(Visits, first_bad_task)});
  const Builder::Tasks tasks = b.begin_parallel(task_count);
  b.begin_loop();
  const Value task = b.carry(tasks.first), next = b.binary(Binary::add, task, b.integer(i64, 1));
  b.fail_if(b.compare(Compare::less_equal, first_bad, task), 6, task);
  b.store({tasks.scratch}, next);
  const Address sum = {b.argument(), offsetof(Visits, sums), task, 8};
  b.store(sum, b.binary(Binary::add, b.load(i64, sum), b.load(i64, {tasks.scratch})));
  b.set_next(task, next);
  b.exit_if(b.compare(Compare::equal, next, tasks.last));
  b.end_loop();
  b.end_parallel(scratch_bytes);
  return generate(std::move(b).finish());
}

bool visits_all(const MachineCode& code) {
  Visits visits;
  return code(&visits) == 0 && visits.are_complete();
}

}  // namespace

TEST_CASE("every task runs once, and the lowest failure is reported, at any thread count") {
  const MachineCode code = visit_each_task();
  for (int threads : {1, 2, 7, 0}) {
    set_num_threads(threads);
    CHECK(num_threads() >= std::max(threads, 1));
    for (int64_t bad = 0; bad < task_count; bad += 997) {
      CHECK(visits_all(code));
      Visits visits{.first_bad_task = bad};
      CHECK(code(&visits) == 6);
      CHECK(visits.payload[0] == bad);
    }
  }
  CHECK_THROWS_AS(set_num_threads(-1), ValueError);
}

TEST_CASE("the default is GYRE_NUM_THREADS, or else the number of CPUs that the process may use") {
  cpu_set_t allowed;
  REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  int warnings = 0;
  const LogHandler outer = set_log_handler([&](std::string_view) { ++warnings; });
  auto default_under = [](const char* setting) {
    setenv("GYRE_NUM_THREADS", setting, 1);
    set_num_threads(0);
    return num_threads();
  };
  CHECK(default_under("1") == 1);
  CHECK(default_under(" 37 ") == 37);
  for (const char* bad : {"0", "-2", "many", "99999999999"}) CHECK(default_under(bad) == CPU_COUNT(&allowed));
  CHECK(default_under("") == CPU_COUNT(&allowed));
  CHECK(warnings == 4);
  set_log_handler(outer);
}

TEST_CASE("only large work calls the pool") {
  auto calls = [](int64_t size) {
    auto function = jit([](const Tensor& x) { return tanh(x); });
    return function.concrete(zeros({size}, gyre::f32)).assembly(Architecture::x86_64).find(" call ") !=
           std::string::npos;
  };
  CHECK_FALSE(calls(10'000));
  CHECK(calls(1'000'000));
}

TEST_CASE("every thread rounds to nearest, whatever mode the caller is in") {
  auto function = jit([](const Tensor& x) { return 1 / (x * x + 2) / x / x; });
  const Tensor ones = full({4'000'000}, 1.0F), nearest = function(ones);
  std::fesetround(FE_DOWNWARD);
  const Tensor in_other_mode = function(ones);
  std::fesetround(FE_TONEAREST);
  CHECK(all(in_other_mode == nearest).item<bool>());
}

TEST_CASE("several callers share the pool") {
  const MachineCode code = visit_each_task();
  std::array<int, 4> successes = {};
  {
    std::vector<std::jthread> callers;
    callers.reserve(successes.size());
    for (int& count : successes) {
      callers.emplace_back([&] {
        for (int i = 0; i < 25; ++i) count += visits_all(code);
      });
    }
  }
  CHECK(successes == std::array{25, 25, 25, 25});
}

TEST_CASE("a child that was forked after the pool started runs sections") {
  const MachineCode code = visit_each_task();
  REQUIRE(visits_all(code));
  const pid_t child = fork();
  if (child == 0) _exit(visits_all(code) ? 0 : 1);
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

TEST_CASE("scratch memory that cannot be had is a failure") {
  Visits visits;
  CHECK(visit_each_task(int64_t{1} << 62)(&visits) == rt::out_of_scratch_status);
}

}  // namespace gyre::kir::testing
