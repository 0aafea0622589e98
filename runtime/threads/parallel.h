// Runs the parallel sections of compiled code.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace gyre::rt {

struct ParallelJob;

// The argument of one call of a section.
struct TaskRange {
  std::array<std::byte, 64> payload;  // written by a failure
  int64_t first, last;
  void* scratch;
  const ParallelJob* job;
};

struct ParallelJob {
  int32_t (*run)(TaskRange* range);  // returns 0, or the status of a failure
  int64_t count;
  int64_t scratch_bytes;
};

inline constexpr int32_t out_of_scratch_status = -1;

// The most threads that a job uses, its caller's included: GYRE_NUM_THREADS, or else one for each CPU that the process
// may run on.
int thread_count();
// 0 restores the default.
void set_thread_count(int count);

// Runs the job on ranges that cover [0, count). Returns 0, or the status of the lowest range that failed, and then
// copies that range's payload to `payload`.
int32_t run_parallel(const ParallelJob& job, void* payload) noexcept;

}  // namespace gyre::rt
