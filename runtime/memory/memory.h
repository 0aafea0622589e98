// Recycled blocks of memory, aligned to 64 bytes. Small ones cost no lock, and large ones no fresh page faults.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gyre::rt {

inline constexpr size_t block_alignment = 64;

// What idle blocks may hold: the small ones of each size class on each thread, and the large ones of the process.
inline constexpr size_t small_pool_bytes = size_t{64} << 10;
inline constexpr size_t large_pool_bytes = size_t{256} << 20;

struct Block {
  void* data = nullptr;
  uint8_t size_class = 0;
};

// At least `bytes` bytes. Throws OutOfMemory.
Block allocate_block(size_t bytes);
// Any thread may free a block.
void free_block(Block block) noexcept;

// The bytes in idle large blocks.
size_t pooled_bytes();
// Returns the idle large blocks to the system.
void release_pooled_memory() noexcept;

}  // namespace gyre::rt
