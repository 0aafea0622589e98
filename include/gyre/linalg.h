// Linear algebra for dense matrices, which are the last two axes. Leading axes broadcast, and integers give f64.
#pragma once

#include <gyre/axes.h>
#include <gyre/export.h>
#include <gyre/tensor.h>

#include <optional>

namespace gyre::linalg {

/// The square root of the sum of squares.
GYRE_API Tensor norm(const Operand& x, const Axes& axes = {}, bool keep_dims = false);

/// The `x` for which `matmul(a, x)` is `b`, by elimination with partial pivoting. `b` is a vector if its rank is 1, and
/// otherwise matrices. A pivot of zero, which any two equal rows give, is a CheckError.
GYRE_API Tensor solve(const Operand& a, const Operand& b);
/// The inverse of a square matrix, likewise.
GYRE_API Tensor inv(const Operand& a);

/// What `try_solve` gives.
struct Solution {
  Tensor x;         ///< All NaN for a singular matrix.
  Tensor singular;  ///< A boolean for each matrix.
};
/// `solve`, except that a singular matrix is reported and leaves the rest of the batch alone.
GYRE_API Solution try_solve(const Operand& a, const Operand& b);

/// The options of `solve_triangular`.
struct TriangularOptions {
  bool lower = true;           ///< Which triangle is read. The other may hold anything.
  bool unit_diagonal = false;  ///< Takes the diagonal for ones.
};
/// `solve` for a triangular matrix, by substitution.
GYRE_API Tensor solve_triangular(const Operand& a, const Operand& b, const TriangularOptions& options = {});

/// The lower triangular `l` for which `l` times its transpose is `a`. Reads only the lower triangle of `a`. A matrix
/// that is not positive definite is a CheckError.
GYRE_API Tensor cholesky(const Operand& a);

/// The determinant.
GYRE_API Tensor det(const Operand& a);
/// The number `sign * exp(log_abs)`.
struct SignedLog {
  Tensor sign;     ///< 1, -1 or 0.
  Tensor log_abs;  ///< Minus infinity for zero.
};
/// The determinant, in a form that does not overflow.
GYRE_API SignedLog slogdet(const Operand& a);

/// What `lstsq` gives.
struct LeastSquares {
  Tensor x;     ///< The solution.
  Tensor rank;  ///< An i64 for each matrix.
};
/// The shortest `x` that minimises the norm of `matmul(a, x) - b`, for a matrix of any shape and rank. A column counts
/// as dependent once what the others leave of it is no longer than `tolerance` times the longest column. By default
/// that is the dtype's epsilon times the larger size.
GYRE_API LeastSquares lstsq(const Operand& a, const Operand& b, std::optional<double> tolerance = std::nullopt);

}  // namespace gyre::linalg
