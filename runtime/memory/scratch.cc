#include "runtime/memory/scratch.h"

#include <atomic>
#include <utility>

namespace gyre::rt {
namespace {

// A lease takes the block away, so a nested lease finds none and allocates its own.
struct IdleArena {
  Block block;
  size_t bytes = 0;
  bool closed = false;  // the thread is ending
};
constinit thread_local IdleArena idle_arena;

constinit std::atomic<ScratchAllocator*> scratch_allocator = nullptr;

void free_idle_arena_at_thread_exit() {
  struct Closer {
    ~Closer() {
      if (idle_arena.bytes != 0) free_block(idle_arena.block);
      idle_arena = {.closed = true};
    }
  };
  thread_local Closer closer;
}

}  // namespace

void set_scratch_allocator(ScratchAllocator* allocator) { scratch_allocator = allocator; }

void ScratchLease::acquire(size_t bytes) {
  allocator_ = scratch_allocator.load(std::memory_order_acquire);
  if (allocator_ != nullptr) {
    block_.data = allocator_->take(bytes);
    bytes_ = bytes;
    return;
  }
  IdleArena& idle = idle_arena;
  if (idle.bytes >= bytes) {
    block_ = idle.block;
    bytes_ = std::exchange(idle.bytes, 0);
    return;
  }
  if (!idle.closed) free_idle_arena_at_thread_exit();
  block_ = allocate_block(bytes);
  bytes_ = bytes;
}

void ScratchLease::release() noexcept {
  if (allocator_ != nullptr) return allocator_->give_back(block_.data, bytes_);
  IdleArena& idle = idle_arena;
  if (bytes_ > idle.bytes && bytes_ <= retained_scratch_bytes && !idle.closed) {
    std::swap(block_, idle.block);
    std::swap(bytes_, idle.bytes);
  }
  if (bytes_ != 0) free_block(block_);
}

}  // namespace gyre::rt
