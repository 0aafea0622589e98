#include "runtime/scratch.h"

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

void ScratchLease::acquire(size_t bytes) {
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
  IdleArena& idle = idle_arena;
  if (bytes_ > idle.bytes && bytes_ <= retained_scratch_bytes && !idle.closed) {
    std::swap(block_, idle.block);
    std::swap(bytes_, idle.bytes);
  }
  if (bytes_ != 0) free_block(block_);
}

}  // namespace gyre::rt
