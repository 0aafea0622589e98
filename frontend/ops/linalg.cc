// The public face of solvers.h: it checks operands, maps over batches, and raises once for a whole batch.
#include <gyre/effects.h>
#include <gyre/function.h>
#include <gyre/functional.h>
#include <gyre/ops.h>

#include <cmath>

#include "frontend/ops/elimination.h"
#include "frontend/ops/matrices.h"
#include "frontend/ops/solvers.h"

namespace gyre::linalg {
namespace {

using frontend::diagonal_of;
using frontend::over_batch;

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
  return solve_batch(a, b, call,
                     [&](const Tensor& left, const Tensor& right) { return frontend::solve_one(left, right, call); });
}

Tensor unless_singular(const Solution& solution, const OpCall& call) {
  check(call(!any(solution.singular)), fmt::format("{}: the matrix is singular", call.name));
  return solution.x;
}

template <class Result>
Result of_each_square(const Operand& a, const OpCall& call, Result (*one)(const Tensor&, const OpCall&)) {
  const Tensor matrices = square_matrices(a, a.dtype(), call);
  const auto each = [&](const Tensor& matrix, const Tensor&) { return one(matrix, call); };
  return over_batch<Result>(matrices, matrices, call, each);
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
  const auto one = [&](const Tensor& left, const Tensor& right) {
    const Tensor singular = options.unit_diagonal ? Tensor(false) : any(diagonal_of(left, call) == 0);
    return Solution{frontend::solve_one_triangular(left, right, options, call), singular};
  };
  return unless_singular(solve_batch(a, b, call, one), call);
}

Tensor inv(const Operand& a) {
  const OpCall call{"inv", a.where()};
  const Tensor matrices = square_matrices(a, a.dtype(), call);
  return unless_singular(solve_general(call(matrices), frontend::identity_like(matrices), call), call);
}

Tensor det(const Operand& a) { return of_each_square(a, {"det", a.where()}, frontend::determinant_of_one); }

SignedLog slogdet(const Operand& a) { return of_each_square(a, {"slogdet", a.where()}, frontend::signed_log_of_one); }

Tensor cholesky(const Operand& a) {
  const OpCall call{"cholesky", a.where()};
  const Tensor matrices = square_matrices(a, a.dtype(), call);
  const auto one = [&](const Tensor& matrix, const Tensor&) {
    const Tensor factor = frontend::cholesky_of_one(matrix, call);
    return std::pair{factor, all(diagonal_of(factor, call) > 0)};
  };
  const auto [lower, is_definite] = over_batch<std::pair<Tensor, Tensor>>(matrices, matrices, call, one);
  check(call(all(is_definite)), "cholesky: the matrix is not positive definite");
  return lower;
}

}  // namespace gyre::linalg
