// What the process has asked of the system.
#pragma once

#include <atomic>
#include <cstdint>

struct Resources {
  std::atomic<int64_t> allocations;  // of heap blocks and of mappings
  std::atomic<int64_t> live_mappings;
  std::atomic<int64_t> locks;
};
extern Resources resources;

int64_t heap_bytes();
int64_t resident_bytes();

// What `ulimit -v` does, for the object's lifetime.
class AddressSpaceLimit {
 public:
  explicit AddressSpaceLimit(int64_t further_bytes);
  ~AddressSpaceLimit();
  AddressSpaceLimit(const AddressSpaceLimit&) = delete;
  AddressSpaceLimit& operator=(const AddressSpaceLimit&) = delete;

  // Emulators ignore the limit, and sanitizers abort when it bites.
  static bool works();

 private:
  uint64_t outer_;
};
