// Two rounds of modified Gram-Schmidt. The first, with pivoting, writes A as Q R and finds its rank, which leaves
// R x = Q'b with a row for each dimension of the range. The second makes those rows orthonormal, and the shortest
// solution is then their sum, weighted by the right side.
#include <gyre/function.h>
#include <gyre/ops.h>

#include <cfloat>

#include "frontend/ops/matrices.h"
#include "frontend/ops/solvers.h"

namespace gyre::linalg {
namespace {

struct Equations {
  Tensor left, right;
};

// Of a vector of this squared length. With a length of zero the vector is dropped, and its derivative is not NaN.
Tensor inverse_length(const Tensor& squared) {
  return where(squared == 0, 0, 1 / sqrt(where(squared == 0, 1, squared)));
}

// R and Q'b, or Q' itself if there is no b. Rows past the rank are zero.
Equations project(const Tensor& a, const std::optional<Tensor>& b, const Tensor& tolerance, const OpCall& call) {
  const Tensor squares = sum(a * a, 0);
  const bool is_wide = a.partial_shape().is_known() && a.partial_shape()[0] < a.partial_shape()[1];
  const auto step = [&](const Equations& rest, const Tensor& k) {
    const Tensor lengths = sum(rest.left * rest.left, 1), best = frontend::position_of_largest(lengths, call);
    const Tensor least = square(tolerance) * squares[frontend::position_of_largest(squares, call)];
    const Tensor is_noise = (lengths[best] <= least) | (k >= dim(a, 0));
    const Tensor q = rest.left[best] * inverse_length(where(is_noise, 0, lengths[best]));
    const Equations row{matmul(rest.left, q), matmul(q, rest.right)};
    const Tensor columns = (rest.left - expand_dims(row.left, 1) * q).at(best).set(0);
    return std::pair{Equations{columns, rest.right - expand_dims(q, 1) * row.right},
                     Equations{row.left, b ? row.right : q}};
  };
  return scan(step, Equations{transpose(a), b ? *b : a(Slice{}, Slice{0, 0})}, arange_like(a, is_wide ? 0 : 1), {},
              call.where)
      .second;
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

// With no b, the pseudo-inverse.
LeastSquares fit(const Tensor& a, const std::optional<Tensor>& b, std::optional<double> tolerance, const OpCall& call) {
  const DType dtype = a.dtype();
  const Tensor size = astype(maximum(dim(a, 0), dim(a, 1)), dtype);
  const Tensor typical = sum(abs(a) / size), scale = where(typical == 0, 1, typical);  // keeps squares in range
  const Tensor cutoff = tolerance ? full({}, *tolerance, dtype) : size * (dtype == f32 ? FLT_EPSILON : DBL_EPSILON);
  const Equations reduced = project(a / scale, b, cutoff, call);
  return {shortest_solution(reduced, call) / scale, sum(astype(any(reduced.left != 0, 1), i64))};
}

// The rule is Golub and Pereyra's, for changes that keep the rank.
LeastSquares fit_one(const Tensor& a, const Tensor& b, std::optional<double> tolerance, const OpCall& call) {
  using flat::Tensors;
  const auto compute = [&](const Tensors& given) {
    const auto [x, rank] = fit(given[0], given[1], tolerance, call);
    return Tensors{x, rank};
  };
  const auto rule = [&](const Tensors& given, const Tensors& results, const Tensors& changes) {
    const Tensor inverse = fit(given[0], std::nullopt, tolerance, call).x, back = transpose(inverse);
    const Tensor &x = results[0], turned = transpose(changes[0]);
    const Tensor from_residual = matmul(back, matmul(turned, given[1] - matmul(given[0], x)));
    const Tensor free = matmul(turned, matmul(back, x));  // of which the part in the null space counts
    const Tensor sides = changes[1] - matmul(changes[0], x) + from_residual - matmul(given[0], free);
    return Tensors{matmul(inverse, sides) + free, results[1]};
  };
  const Tensors results = frontend::with_tangents(compute, rule, {a, b}, call);
  return {results[0], results[1]};
}

}  // namespace

LeastSquares lstsq(const Operand& a, const Operand& b, std::optional<double> tolerance) {
  const OpCall call{"lstsq", a.where()};
  const Tensor matrices = frontend::real_matrices(a, call.promote(a, b), call);
  const auto one = [&](const Tensor& left, const Tensor& right) { return fit_one(left, right, tolerance, call); };
  const auto [x, rank] =
      frontend::over_batch<LeastSquares>(matrices, frontend::right_sides(matrices, b, call), call, one);
  return {to_tensor(b).rank() == 1 ? squeeze(x, -1) : x, rank};
}

}  // namespace gyre::linalg
