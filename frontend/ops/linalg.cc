// The public face of elimination.h: it checks operands, maps over batches, and raises once for a whole batch.
#include <gyre/effects.h>
#include <gyre/function.h>
#include <gyre/functional.h>
#include <gyre/ops.h>

#include <cmath>

#include "frontend/derivatives/recording.h"
#include "frontend/ops/elimination.h"
#include "frontend/ops/matrices.h"

namespace gyre::linalg {
namespace {

using frontend::diagonal_of;
using frontend::Elimination;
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

// Derivatives go by way of the inverse, instead of back through every step of an elimination.
Elimination invert(const Tensor& a, const OpCall& call) {
  return frontend::eliminate(a, diag(ones_like(arange_like(a, -1), a.dtype())), call);
}

Solution solve_one(const Tensor& a, const Tensor& b, const OpCall& call) {
  const auto solve = [&](const flat::Tensors& sides) {
    const Elimination done = frontend::eliminate(sides[0], sides[1], call);
    return flat::Tensors{done.x, any(done.pivots == 0)};
  };
  const auto rule = [&](const flat::Tensors& sides, const flat::Tensors& results, const flat::Tensors& changes) {
    return flat::Tensors{matmul(invert(sides[0], call).x, changes[1] - matmul(changes[0], results[0])), results[1]};
  };
  const flat::Tensors results =
      frontend::is_differentiating() ? flat::custom_jvp(solve, rule, {a, b}, call.where) : solve({a, b});
  return {results[0], results[1]};
}

Solution solve_general(const Operand& a, const Operand& b, const OpCall& call) {
  return solve_batch(a, b, call, [&](const Tensor& left, const Tensor& right) { return solve_one(left, right, call); });
}

Tensor unless_singular(const Solution& solution, const OpCall& call) {
  check(call(!any(solution.singular)), fmt::format("{}: the matrix is singular", call.name));
  return solution.x;
}

// Of each matrix's determinant, the sign and then the logarithm or the determinant itself.
std::pair<Tensor, Tensor> determinants(const Operand& a, bool as_logarithm, const OpCall& call) {
  const auto compute = [&](const flat::Tensors& matrix) {
    const auto [none, pivots, exchanges] = frontend::eliminate(matrix[0], matrix[0](Slice{}, Slice{0, 0}), call);
    const Tensor signs = exchanges * prod(sign(pivots)) + 0;  // the sum turns -0 into 0
    return flat::Tensors{signs, as_logarithm ? sum(log(abs(pivots))) : exchanges * prod(pivots)};
  };
  const auto rule = [&](const flat::Tensors& matrix, const flat::Tensors& results, const flat::Tensors& changes) {
    const Elimination inverse = invert(matrix[0], call);
    check(call(all(inverse.pivots != 0)),
          fmt::format("{}: its derivative needs a matrix that is not singular", call.name));
    const Tensor relative = sum(transpose(inverse.x) * changes[0]);
    return flat::Tensors{zeros_like(relative), as_logarithm ? relative : relative * results[1]};
  };
  const auto one = [&](const Tensor& matrix, const Tensor&) {
    const flat::Tensors results =
        frontend::is_differentiating() ? flat::custom_jvp(compute, rule, {matrix}, call.where) : compute({matrix});
    return std::pair{results[0], results[1]};
  };
  const Tensor matrices = square_matrices(a, a.dtype(), call);
  return over_batch<std::pair<Tensor, Tensor>>(matrices, matrices, call, one);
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
    return Solution{frontend::substitute(left, right, options, call), singular};
  };
  return unless_singular(solve_batch(a, b, call, one), call);
}

Tensor inv(const Operand& a) {
  const OpCall call{"inv", a.where()};
  const Tensor matrices = square_matrices(a, a.dtype(), call);
  const Tensor identity = diag(ones_like(arange_like(matrices, -1), matrices.dtype()));
  return unless_singular(solve_general(call(matrices), identity, call), call);
}

Tensor det(const Operand& a) { return determinants(a, false, {"det", a.where()}).second; }

SignedLog slogdet(const Operand& a) {
  const auto [signs, logarithms] = determinants(a, true, {"slogdet", a.where()});
  return {signs, logarithms};
}

Tensor cholesky(const Operand& a) {
  const OpCall call{"cholesky", a.where()};
  const Tensor matrices = square_matrices(a, a.dtype(), call);
  const auto one = [&](const Tensor& matrix, const Tensor&) {
    const Tensor upper = frontend::cholesky_factor(matrix, call);
    return std::pair{transpose(upper), all(diagonal_of(upper, call) > 0)};
  };
  const auto [lower, is_definite] = over_batch<std::pair<Tensor, Tensor>>(matrices, matrices, call, one);
  check(call(all(is_definite)), "cholesky: the matrix is not positive definite");
  return lower;
}

}  // namespace gyre::linalg
