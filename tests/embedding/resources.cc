#include "tests/embedding/resources.h"

#include <absl/base/config.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <utility>

constinit Resources resources;

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): the linker chooses these names
#define COUNTED(Result, name, parameters, arguments, count) \
  extern "C" Result __real_##name parameters;               \
  extern "C" Result __wrap_##name parameters {              \
    count;                                                  \
    return __real_##name arguments;                         \
  }
// clang-format off
COUNTED(void*, _Znwm, (size_t bytes), (bytes), ++resources.allocations)
COUNTED(void*, aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes), ++resources.allocations)
COUNTED(void*, realloc, (void* data, size_t bytes), (data, bytes), ++resources.allocations)
COUNTED(void*, mmap64, (void* at, size_t bytes, int access, int flags, int file, off64_t offset),
        (at, bytes, access, flags, file, offset), (++resources.allocations, ++resources.live_mappings))
COUNTED(int, munmap, (void* at, size_t bytes), (at, bytes), --resources.live_mappings)
COUNTED(int, pthread_mutex_lock, (pthread_mutex_t* mutex), (mutex), ++resources.locks)
// clang-format on
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)

namespace {

std::pair<int64_t, int64_t> virtual_and_resident_bytes() {
  int64_t pages = 0, resident_pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident_pages;
  return {pages * getpagesize(), resident_pages * getpagesize()};
}

uint64_t exchange_address_limit(uint64_t bytes) {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  const uint64_t before = std::exchange(limit.rlim_cur, bytes);
  setrlimit(RLIMIT_AS, &limit);
  return before;
}

}  // namespace

int64_t heap_bytes() { return static_cast<int64_t>(mallinfo2().uordblks); }

int64_t resident_bytes() { return virtual_and_resident_bytes().second; }

AddressSpaceLimit::AddressSpaceLimit(int64_t further_bytes)
    : outer_(exchange_address_limit(virtual_and_resident_bytes().first + further_bytes)) {}

AddressSpaceLimit::~AddressSpaceLimit() { exchange_address_limit(outer_); }

bool AddressSpaceLimit::works() {
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
  return false;
#else
  constexpr size_t bytes = size_t{64} << 20;
  const AddressSpaceLimit limit(bytes / 2);
  void* probe = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (probe != MAP_FAILED) munmap(probe, bytes);
  return probe == MAP_FAILED;
#endif
}
