#include "frontend/ops/matrices.h"

#include <gyre/effects.h>
#include <gyre/function.h>
#include <gyre/ops.h>

namespace gyre::frontend {

Tensor real_matrices(const Operand& a, DType dtype, const OpCall& call) {
  Tensor matrices = to_tensor(a, call.real(dtype));
  if (matrices.rank() < 2) call.fail<ShapeError>("shape {} is not a matrix", matrices.partial_shape());
  return matrices;
}

Tensor right_sides(const Tensor& a, const Operand& b, const OpCall& call) {
  const Tensor given = to_tensor(b, a.dtype());
  Tensor sides = given.rank() == 1 ? expand_dims(call(given), 1) : given;
  if (sides.rank() < 2 || !rt::compatible({a.partial_shape()[-2]}, {sides.partial_shape()[-2]})) {
    call.fail<ShapeError>("shape {} is not a vector or a matrix with the rows of {}", given.partial_shape(),
                          a.partial_shape());
  }
  require_equal_sizes(a, -2, sides, -2, call);
  return sides;
}

void require_equal_sizes(const Tensor& a, int a_axis, const Tensor& b, int b_axis, const OpCall& call) {
  if (a.partial_shape()[a_axis] != any_dim && b.partial_shape()[b_axis] != any_dim) return;
  check(call(dim(a, a_axis) == dim(b, b_axis)), fmt::format("{}: the sizes do not agree", call.name));
}

Tensor identity_like(const Tensor& a) { return diag(ones_like(arange_like(a, -1), a.dtype())); }

Tensor position_of_largest(const Tensor& vector, const OpCall& call) {
  return cond(call(dim(vector, 0) == 0), [] { return Tensor(int64_t{0}); }, [&] { return argmax(call(vector), 0); });
}

std::pair<Tensor, Tensor> with_one_batch(const Tensor& a, const Tensor& b, const OpCall& call) {
  if (!rt::broadcast_shapes(a.partial_shape().slice(0, a.rank() - 2), b.partial_shape().slice(0, b.rank() - 2))) {
    call.fail<ShapeError>("the leading axes of shapes {} and {} do not broadcast", a.partial_shape(),
                          b.partial_shape());
  }
  const auto batch_of = [&](const Tensor& x) { return Sizes().add(x, 0, x.rank() - 2).broadcast(true, call.where); };
  const Tensor batch = batch_of(a) & batch_of(b);
  const auto spread = [&](const Tensor& x) {
    return Sizes(batch).add(x, x.rank() - 2, x.rank()).broadcast(x, call.where);
  };
  return {spread(a), spread(b)};
}

}  // namespace gyre::frontend
