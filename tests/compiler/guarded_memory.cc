#include "tests/compiler/guarded_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>

#include "runtime/log.h"

namespace gyre::test {
namespace {

// As a float this is large and negative, as an index far out of range, and it is no boolean.
constexpr std::byte pattern{0xcd};
constexpr size_t guard_bytes = size_t{1} << 20;
constexpr ptrdiff_t margin_bytes = 256;

// Mapping costs more than most test programs do, so mappings are kept, by size.
class Mappings {
 public:
  std::byte* take(size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (const auto found = idle_.find(bytes); found != idle_.end()) return idle_.extract(found).mapped();
    void* all = mmap(nullptr, bytes + 2 * guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    rt::ensure(all != MAP_FAILED, "the test's memory is mapped");
    std::byte* open = static_cast<std::byte*>(all) + guard_bytes;
    protect(open, bytes, PROT_READ | PROT_WRITE);
    return open;
  }

  void give_back(std::byte* open, size_t bytes) {
    const std::lock_guard lock(mutex_);
    idle_.emplace(bytes, open);
  }

  static void protect(std::byte* open, size_t bytes, int access) {
    rt::ensure(mprotect(open, bytes, access) == 0, "the test's memory is protected");
  }

 private:
  std::mutex mutex_;
  std::multimap<size_t, std::byte*> idle_;
};

Mappings& mappings() {
  static Mappings mappings;
  return mappings;
}

}  // namespace

GuardedMemory::GuardedMemory(size_t bytes, size_t unit, Placement placement)
    : bytes_(bytes),
      open_bytes_(std::bit_ceil(std::max<size_t>(bytes + unit, getpagesize()))),
      open_(mappings().take(open_bytes_)),
      data_(open_) {
  if (placement == Placement::misaligned) data_ += unit;
  if (placement == Placement::against_end) data_ += (open_bytes_ - bytes) / unit * unit;
  std::memset(open_, static_cast<int>(pattern), open_bytes_);
}

GuardedMemory::~GuardedMemory() {
  if (read_only_) Mappings::protect(open_, open_bytes_, PROT_READ | PROT_WRITE);
  mappings().give_back(open_, open_bytes_);
}

void GuardedMemory::make_read_only() {
  Mappings::protect(open_, open_bytes_, PROT_READ);
  read_only_ = true;
}

bool GuardedMemory::has_clean_margins() const {
  const auto is_pattern = [](std::byte byte) { return byte == pattern; };
  std::byte* end = data_ + bytes_;
  return std::all_of(data_ - std::min(margin_bytes, data_ - open_), data_, is_pattern) &&
         std::all_of(end, end + std::min(margin_bytes, open_ + open_bytes_ - end), is_pattern);
}

}  // namespace gyre::test
