// Sorting and searching. NaN comes after every number, and positions are i64.
#pragma once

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

/// For each value, how many elements of an ascending vector are less than it, or with `right` at most equal to it.
GYRE_API Tensor searchsorted(const Operand& sorted, const Operand& values, bool right = false);

/// The positions of the non-zero elements in the flattened tensor. In a trace their number is `any_dim`.
GYRE_API Tensor flatnonzero(const Operand& x);

}  // namespace gyre
