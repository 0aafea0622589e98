#include <gyre/derivatives.h>
#include <gyre/functional.h>
#include <gyre/ops.h>

#include "frontend/ops/support.h"
#include "runtime/graph/type_rules.h"

namespace gyre {
namespace {

// A total would soon overflow 8 or 16 bits.
DType total_dtype(DType dtype) {
  if (!is_integer(dtype) || size_of(dtype) >= 4) return numeric(dtype);
  return is_unsigned(dtype) ? u64 : i64;
}

// A tensor and the axes to reduce it over.
struct Reducer {
  OpCall call;
  Tensor x;
  uint32_t mask;

  Reducer(std::string_view name, const Operand& operand, DType dtype, const Axes& axes)
      : call{name, operand.where()}, x(to_tensor(operand, dtype)), mask(call.mask(axes, x.rank())) {}

  Tensor reduce(Op op, const Tensor& values, bool keep_dims) const {
    const Tensor reduced = apply(op, {values}, rt::Reduction{mask}, call.where);
    return frontend::insert_axes(reduced, keep_dims ? mask : 0, call.where);
  }
  Tensor reduce(Op op, bool keep_dims) const { return reduce(op, x, keep_dims); }

  Tensor mean(const Tensor& values, bool keep_dims) const {
    return call(reduce(Op::reduce_sum, values, keep_dims)) / to_tensor(call(count(0)), x.dtype());
  }

  // Of the reduced positions on the axes from `axis` on.
  Tensor count(int axis) const {
    if (axis == x.rank()) return int64_t{1};
    if (!frontend::has_axis(mask, axis)) return count(axis + 1);
    return call(apply(Op::dim, {x}, rt::Axis{axis}, call.where)) * count(axis + 1);
  }

  // What to subtract so that exp cannot overflow. The branch goes once the sizes are known.
  Tensor peak() const {
    const auto largest = [&] { return stop_gradient(reduce(Op::reduce_max, true)); };
    const auto zero = [&] { return reduce(Op::reduce_sum, true); };
    if (x.partial_shape().is_known()) return x.partial_shape().elements() == 0 ? zero() : largest();
    return cond(call(call(count(0)) == 0), zero, largest);
  }
};

Tensor position_of_extreme(Op op, const Operand& x, std::optional<int> axis, bool keep_dims) {
  const std::string_view name = rt::info(op).name;
  if (axis) return Reducer(name, x, numeric(x.dtype()), *axis).reduce(op, keep_dims);
  const Tensor position = position_of_extreme(op, {flatten(x), x.where()}, 0, false);
  return frontend::insert_axes(position, keep_dims ? (1U << to_tensor(x).rank()) - 1 : 0, x.where());
}

}  // namespace

Tensor sum(const Operand& x, const Axes& axes, bool keep_dims) {
  return Reducer("sum", x, total_dtype(x.dtype()), axes).reduce(Op::reduce_sum, keep_dims);
}

Tensor prod(const Operand& x, const Axes& axes, bool keep_dims) {
  return Reducer("prod", x, total_dtype(x.dtype()), axes).reduce(Op::reduce_prod, keep_dims);
}

Tensor min(const Operand& x, const Axes& axes, bool keep_dims) {
  return Reducer("min", x, x.dtype(), axes).reduce(Op::reduce_min, keep_dims);
}

Tensor max(const Operand& x, const Axes& axes, bool keep_dims) {
  return Reducer("max", x, x.dtype(), axes).reduce(Op::reduce_max, keep_dims);
}

Tensor all(const Operand& x, const Axes& axes, bool keep_dims) {
  return Reducer("all", x, boolean, axes).reduce(Op::reduce_min, keep_dims);
}

Tensor any(const Operand& x, const Axes& axes, bool keep_dims) {
  return Reducer("any", x, boolean, axes).reduce(Op::reduce_max, keep_dims);
}

Tensor mean(const Operand& x, const Axes& axes, bool keep_dims) {
  const Reducer over("mean", x, fractional(x.dtype()), axes);
  return over.mean(over.x, keep_dims);
}

Tensor var(const Operand& x, const Axes& axes, bool keep_dims) {
  const Reducer over("var", x, fractional(x.dtype()), axes);
  return over.mean(square(over.x - over.mean(over.x, true)), keep_dims);
}

Tensor stddev(const Operand& x, const Axes& axes, bool keep_dims) { return sqrt(var(x, axes, keep_dims)); }

Tensor logsumexp(const Operand& x, const Axes& axes, bool keep_dims) {
  const Reducer over("logsumexp", x, fractional(x.dtype()), axes);
  const Tensor peak = over.peak(), shift = where(isfinite(peak), peak, 0);
  const Tensor total = log(over.reduce(Op::reduce_sum, exp(over.x - shift), true)) + shift;
  return frontend::remove_axes(total, keep_dims ? 0 : over.mask, x.where());
}

Tensor argmin(const Operand& x, std::optional<int> axis, bool keep_dims) {
  return position_of_extreme(Op::argmin, x, axis, keep_dims);
}

Tensor argmax(const Operand& x, std::optional<int> axis, bool keep_dims) {
  return position_of_extreme(Op::argmax, x, axis, keep_dims);
}

Tensor cumsum(const Operand& x, std::optional<int> axis) {
  const OpCall call{"cumsum", x.where()};
  if (!axis) return cumsum(call(flatten(x)), 0);
  const Tensor values = to_tensor(x, total_dtype(x.dtype()));
  return apply(Op::cumsum, {values}, rt::Axis{call.axis(*axis, values.rank())}, call.where);
}

Tensor softmax(const Operand& x, const Axes& axes) {
  const Reducer over("softmax", x, fractional(x.dtype()), axes);
  const Tensor weights = exp(over.x - over.peak());
  return weights / over.reduce(Op::reduce_sum, weights, true);
}

Tensor log_softmax(const Operand& x, const Axes& axes) {
  const Reducer over("log_softmax", x, fractional(x.dtype()), axes);
  const Tensor shifted = over.x - over.peak();
  return shifted - log(over.reduce(Op::reduce_sum, exp(shifted), true));
}

Tensor matmul(const Operand& a, const Operand& b) {
  const OpCall call{"matmul", a.where()};
  const DType dtype = numeric(call.promote(a, b));
  const Tensor left = to_tensor(a, dtype), right = to_tensor(b, dtype);
  if (left.rank() == 0 || right.rank() == 0) {
    call.fail<ShapeError>("shapes {} and {} include a scalar; use * to scale", left.partial_shape(),
                          right.partial_shape());
  }
  const bool is_row = left.rank() == 1, is_column = right.rank() == 1;
  const int64_t columns = left.partial_shape()[-1], rows = right.partial_shape()[is_column ? 0 : -2];
  if (!rt::compatible({columns}, {rows})) {
    call.fail<ShapeError>("shapes {} and {} do not fit: {} columns against {} rows", left.partial_shape(),
                          right.partial_shape(), columns, rows);
  }
  const Tensor product = apply(Op::matmul,
                               {frontend::insert_axes(left, is_row ? 0b01 : 0, call.where),
                                frontend::insert_axes(right, is_column ? 0b10 : 0, call.where)},
                               {}, call.where);
  const uint32_t added = (is_row ? 0b01U : 0) | (is_column ? 0b10U : 0);
  return frontend::remove_axes(product, added << (product.rank() - 2), call.where);
}

Tensor outer(const Operand& a, const Operand& b) { return Operand(reshape(a, {-1, 1}), a.where()) * flatten(b); }

}  // namespace gyre
