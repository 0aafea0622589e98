// Two rounds of modified Gram-Schmidt. The first, with pivoting, writes A as Q R and finds its rank, which leaves
// R x = Q'b with a row for each dimension of the range. The second makes those rows orthonormal, and the shortest
// solution is then their sum, weighted by the right side.
#include <gyre/function.h>
#include <gyre/ops.h>

#include <cfloat>

#include "frontend/ops/matrices.h"

namespace gyre::linalg {
namespace {

struct Equations {
  Tensor left, right;
};

// Of a vector of this squared length. With a length of zero the vector is dropped, and its derivative is not NaN.
Tensor inverse_length(const Tensor& squared) {
  return where(squared == 0, 0, 1 / sqrt(where(squared == 0, 1, squared)));
}

// R and Q'b. Rows past the rank are zero.
Equations project(const Tensor& a, const Tensor& b, const Tensor& tolerance, const OpCall& call) {
  const Tensor squares = sum(a * a, 0);
  const bool is_wide = a.partial_shape().is_known() && a.partial_shape()[0] < a.partial_shape()[1];
  const auto step = [&](const Equations& rest, const Tensor& k) {
    const Tensor lengths = sum(rest.left * rest.left, 1), best = frontend::position_of_largest(lengths, call);
    const Tensor least = square(tolerance) * squares[frontend::position_of_largest(squares, call)];
    const Tensor is_noise = (lengths[best] <= least) | (k >= dim(a, 0));
    const Tensor q = rest.left[best] * inverse_length(where(is_noise, 0, lengths[best]));
    const Equations row{matmul(rest.left, q), matmul(q, rest.right)};
    const Tensor columns = (rest.left - expand_dims(row.left, 1) * q).at(best).set(0);
    return std::pair{Equations{columns, rest.right - expand_dims(q, 1) * row.right}, row};
  };
  return scan(step, Equations{transpose(a), b}, arange_like(a, is_wide ? 0 : 1), {}, call.where).second;
}

Tensor shortest_solution(const Equations& all, const OpCall& call) {
  const auto step = [&](const Equations& rest, const Tensor& k) {
    const Tensor scale = inverse_length(sum(square(rest.left[k])));
    const Equations unit{rest.left[k] * scale, rest.right[k] * scale};
    const Tensor shares = expand_dims(matmul(rest.left, unit.left), 1);
    return std::pair{Equations{rest.left - shares * unit.left, rest.right - shares * unit.right}, unit};
  };
  const Equations units = scan(step, all, arange_like(all.left, 0), {}, call.where).second;
  return matmul(transpose(units.left), units.right);
}

}  // namespace

LeastSquares lstsq(const Operand& a, const Operand& b, std::optional<double> tolerance) {
  const OpCall call{"lstsq", a.where()};
  const Tensor matrices = frontend::real_matrices(a, call.promote(a, b), call);
  const DType dtype = matrices.dtype();
  const auto one = [&](const Tensor& left, const Tensor& right) {
    const Tensor size = astype(maximum(dim(left, 0), dim(left, 1)), dtype);
    const Tensor typical = sum(abs(left) / size), scale = where(typical == 0, 1, typical);  // keeps squares in range
    const Tensor cutoff = tolerance ? full({}, *tolerance, dtype) : size * (dtype == f32 ? FLT_EPSILON : DBL_EPSILON);
    const Equations reduced = project(left / scale, right, cutoff, call);
    return LeastSquares{shortest_solution(reduced, call) / scale, sum(astype(any(reduced.left != 0, 1), i64))};
  };
  const auto [x, rank] =
      frontend::over_batch<LeastSquares>(matrices, frontend::right_sides(matrices, b, call), call, one);
  return {to_tensor(b).rank() == 1 ? squeeze(x, -1) : x, rank};
}

}  // namespace gyre::linalg
