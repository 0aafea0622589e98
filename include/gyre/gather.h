// Gathers and scatters. Indices are integers; a negative one wraps once, and each is checked against its own axis.
#pragma once

#include <gyre/export.h>
#include <gyre/tensor.h>

#include <cstdint>
#include <optional>

namespace gyre {

/// What becomes of an index that is out of range after wrapping.
enum class OutOfRange : uint8_t {
  raise,  ///< Throws IndexError.
  clamp,  ///< Uses the nearest position.
  zero,   ///< A gather reads zero, and a scatter drops the update.
};

/// The options of `gather_nd` and `scatter_nd`.
struct GatherOptions {
  int batch_dims = 0;                           ///< Leading axes that the data and the indices share.
  OutOfRange out_of_range = OutOfRange::raise;  ///< What a bad index does.
};

/// The slices of `x` at `indices` along an axis. With no axis, elements of the flattened tensor.
GYRE_API Tensor take(const Operand& x, const Operand& indices, std::optional<int> axis = std::nullopt,
                     OutOfRange out_of_range = OutOfRange::raise);

/// For each position of `indices`, which has the rank of `x`, the element that it names along `axis`. The other axes
/// broadcast.
GYRE_API Tensor take_along_axis(const Operand& x, const Operand& indices, int axis,
                                OutOfRange out_of_range = OutOfRange::raise);
/// `x` with the elements that `take_along_axis` would read replaced. Where indices repeat, the last wins.
GYRE_API Tensor put_along_axis(const Operand& x, const Operand& indices, const Operand& updates, int axis,
                               OutOfRange out_of_range = OutOfRange::raise);

/// The last axis of `indices` holds n coordinates. The result's shape is
/// `indices.shape[:-1] + data.shape[batch_dims + n:]`.
GYRE_API Tensor gather_nd(const Operand& data, const Operand& indices, const GatherOptions& options = {});
/// `data` with the parts that `gather_nd` would read replaced. The updates broadcast, and take the dtype of `data`.
/// Where indices repeat, the last wins.
GYRE_API Tensor scatter_nd(const Operand& data, const Operand& indices, const Operand& updates,
                           const GatherOptions& options = {});
/// `data` with the updates added to those parts. Where indices repeat, each adds.
GYRE_API Tensor scatter_nd_add(const Operand& data, const Operand& indices, const Operand& updates,
                               const GatherOptions& options = {});

}  // namespace gyre
