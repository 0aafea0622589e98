// DLPack's header, and what it has gained since version 0.6, which Debian 12 has. The protocol fixes the layout.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>

#ifndef DLPACK_MAJOR_VERSION
struct DLPackVersion {
  uint32_t major;
  uint32_t minor;
};

struct DLManagedTensorVersioned {
  DLPackVersion version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned* self);
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace gyre::frontend {

inline constexpr DLPackVersion dlpack_version = {1, 0};
inline constexpr uint8_t dlpack_bool = 6;
inline constexpr uint64_t dlpack_read_only = 1, dlpack_is_copied = 2;

}  // namespace gyre::frontend
