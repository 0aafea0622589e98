// Memory between inaccessible pages. Sanitizers cannot see into emitted code, but the processor can.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gyre::test {

enum class Placement : uint8_t {
  against_end,
  against_start,
  misaligned,  // one unit past the start, so that no vector access is aligned
};

class GuardedMemory {
 public:
  // `bytes` bytes of a pattern that no program expects, aligned to `unit`.
  GuardedMemory(size_t bytes, size_t unit, Placement placement);
  ~GuardedMemory();
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;

  std::byte* data() const { return data_; }
  void make_read_only();
  // Whether the bytes beside the data still hold the pattern.
  bool has_clean_margins() const;

 private:
  size_t bytes_;
  size_t open_bytes_;  // the accessible pages
  std::byte* open_;
  std::byte* data_;
  bool read_only_ = false;
};

}  // namespace gyre::test
