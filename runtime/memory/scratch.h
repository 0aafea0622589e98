// The arena of one call of compiled code.
#pragma once

#include <cstddef>

#include "runtime/memory/memory.h"

namespace gyre::rt {

// A thread keeps the largest arena that it has used, up to this size. Larger ones go back to the shared pool.
inline constexpr size_t retained_scratch_bytes = size_t{64} << 20;

// Lets a test decide where arenas lie, such as against a guard page.
struct ScratchAllocator {
  virtual ~ScratchAllocator() = default;
  virtual void* take(size_t bytes) = 0;
  virtual void give_back(void* data, size_t bytes) noexcept = 0;
};

// Sends every thread's later leases to the allocator, or with null back to normal.
void set_scratch_allocator(ScratchAllocator* allocator);

// Uninitialized memory, aligned to 64 bytes, until the lease ends. Leases nest. Once a thread has had one as large,
// its outermost lease takes no lock and allocates nothing.
class ScratchLease {
 public:
  // Throws OutOfMemory.
  explicit ScratchLease(size_t bytes) {
    if (bytes != 0) acquire(bytes);
  }
  ~ScratchLease() {
    if (block_.data != nullptr) release();
  }
  ScratchLease(const ScratchLease&) = delete;
  ScratchLease& operator=(const ScratchLease&) = delete;

  void* data() const { return block_.data; }

 private:
  void acquire(size_t bytes);
  void release() noexcept;

  Block block_;
  size_t bytes_ = 0;
  ScratchAllocator* allocator_ = nullptr;
};

}  // namespace gyre::rt
