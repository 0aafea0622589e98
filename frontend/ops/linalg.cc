#include <gyre/effects.h>
#include <gyre/function.h>
#include <gyre/functional.h>
#include <gyre/ops.h>

#include "frontend/ops/support.h"
#include "runtime/graph/type_rules.h"

namespace gyre::linalg {
namespace {

struct System {
  Tensor left, right;
};

// Gauss-Jordan: step k makes column k of the left side that of the identity.
Tensor eliminate(const Tensor& a, const Tensor& b, const OpCall& call) {
  const Tensor size = dim(a, 0), rows = frontend::positions_along(a, 0, 0, call.where);
  check(call((size == dim(a, 1)) & (size == dim(b, 0))), fmt::format("{}: the sizes do not agree", call.name));
  const auto step = [&](const Tensor& k, const System& system) {
    const Tensor column = take(system.left, k, 1);
    const Tensor best = argmax(where(rows >= k, abs(column), -1)), pivot = column[best];
    check(call(pivot != 0), fmt::format("{}: the matrix is singular", call.name));
    const Tensor factors = expand_dims(column.at(best).set(column[k]), 1);
    const auto reduced = [&](const Tensor& side) {
      const Tensor row = side[best] / pivot;
      return (side.at(best).set(side[k]) - factors * row).at(k).set(row);
    };
    return System{reduced(system.left), reduced(system.right)};
  };
  return for_loop({0, call.where}, size, step, System{a, b}).right;
}

Tensor square_matrix(const Operand& a, DType dtype, const OpCall& call) {
  if (!is_arithmetic(dtype)) call.fail<DTypeError>("takes f32 or f64, not {}; convert with astype", dtype);
  Tensor matrix = to_tensor(a, fractional(dtype));
  const Shape& shape = matrix.partial_shape();
  if (shape.rank() != 2 || !rt::compatible({shape[0]}, {shape[1]})) {
    call.fail<ShapeError>("shape {} is not a square matrix; for a batch, use vmap", shape);
  }
  return matrix;
}

}  // namespace

Tensor norm(const Operand& x, const Axes& axes, bool keep_dims) {
  const OpCall call{"norm", x.where()};
  return sqrt(sum(call(square(call(to_tensor(x, fractional(x.dtype()))))), axes, keep_dims));
}

Tensor solve(const Operand& a, const Operand& b) {
  const OpCall call{"solve", a.where()};
  const Tensor left = square_matrix(a, call.promote(a, b), call), right = to_tensor(b, left.dtype());
  if (right.rank() < 1 || right.rank() > 2 || !rt::compatible({left.partial_shape()[0]}, {right.partial_shape()[0]})) {
    call.fail<ShapeError>("shape {} is not a vector or a matrix with the rows of {}", right.partial_shape(),
                          left.partial_shape());
  }
  if (right.rank() == 2) return eliminate(left, right, call);
  return squeeze(eliminate(left, expand_dims(right, 1), call), 1);
}

Tensor inv(const Operand& a) {
  const OpCall call{"inv", a.where()};
  const Tensor matrix = square_matrix(a, a.dtype(), call);
  return eliminate(matrix, diag(ones_like(arange_like(matrix, 0), matrix.dtype())), call);
}

}  // namespace gyre::linalg
