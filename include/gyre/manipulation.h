// Ops that move elements without changing them. They take every dtype, and compiled code seldom copies for them.
#pragma once

#include <gyre/axes.h>
#include <gyre/export.h>
#include <gyre/tensor.h>

#include <cstdint>
#include <source_location>
#include <utility>
#include <vector>

namespace gyre {

/// The same elements in another shape. One size may be -1, to be inferred.
GYRE_API Tensor reshape(const Operand& x, const Shape& shape);
/// The same elements in the shape of `like`, even if that is unknown while tracing.
GYRE_API Tensor reshape_like(const Operand& x, const Operand& like);
/// The elements along one axis.
GYRE_API Tensor flatten(const Operand& x);
/// Adds axes of size 1, at these positions in the result.
GYRE_API Tensor expand_dims(const Operand& x, const Axes& axes);
/// Drops these axes of size 1, or by default all such.
GYRE_API Tensor squeeze(const Operand& x, const Axes& axes = {});

/// Repeats `x` along new leading axes and along those of size 1.
GYRE_API Tensor broadcast_to(const Operand& x, const Shape& shape);
/// Broadcasts to the shape of `like`, even if that is unknown while tracing.
GYRE_API Tensor broadcast_like(const Operand& x, const Operand& like);

/// Axis i of the result is axis `axes[i]` of `x`. By default the axes are reversed.
GYRE_API Tensor transpose(const Operand& x, const Axes& axes = {});
/// Exchanges two axes.
GYRE_API Tensor swapaxes(const Operand& x, int first, int second);
/// Moves one axis, and keeps the order of the others.
GYRE_API Tensor moveaxis(const Operand& x, int from, int to);
/// Reverses the elements along the axes.
GYRE_API Tensor flip(const Operand& x, const Axes& axes = {});
/// Moves the elements along an axis by an integer scalar, wrapping around.
GYRE_API Tensor roll(const Operand& x, const Operand& shift, int axis = 0);

/// Joins tensors along an axis that they have.
GYRE_API Tensor concatenate(const std::vector<Tensor>& parts, int axis = 0,
                            std::source_location where = std::source_location::current());
/// Joins tensors of one shape along a new axis.
GYRE_API Tensor stack(const std::vector<Tensor>& parts, int axis = 0,
                      std::source_location where = std::source_location::current());
/// Cuts an axis into `count` equal parts.
GYRE_API std::vector<Tensor> split(const Operand& x, int64_t count, int axis = 0);
/// Cuts an axis before each of the positions.
GYRE_API std::vector<Tensor> split_at(const Operand& x, const std::vector<int64_t>& positions, int axis = 0);

/// Surrounds `x` with a scalar. `widths` has a {before, after} for each axis, as in `pad(x, {{0, 0}, {1, 2}})`.
GYRE_API Tensor pad(const Operand& x, const std::vector<std::pair<int64_t, int64_t>>& widths, const Operand& fill = 0);
/// Lays copies of `x` end to end, `counts[i]` along axis i. The two are aligned at their last axes.
GYRE_API Tensor tile(const Operand& x, const Shape& counts);
/// Repeats each element `count` times along an axis.
GYRE_API Tensor repeat(const Operand& x, int64_t count, int axis = 0);

/// Zeros the elements above a diagonal of the last two axes. Diagonal 0 is the main one, and 1 is above it.
GYRE_API Tensor tril(const Operand& x, int64_t diagonal = 0);
/// Zeros the elements below a diagonal, likewise.
GYRE_API Tensor triu(const Operand& x, int64_t diagonal = 0);
/// The main diagonal of the last two axes, whose sizes must be known while tracing.
GYRE_API Tensor diagonal(const Operand& x);
/// The square matrix that has this vector on its main diagonal, and zeros elsewhere.
GYRE_API Tensor diag(const Operand& x);

}  // namespace gyre
