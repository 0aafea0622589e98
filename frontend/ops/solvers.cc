#include "frontend/ops/solvers.h"

#include <absl/functional/function_ref.h>
#include <gyre/function.h>
#include <gyre/functional.h>
#include <gyre/ops.h>

#include <cmath>

#include "frontend/derivatives/recording.h"
#include "frontend/ops/elimination.h"
#include "frontend/ops/matrices.h"

namespace gyre::frontend {
namespace solvers {

using flat::Tensors;
using Solver = absl::FunctionRef<Tensor(const Tensor& sides, bool is_transposed)>;

constexpr int64_t max_inverted = 4;  // rows
constexpr double nudge = 0x1p-26;    // its square is lost in an f64

// Solves for tangents, so that reverse mode solves with the transpose. A small inverse is better, since it does not
// wait for them.
Tensor solve_for_changes(const Tensor& a, const Tensor& changes, Solver solve, const OpCall& call) {
  const int64_t size = a.partial_shape()[0];
  if (size != any_dim && size <= max_inverted) return matmul(solve(identity_like(a), false), changes);
  const auto forward = [&](const Tensors& sides) { return Tensors{solve(sides[0], false)}; };
  const auto back = [&](const Tensors&, const Tensors&, const Tensors& sides) {
    return Tensors{solve(sides[0], true)};
  };
  return flat::custom_vjp(forward, back, {changes}, call.where)[0];
}

Tensor substitute_changes(const Tensor& a, const Tensor& changes, const linalg::TriangularOptions& options,
                          const OpCall& call) {
  const auto solve = [&](const Tensor& sides, bool is_transposed) {
    return substitute(is_transposed ? transpose(a) : a, sides,
                      {.lower = options.lower != is_transposed, .unit_diagonal = options.unit_diagonal}, call);
  };
  return solve_for_changes(a, changes, solve, call);
}

Elimination factor(const Tensor& a, const OpCall& call) { return eliminate(a, a(Slice{}, Slice{0, 0}), call); }

Tensor adjugate_from(const Elimination& inverse) { return inverse.sign * prod(inverse.pivots) * inverse.x; }

// The adjugate is a polynomial, so its mean at two matrices on either side of this one is right but for the square of
// their distance. Those have inverses, whatever the rank here.
Tensor adjugate_of_singular(const Tensor& a, const OpCall& call) {
  const Tensor wide = astype(a, f64), sizes = abs(stop_gradient(wide));
  // A row or a column of zeros takes about the least size of the others.
  const auto filled = [](const Tensor& sums) {
    return where(sums > 0, sums, where(any(sums > 0), 1 / sum(where(sums > 0, 1 / sums, 0)), 1));
  };
  const Tensor rows = filled(sum(sizes, 1, true)), columns = filled(sum(sizes / rows, 0));
  const Tensor places = astype(expand_dims(arange_like(a, 0), 1) * dim(a, 0) + arange_like(a, 1) + 1, f64);
  const Tensor step = nudge * rows * columns * sin(places * places);
  const auto add_side = [&](const Tensor& side, const Tensor& total) {
    return total + adjugate_from(eliminate(wide + where(side == 0, step, -step), identity_like(wide), call));
  };
  return astype(for_loop({0, call.where}, 2, add_side, zeros_like(wide)) / 2, a.dtype());
}

Tensor adjugate(const Tensor& a, const OpCall& call) {
  const Elimination inverse = eliminate(a, identity_like(a), call);
  const Tensor sizes = abs(inverse.pivots);
  return cond(
      call(any(sizes <= nudge * mean(sizes))), [&] { return adjugate_of_singular(a, call); },
      [&] { return adjugate_from(inverse); });
}

}  // namespace solvers

flat::Tensors with_tangents(flat::Fn fn, flat::Rule rule, const flat::Tensors& arguments, const OpCall& call) {
  return is_differentiating() ? flat::custom_jvp(fn, rule, arguments, call.where) : fn(arguments);
}

linalg::Solution solve_one(const Tensor& a, const Tensor& b, const OpCall& call) {
  using flat::Tensors;
  const auto compute = [&](const Tensors& given) {
    const Elimination done = eliminate(given[0], given[1], call);
    return Tensors{done.x, any(done.pivots == 0)};
  };
  const auto rule = [&](const Tensors& given, const Tensors& results, const Tensors& changes) {
    const auto solve = [&](const Tensor& sides, bool is_transposed) {
      return eliminate(is_transposed ? transpose(given[0]) : given[0], sides, call).x;
    };
    const Tensor sides = changes[1] - matmul(changes[0], results[0]);
    return Tensors{solvers::solve_for_changes(given[0], sides, solve, call), results[1]};
  };
  const Tensors results = with_tangents(compute, rule, {a, b}, call);
  return {results[0], results[1]};
}

Tensor solve_one_triangular(const Tensor& a, const Tensor& b, const linalg::TriangularOptions& options,
                            const OpCall& call) {
  using flat::Tensors;
  const auto compute = [&](const Tensors& given) { return Tensors{substitute(given[0], given[1], options, call)}; };
  const auto rule = [&](const Tensors& given, const Tensors& x, const Tensors& changes) {
    const int64_t gap = options.unit_diagonal ? 1 : 0;
    const Tensor read = options.lower ? tril(changes[0], -gap) : triu(changes[0], gap);
    return Tensors{solvers::substitute_changes(given[0], changes[1] - matmul(read, x[0]), options, call)};
  };
  return with_tangents(compute, rule, {a, b}, call)[0];
}

// From A = L L', the matrix inv(L) dA inv(L') is the sum of the lower triangle inv(L) dL and its transpose.
Tensor cholesky_of_one(const Tensor& a, const OpCall& call) {
  using flat::Tensors;
  const auto compute = [&](const Tensors& given) { return Tensors{transpose(cholesky_factor(given[0], call))}; };
  const auto rule = [&](const Tensors&, const Tensors& lower, const Tensors& changes) {
    const auto divided = [&](const Tensor& x) { return solvers::substitute_changes(lower[0], x, {}, call); };
    const Tensor both = divided(transpose(divided(tril(changes[0]) + transpose(tril(changes[0], -1)))));
    return Tensors{matmul(lower[0], (tril(both) + tril(both, -1)) / 2)};
  };
  return with_tangents(compute, rule, {a}, call)[0];
}

// It always has its rule, for a graph that is differentiated later: the elimination steps around a pivot of zero.
Tensor determinant_of_one(const Tensor& a, const OpCall& call) {
  using flat::Tensors;
  const auto compute = [&](const Tensors& given) {
    const Elimination done = solvers::factor(given[0], call);
    return Tensors{done.sign * prod(done.pivots)};
  };
  const auto rule = [&](const Tensors& given, const Tensors&, const Tensors& changes) {
    return Tensors{sum(transpose(solvers::adjugate(given[0], call)) * changes[0])};
  };
  return flat::custom_jvp(compute, rule, {a}, call.where)[0];
}

linalg::SignedLog signed_log_of_one(const Tensor& a, const OpCall& call) {
  using flat::Tensors;
  const auto compute = [&](const Tensors& given) {
    const Elimination done = solvers::factor(given[0], call);
    return Tensors{done.sign * prod(sign(done.pivots)) + 0, sum(log(abs(done.pivots)))};  // the 0 turns -0 into 0
  };
  const auto rule = [&](const Tensors& given, const Tensors& results, const Tensors& changes) {
    const Elimination inverse = eliminate(given[0], identity_like(given[0]), call);
    return Tensors{zeros_like(results[0]),
                   sum(where(any(inverse.pivots == 0), NAN, transpose(inverse.x)) * changes[0])};
  };
  const Tensors results = with_tangents(compute, rule, {a}, call);
  return {results[0], results[1]};
}

}  // namespace gyre::frontend
