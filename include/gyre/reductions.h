// Reductions and matrix products. Reduced axes are dropped, or with `keep_dims` stay with size 1.
#pragma once

#include <gyre/axes.h>
#include <gyre/export.h>
#include <gyre/tensor.h>

#include <optional>
#include <source_location>
#include <string_view>
#include <vector>

namespace gyre {

/// The sum. Booleans count as i32, and integers of 8 or 16 bits as i64 or u64. Other dtypes are kept.
GYRE_API Tensor sum(const Operand& x, const Axes& axes = {}, bool keep_dims = false);
/// The product, likewise.
GYRE_API Tensor prod(const Operand& x, const Axes& axes = {}, bool keep_dims = false);
/// The smallest, or NaN if there is one. An empty axis is a ShapeError.
GYRE_API Tensor min(const Operand& x, const Axes& axes = {}, bool keep_dims = false);
/// The largest, likewise.
GYRE_API Tensor max(const Operand& x, const Axes& axes = {}, bool keep_dims = false);
/// Whether every element is non-zero.
GYRE_API Tensor all(const Operand& x, const Axes& axes = {}, bool keep_dims = false);
/// Whether some element is non-zero.
GYRE_API Tensor any(const Operand& x, const Axes& axes = {}, bool keep_dims = false);
/// The mean. Integers give f64, here and below.
GYRE_API Tensor mean(const Operand& x, const Axes& axes = {}, bool keep_dims = false);
/// The mean squared distance from the mean.
GYRE_API Tensor var(const Operand& x, const Axes& axes = {}, bool keep_dims = false);
/// The square root of `var`.
GYRE_API Tensor stddev(const Operand& x, const Axes& axes = {}, bool keep_dims = false);
/// `log(sum(exp(x)))`, without overflow.
GYRE_API Tensor logsumexp(const Operand& x, const Axes& axes = {}, bool keep_dims = false);

/// The i64 position of the first NaN, or else of the first smallest element. With no axis, in the flattened tensor.
GYRE_API Tensor argmin(const Operand& x, std::optional<int> axis = std::nullopt, bool keep_dims = false);
/// The position of the largest, likewise.
GYRE_API Tensor argmax(const Operand& x, std::optional<int> axis = std::nullopt, bool keep_dims = false);

/// Running sums along an axis. With no axis, of the flattened tensor.
GYRE_API Tensor cumsum(const Operand& x, std::optional<int> axis = std::nullopt);

/// `exp(x)`, scaled to sum to one over the axes.
GYRE_API Tensor softmax(const Operand& x, const Axes& axes = -1);
/// `log(softmax(x))`, without underflow.
GYRE_API Tensor log_softmax(const Operand& x, const Axes& axes = -1);

/// NumPy's `a @ b`. Leading axes broadcast, and a vector is a row on the left and a column on the right.
GYRE_API Tensor matmul(const Operand& a, const Operand& b);
/// Every element of `a` times every element of `b`, as a matrix.
GYRE_API Tensor outer(const Operand& a, const Operand& b);
/// NumPy's Einstein summation, as in `einsum("bij,bjk->bik", {a, b})`. It multiplies the cheapest pair first.
GYRE_API Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands,
                       std::source_location where = std::source_location::current());

}  // namespace gyre
