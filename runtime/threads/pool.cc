#include "runtime/threads/pool.h"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <exception>

#include "runtime/threads/cpu_quota.h"

namespace gyre::rt {

int pool_size() {
  const int cpus = tbb::info::default_concurrency();
  return std::min(cpus, cpu_quota().value_or(cpus));
}

// The host may use oneTBB too. Its cancellations must not reach this work, nor its tasks run inside this call.
void run_on_pool(int copies, void (*work)(void*), void* context) noexcept {
  try {
    tbb::this_task_arena::isolate([&] {
      tbb::task_group_context group(tbb::task_group_context::isolated, tbb::task_group_context::fp_settings);
      tbb::parallel_for(0, copies, [&](int) { work(context); }, tbb::simple_partitioner(), group);
    });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the caller does what is left
  }
}

}  // namespace gyre::rt
