// Memory that holds machine code. No mapping of it is both writable and executable.
#pragma once

#include <absl/types/span.h>

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <utility>

namespace gyre::kir {

// The system's policy forbids making memory executable.
struct ExecutableMemoryRefused : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class ExecutableMemory {
 public:
  // The code must not depend on its address, beyond alignment to a page.
  explicit ExecutableMemory(absl::Span<const uint8_t> code);
  ExecutableMemory(ExecutableMemory&& other) noexcept
      : address_(std::exchange(other.address_, nullptr)), size_(other.size_) {}
  ExecutableMemory& operator=(ExecutableMemory&& other) noexcept {
    std::swap(address_, other.address_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~ExecutableMemory();

  void* address() const { return address_; }
  size_t size() const { return size_; }

 private:
  void* address_;
  size_t size_;
};

}  // namespace gyre::kir
