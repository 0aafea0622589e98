#include "runtime/parallel.h"

#include <gyre/error.h>

#include <cstring>

#include "runtime/scratch.h"

namespace gyre::rt {

int32_t run_parallel(const ParallelJob& job, void* payload) noexcept {
  if (job.count <= 0) return 0;
  try {
    const ScratchLease scratch(job.scratch_bytes);
    TaskRange range{{}, 0, job.count, scratch.data(), &job};
    const int32_t status = job.run(&range);
    if (status != 0) std::memcpy(payload, range.payload.data(), range.payload.size());
    return status;
  } catch (const OutOfMemory&) {
    return out_of_scratch_status;
  }
}

}  // namespace gyre::rt
