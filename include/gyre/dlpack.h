// Exchanges tensors with other libraries through DLPack. Include <dlpack/dlpack.h> to look inside the structures.
#pragma once

#include <gyre/export.h>
#include <gyre/tensor.h>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace gyre {

/// Shares a concrete tensor's elements through DLPack 1.x, flagged as read-only. With `copy` the consumer gets elements
/// of its own, which it may write. It calls the deleter when it is done.
GYRE_API DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor, bool copy = false);

/// A copy of a concrete tensor for a consumer of DLPack 0.x, which has no way to say that elements are read-only.
GYRE_API DLManagedTensor* to_dlpack(const Tensor& tensor);

/// Takes over a tensor in CPU memory. If it is dense, row-major, aligned and not boolean it is borrowed, and its
/// deleter runs when the last user has gone; any other is copied, and its deleter runs at once. If this throws, the
/// caller still owns it. Gyre never writes to it, so it may be read-only.
GYRE_API Tensor from_dlpack(DLManagedTensorVersioned* managed);
/// The same for DLPack 0.x.
GYRE_API Tensor from_dlpack(DLManagedTensor* managed);

}  // namespace gyre
