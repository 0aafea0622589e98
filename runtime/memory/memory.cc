// Sizes round up to a class: multiples of 64 bytes up to 512, then four steps to each doubling, so at most a fifth of
// a block is wasted. An idle block holds the link of its class's free list.
#include "runtime/memory/memory.h"

#include <absl/base/config.h>
#include <fmt/format.h>
#include <gyre/error.h>
#include <malloc.h>
#include <sys/mman.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <utility>

namespace gyre::rt {
namespace {

constexpr uint8_t class_of(size_t bytes) {
  if (bytes <= 512) return static_cast<uint8_t>(bytes == 0 ? 0 : (bytes - 1) / 64);
  const int shift = static_cast<int>(std::bit_width(bytes - 1)) - 3;
  return static_cast<uint8_t>(4 * (shift - 6) + static_cast<int>((bytes - 1) >> shift));
}

constexpr size_t class_bytes(size_t size_class) {
  return size_class < 8 ? 64 * (size_class + 1) : (size_class % 4 + 5) << (size_class / 4 + 5);
}
static_assert(class_bytes(class_of(513)) == 640 && class_bytes(class_of(1024)) == 1024);

constexpr size_t small_classes = class_of(size_t{16} << 10) + 1;
constexpr size_t pooled_classes = class_of(large_pool_bytes) + 1;
constexpr size_t largest_request = size_t{1} << 60;
constexpr size_t huge_page_bytes = size_t{2} << 20;

#if defined(ABSL_HAVE_ADDRESS_SANITIZER)
constexpr bool recycles = false;  // a recycled block would hide a use after free
#else
constexpr bool recycles = true;
#endif

struct FreeList {
  void* head = nullptr;
  size_t bytes = 0;

  void push(Block block) {
    *static_cast<void**>(block.data) = std::exchange(head, block.data);
    bytes += class_bytes(block.size_class);
  }
  void* pop(size_t size_class) {
    bytes -= class_bytes(size_class);
    return std::exchange(head, *static_cast<void**>(head));
  }
};

// The C library keeps no free memory of ours beyond the pools' caps: the biggest blocks are mappings of their own.
bool is_mapped(size_t bytes) { return recycles && bytes >= huge_page_bytes; }

void* system_allocate(size_t bytes) {
  if (!is_mapped(bytes)) return std::aligned_alloc(block_alignment, bytes);
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return nullptr;
  madvise(data, bytes, MADV_HUGEPAGE);  // gathers from large tables are bound by the TLB
  return data;
}

void system_free(void* data, size_t bytes) {
  if (is_mapped(bytes)) {
    munmap(data, bytes);
  } else {
    std::free(data);
  }
}

void drain(FreeList& list, size_t size_class) {
  while (list.head != nullptr) system_free(list.pop(size_class), class_bytes(size_class));
}

// Has no destructor, so that using it needs no guard and stays valid while the thread's other objects are destroyed.
struct SmallPool {
  std::array<FreeList, small_classes> lists;
  size_t cap = 0;  // zero before the first free and after the thread's end
  bool opened = false;
};
constinit thread_local SmallPool small_pool;

void open_small_pool() {
  struct Closer {
    ~Closer() {
      small_pool.cap = 0;
      for (size_t size_class = 0; size_class < small_classes; ++size_class) {
        drain(small_pool.lists[size_class], size_class);
      }
    }
  };
  thread_local Closer closer;
  small_pool.opened = true;
  small_pool.cap = recycles ? small_pool_bytes : 0;
}

struct LargePool {
  std::mutex mutex;
  std::array<FreeList, pooled_classes> lists;
  size_t bytes = 0;
  size_t next_victim = 0;

  void* take(size_t size_class) {
    const std::lock_guard lock(mutex);
    if (lists[size_class].head == nullptr) return nullptr;
    bytes -= class_bytes(size_class);
    return lists[size_class].pop(size_class);
  }

  // The newest block is the likeliest to be wanted again, so the classes take turns to make room for it.
  void give(Block block) {
    const std::lock_guard lock(mutex);
    shrink_to(large_pool_bytes - class_bytes(block.size_class));
    lists[block.size_class].push(block);
    bytes += class_bytes(block.size_class);
  }

  void shrink_to(size_t limit) {
    for (; bytes > limit; next_victim = (next_victim + 1) % pooled_classes) {
      if (lists[next_victim].head == nullptr) continue;
      system_free(lists[next_victim].pop(next_victim), class_bytes(next_victim));
      bytes -= class_bytes(next_victim);
    }
  }
};
constinit LargePool large_pool;

[[gnu::noinline]] Block allocate_slowly(size_t bytes) {
  if (bytes <= largest_request) {
    const uint8_t size_class = class_of(bytes);
    void* data = size_class >= small_classes && size_class < pooled_classes ? large_pool.take(size_class) : nullptr;
    if (data == nullptr) data = system_allocate(class_bytes(size_class));
    if (data == nullptr) {
      release_pooled_memory();
#ifdef __GLIBC__
      malloc_trim(0);  // the heap may still hold address space that a mapping needs
#endif
      data = system_allocate(class_bytes(size_class));
    }
    if (data != nullptr) return {data, size_class};
  }
  throw OutOfMemory(fmt::format("out of memory: the system refused {} bytes", bytes));
}

[[gnu::noinline]] void free_slowly(Block block) {
  if (block.size_class < small_classes) {
    if (!small_pool.opened) open_small_pool();
  } else if (recycles && block.size_class < pooled_classes) {
    return large_pool.give(block);
  }
  system_free(block.data, class_bytes(block.size_class));
}

}  // namespace

Block allocate_block(size_t bytes) {
  if (bytes <= class_bytes(small_classes - 1)) {
    const uint8_t size_class = class_of(bytes);
    FreeList& list = small_pool.lists[size_class];
    if (list.head != nullptr) return {list.pop(size_class), size_class};
  }
  return allocate_slowly(bytes);
}

void free_block(Block block) noexcept {
  if (block.size_class < small_classes) {
    SmallPool& pool = small_pool;
    if (FreeList& list = pool.lists[block.size_class]; list.bytes < pool.cap) return list.push(block);
  }
  free_slowly(block);
}

size_t pooled_bytes() {
  const std::lock_guard lock(large_pool.mutex);
  return large_pool.bytes;
}

void release_pooled_memory() noexcept {
  const std::lock_guard lock(large_pool.mutex);
  large_pool.shrink_to(0);
}

}  // namespace gyre::rt
