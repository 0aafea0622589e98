// Each routine is a loop over the rows of one matrix, mapped over a batch. It works on whole rows under a mask, so that
// shapes stay fixed, and reports failure as a value, which is checked once for the batch.
#include <gyre/effects.h>
#include <gyre/function.h>
#include <gyre/functional.h>
#include <gyre/ops.h>

#include <cmath>

#include "frontend/ops/matrices.h"

namespace gyre::linalg {
namespace {

using frontend::over_batch;
using frontend::position_of_largest;
using frontend::positions_along;

// An upper triangular system, with what lies below the diagonal left over.
struct Echelon {
  Tensor left, right;
  Tensor sign;  // of the row exchanges
};

// Gaussian elimination with partial pivoting. A row that equals the pivot's has a factor of exactly 1, so it cancels.
Echelon eliminate(const Tensor& a, const Tensor& b, const OpCall& call) {
  const Tensor rows = positions_along(a, 0, 0, call.where);
  const auto step = [&](const Tensor& k, const Echelon& system) {
    const Tensor column = take(system.left, k, 1);
    const Tensor best = position_of_largest(where(rows >= k, abs(column), -1), call), pivot = column[best];
    const Tensor factors = where(rows > k, column.at(best).set(column[k]) / where(pivot == 0, 1, pivot), 0);
    const auto reduced = [&](const Tensor& side) {
      const Tensor row = side[best];
      return side.at(best).set(side[k]).at(k).set(row) - expand_dims(factors, 1) * row;
    };
    return Echelon{reduced(system.left), reduced(system.right), where(best == k, system.sign, -system.sign)};
  };
  return for_loop({0, call.where}, dim(a, 0), step, Echelon{a, b, ones({}, a.dtype())});
}

Tensor diagonal_of(const Tensor& a, const OpCall& call) {
  const Tensor rows = positions_along(a, 0, 0, call.where);
  return a(rows, rows);
}

Solution substitute(const Tensor& a, const Tensor& b, const TriangularOptions& options, const OpCall& call) {
  const Tensor size = dim(a, 0), columns = positions_along(a, 0, 0, call.where);
  const Tensor pivots = options.unit_diagonal ? ones_like(columns, a.dtype()) : diagonal_of(a, call);
  const Tensor divisors = where(pivots == 0, 1, pivots);
  const auto step = [&](const Tensor& trip, const Tensor& x) {
    const Tensor k = options.lower ? trip : size - 1 - trip;
    const Tensor known = where(options.lower ? columns < k : columns > k, a[k], 0);
    return x.at(k).set((b[k] - matmul(known, x)) / divisors[k]);
  };
  return {for_loop({0, call.where}, size, step, zeros_like(b)), any(pivots == 0)};
}

Solution solve_one(const Tensor& a, const Tensor& b, const OpCall& call) {
  const Echelon system = eliminate(a, b, call);
  return substitute(system.left, system.right, {.lower = false}, call);
}

Tensor square_matrices(const Operand& a, DType dtype, const OpCall& call) {
  Tensor matrices = frontend::real_matrices(a, dtype, call);
  const Shape& shape = matrices.partial_shape();
  if (!rt::compatible({shape[-2]}, {shape[-1]})) call.fail<ShapeError>("shape {} is not a square matrix", shape);
  frontend::require_equal_sizes(matrices, -2, matrices, -1, call);
  return matrices;
}

Solution solve_batch(const Operand& a, const Operand& b, const OpCall& call,
                     absl::FunctionRef<Solution(const Tensor&, const Tensor&)> one) {
  const Tensor left = square_matrices(a, call.promote(a, b), call);
  const auto [x, singular] = over_batch<Solution>(left, frontend::right_sides(left, b, call), call, one);
  return {to_tensor(b).rank() == 1 ? squeeze(x, -1) : x, singular};
}

Solution solve_general(const Operand& a, const Operand& b, const OpCall& call) {
  return solve_batch(a, b, call, [&](const Tensor& left, const Tensor& right) { return solve_one(left, right, call); });
}

Tensor unless_singular(const Solution& solution, const OpCall& call) {
  check(call(!any(solution.singular)), fmt::format("{}: the matrix is singular", call.name));
  return solution.x;
}

// Of each matrix, the pivots, and the sign of the exchanges that brought them to the diagonal.
std::pair<Tensor, Tensor> pivots_of(const Operand& a, const OpCall& call) {
  const Tensor matrices = square_matrices(a, a.dtype(), call);
  const Tensor no_columns = frontend::slice_axis(matrices, matrices.rank() - 1, rt::Range::of({0, 0, 1}), call.where);
  return over_batch<std::pair<Tensor, Tensor>>(matrices, no_columns, call,
                                               [&](const Tensor& left, const Tensor& right) {
                                                 const Echelon system = eliminate(left, right, call);
                                                 return std::pair{diagonal_of(system.left, call), system.sign};
                                               });
}

// The transposed factor grows by a row at a time. Its diagonal is positive if and only if the matrix is definite.
std::pair<Tensor, Tensor> cholesky_one(const Tensor& a, const OpCall& call) {
  const Tensor columns = positions_along(a, 0, 0, call.where);
  const auto step = [&](const Tensor& k, const Tensor& upper) {
    const Tensor rest = take(a, k, 1) - matmul(take(upper, k, 1), upper), root = sqrt(rest[k]);
    return upper.at(k).set(where(columns > k, rest / root, where(columns == k, root, 0)));
  };
  const Tensor upper = for_loop({0, call.where}, dim(a, 0), step, zeros_like(a));
  return {transpose(upper), all(diagonal_of(upper, call) > 0)};
}

}  // namespace

Tensor norm(const Operand& x, const Axes& axes, bool keep_dims) {
  const OpCall call{"norm", x.where()};
  return sqrt(sum(call(square(call(to_tensor(x, fractional(x.dtype()))))), axes, keep_dims));
}

Tensor solve(const Operand& a, const Operand& b) {
  const OpCall call{"solve", a.where()};
  return unless_singular(solve_general(a, b, call), call);
}

Solution try_solve(const Operand& a, const Operand& b) {
  const OpCall call{"try_solve", a.where()};
  const auto [x, singular] = solve_general(a, b, call);
  const uint32_t own_axes = ((1U << x.rank()) - 1) & ~((1U << singular.rank()) - 1);
  return {where(frontend::insert_axes(singular, own_axes, call.where), NAN, x), singular};
}

Tensor solve_triangular(const Operand& a, const Operand& b, const TriangularOptions& options) {
  const OpCall call{"solve_triangular", a.where()};
  const auto one = [&](const Tensor& left, const Tensor& right) { return substitute(left, right, options, call); };
  return unless_singular(solve_batch(a, b, call, one), call);
}

Tensor inv(const Operand& a) {
  const OpCall call{"inv", a.where()};
  const Tensor matrices = square_matrices(a, a.dtype(), call);
  const Tensor identity = diag(ones_like(arange_like(matrices, -1), matrices.dtype()));
  return unless_singular(solve_general(call(matrices), identity, call), call);
}

Tensor det(const Operand& a) {
  const auto [pivots, sign] = pivots_of(a, {"det", a.where()});
  return sign * prod(pivots, -1);
}

SignedLog slogdet(const Operand& a) {
  const auto [pivots, exchanges] = pivots_of(a, {"slogdet", a.where()});
  return {exchanges * prod(sign(pivots), -1) + 0, sum(log(abs(pivots)), -1)};  // the sum turns -0 into 0
}

Tensor cholesky(const Operand& a) {
  const OpCall call{"cholesky", a.where()};
  const Tensor matrices = square_matrices(a, a.dtype(), call);
  const auto [lower, is_definite] = over_batch<std::pair<Tensor, Tensor>>(
      matrices, matrices, call, [&](const Tensor& matrix, const Tensor&) { return cholesky_one(matrix, call); });
  check(call(all(is_definite)), "cholesky: the matrix is not positive definite");
  return lower;
}

}  // namespace gyre::linalg
