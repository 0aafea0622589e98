#include "jit/codegen/executable_memory.h"

#include <gyre/error.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <system_error>

namespace gyre::kir {

ExecutableMemory::ExecutableMemory(absl::Span<const uint8_t> code)
    : address_(mmap(nullptr, code.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0)),
      size_(code.size()) {
  if (address_ == MAP_FAILED) throw OutOfMemory("the system has no memory left for compiled code");
  std::memcpy(address_, code.data(), size_);
  if (mprotect(address_, size_, PROT_READ | PROT_EXEC) != 0) {
    const std::error_code error(errno, std::generic_category());
    munmap(address_, size_);
    if (error == std::errc::not_enough_memory) throw OutOfMemory("the system has no mappings left for compiled code");
    throw ExecutableMemoryRefused("the system refuses executable memory: " + error.message());
  }
  char* const begin = static_cast<char*>(address_);
  __builtin___clear_cache(begin, begin + size_);
}

ExecutableMemory::~ExecutableMemory() {
  if (address_ != nullptr) munmap(address_, size_);
}

}  // namespace gyre::kir
