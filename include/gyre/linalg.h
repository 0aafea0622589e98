// Linear algebra for small dense matrices. Integers give f64. For a batch, use vmap.
#pragma once

#include <gyre/axes.h>
#include <gyre/export.h>
#include <gyre/tensor.h>

namespace gyre::linalg {

/// The square root of the sum of squares.
GYRE_API Tensor norm(const Operand& x, const Axes& axes = {}, bool keep_dims = false);

/// The vector or matrix `x` for which `matmul(a, x)` is `b`, by elimination with partial pivoting. A pivot of zero is a
/// CheckError.
GYRE_API Tensor solve(const Operand& a, const Operand& b);
/// The inverse of a square matrix, likewise.
GYRE_API Tensor inv(const Operand& a);

}  // namespace gyre::linalg
