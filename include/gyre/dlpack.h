// Exchanges tensors with other libraries through DLPack. Include <dlpack/dlpack.h> to look inside the structure.
#pragma once

#include <gyre/export.h>
#include <gyre/tensor.h>

struct DLManagedTensor;

namespace gyre {

/// Shares a concrete tensor's elements. The consumer must not write to them, and calls the deleter when it is done.
GYRE_API DLManagedTensor* to_dlpack(const Tensor& tensor);

/// Takes over a tensor in CPU memory. If it is dense, row-major, aligned and not boolean it is borrowed, and its
/// deleter runs when the last user has gone; any other is copied, and its deleter runs at once. If this throws, the
/// caller still owns it.
GYRE_API Tensor from_dlpack(DLManagedTensor* managed);

}  // namespace gyre
