// Sorting, selection and searching. NaN comes after every number, and positions are i64.
#pragma once

#include <gyre/axes.h>
#include <gyre/export.h>
#include <gyre/tensor.h>

#include <cstdint>

namespace gyre {

/// The elements in ascending order along an axis.
GYRE_API Tensor sort(const Operand& x, int axis = -1);
/// The positions that would sort an axis. Equal elements keep their order.
GYRE_API Tensor argsort(const Operand& x, int axis = -1);

/// The result of `top_k`.
struct TopK {
  Tensor values;   ///< In descending order.
  Tensor indices;  ///< Their positions along the axis.
};
/// The `k` largest elements along an axis, which must have that many. Equal elements keep their order.
GYRE_API TopK top_k(const Operand& x, int64_t k, int axis = -1);

/// Moves the element that a sort would put at position `k` there, in linear time. Those that a sort would put before it
/// come before it, and the others after it, each in the order that they had. `k` is an index, and may be a scalar
/// tensor.
GYRE_API Tensor partition(const Operand& x, const Operand& k, int axis = -1);
/// The positions that would partition an axis.
GYRE_API Tensor argpartition(const Operand& x, const Operand& k, int axis = -1);

/// The middle element, or the mean of the middle two. NaN if there is a NaN or no element. Integers give f64.
GYRE_API Tensor median(const Operand& x, const Axes& axes = {}, bool keep_dims = false);
/// The value at `q` of the way from the smallest element to the largest, interpolated linearly, and otherwise as
/// `median`. The axes of `q` come first in the result. A `q` outside [0, 1] is a ValueError, or if traced a CheckError.
GYRE_API Tensor quantile(const Operand& x, const Operand& q, const Axes& axes = {}, bool keep_dims = false);

/// For each value, how many elements of an ascending vector are less than it, or with `right` at most equal to it.
GYRE_API Tensor searchsorted(const Operand& sorted, const Operand& values, bool right = false);

/// The positions of the non-zero elements in the flattened tensor. In a trace their number is `any_dim`.
GYRE_API Tensor flatnonzero(const Operand& x);

}  // namespace gyre
