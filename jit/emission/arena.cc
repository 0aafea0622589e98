#include "jit/emission/arena.h"

#include <algorithm>
#include <iterator>

namespace gyre::compiler {
namespace {

int64_t whole_cache_lines(int64_t bytes) { return (std::max<int64_t>(bytes, 1) + 63) / 64 * 64; }

}  // namespace

std::unique_ptr<Arena::Slot> Arena::allocate(int64_t bytes) {
  bytes = whole_cache_lines(bytes);
  for (auto gap = free_.begin(); gap != free_.end(); ++gap) {
    const auto [offset, available] = *gap;
    if (available < bytes && offset + available != size_) continue;
    free_.erase(gap);
    if (available > bytes) free_.emplace(offset + bytes, available - bytes);
    size_ = std::max(size_, offset + bytes);
    return std::make_unique<Slot>(*this, offset, bytes);
  }
  return allocate_unused(bytes);
}

std::unique_ptr<Arena::Slot> Arena::allocate_unused(int64_t bytes) {
  bytes = whole_cache_lines(bytes);
  size_ += bytes;
  return std::make_unique<Slot>(*this, size_ - bytes, bytes);
}

void Arena::release(int64_t offset, int64_t bytes) {
  auto next = free_.lower_bound(offset);
  if (next != free_.end() && next->first == offset + bytes) {
    bytes += next->second;
    next = free_.erase(next);
  }
  if (next != free_.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
    std::prev(next)->second += bytes;
  } else {
    free_.emplace_hint(next, offset, bytes);
  }
}

}  // namespace gyre::compiler
