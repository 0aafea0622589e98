// Workers claim ranges in ascending order from one counter, and claim no more once one has failed. So every range
// below a failure has been claimed and will finish, and the lowest failure is the one that a single thread would meet.
#include "runtime/threads/parallel.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <gyre/error.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "runtime/log.h"
#include "runtime/memory/scratch.h"
#include "runtime/threads/call_emitted.h"
#include "runtime/threads/float_mode.h"
#include "runtime/threads/pool.h"

namespace gyre::rt {
namespace {

std::atomic<int> thread_limit = 0;  // 0 until it is set or asked for
// A forked child has none of the pool's threads, and may have inherited their locks.
std::atomic<bool> is_pool_lost = false;

int default_thread_count() {
  const char* setting = std::getenv("GYRE_NUM_THREADS");
  if (setting == nullptr || *setting == '\0') return pool_size();
  if (int number = 0; absl::SimpleAtoi(setting, &number) && number > 0) return number;
  warn(fmt::format("GYRE_NUM_THREADS is \"{}\", which is not a positive number; using {}", setting, pool_size()));
  return pool_size();
}

// Orders each worker after its job's set-up and before its end. The pool does so too, unseen by ThreadSanitizer.
void hand_over() {
  static std::atomic<unsigned> count = 0;
  count.fetch_add(1, std::memory_order_acq_rel);
}

class SharedJob {
 public:
  SharedJob(const ParallelJob& job, int threads) : job_(job), threads_(threads) {}

  void work() noexcept {
    const FloatMode mode = FloatMode::flushing(flushes_);
    try {
      if (has_work()) claim_ranges(ScratchLease(job_.scratch_bytes).data());
    } catch (const OutOfMemory&) {  // NOLINT(bugprone-empty-catch): the ranges are left to a worker that has scratch
    }
  }

  int32_t finish(void* payload) {
    if (status_ == 0) return has_work() ? out_of_scratch_status : 0;
    std::memcpy(payload, failed_.payload.data(), failed_.payload.size());
    return status_;
  }

 private:
  bool has_work() const { return next_.load(std::memory_order_relaxed) < job_.count; }

  // Ranges shrink towards the end, so that the workers finish together.
  void claim_ranges(void* scratch) {
    constexpr int64_t shares_per_thread = 4;
    TaskRange range{{}, next_.load(std::memory_order_relaxed), 0, scratch, &job_};
    while (range.first < job_.count) {
      const int64_t left = job_.count - range.first;
      range.last = range.first + (threads_ == 1 ? left : std::max<int64_t>(left / (shares_per_thread * threads_), 1));
      if (!next_.compare_exchange_weak(range.first, range.last, std::memory_order_relaxed)) continue;
      if (const int32_t status = call_emitted(job_.run, &range); status != 0) return fail(range, status);
      range.first = range.last;
    }
  }

  void fail(const TaskRange& range, int32_t status) {
    next_.store(job_.count, std::memory_order_relaxed);
    const std::lock_guard lock(failure_mutex_);
    if (status_ != 0 && failed_.first < range.first) return;
    status_ = status;
    failed_ = range;
  }

  const ParallelJob& job_;
  const int threads_;
  const bool flushes_ = FloatMode::flushes();  // as the caller does
  std::atomic<int64_t> next_ = 0;
  std::mutex failure_mutex_;
  int32_t status_ = 0;
  TaskRange failed_ = {};
};

}  // namespace

int thread_count() {
  if (int limit = thread_limit; limit == 0) thread_limit.compare_exchange_strong(limit, default_thread_count());
  return thread_limit;
}

void set_thread_count(int count) { thread_limit = count > 0 ? count : default_thread_count(); }

int32_t run_parallel(const ParallelJob& job, void* payload) noexcept {
  constexpr int64_t most_threads = 1024;
  const int threads = is_pool_lost ? 1 : static_cast<int>(std::min({job.count, int64_t{thread_count()}, most_threads}));
  SharedJob shared(job, threads);
  if (threads > 1) {
    static std::once_flag registered;
    std::call_once(registered, [] { pthread_atfork(nullptr, nullptr, [] { is_pool_lost = true; }); });
    const auto work = [](void* context) {
      hand_over();
      static_cast<SharedJob*>(context)->work();
      hand_over();
    };
    hand_over();
    run_on_pool(threads, work, &shared);
    hand_over();
  }
  shared.work();
  return shared.finish(payload);
}

}  // namespace gyre::rt
