#include <gyre/ops.h>

#include <algorithm>
#include <cmath>

#include "frontend/ops/integers.h"
#include "frontend/ops/support.h"
#include "frontend/tensor/dynamic_sizes.h"

namespace gyre {
namespace {

void require_count(double count, const OpCall& call) {
  if (count >= 0 || std::isnan(count)) return;
  call.fail<ShapeError>("a count of {} is negative; for a size that is unknown while tracing, use arange_like", count);
}

Tensor counting(int64_t count, DType dtype, const OpCall& call) {
  require_count(static_cast<double>(count), call);
  return apply(Op::iota, {}, rt::NewType::of(dtype, {count}), call.where);
}

detail::Number range_bound(const Operand& bound, const OpCall& call) {
  const Tensor* tensor = bound.tensor();
  if (tensor == nullptr) return bound.number();
  if (tensor->rank() != 0) call.fail<ShapeError>("a bound has shape {}; give a scalar", tensor->partial_shape());
  if (!is_float(tensor->dtype()))
    return detail::Number::of(to_tensor(frontend::as_signed(bound), i64).item<int64_t>(call.where));
  return {.dtype = tensor->dtype(), .real = to_tensor(bound, f64).item<double>(call.where)};
}

Tensor progression(int64_t count, const Operand& start, const Operand& step, DType dtype, const OpCall& call) {
  Tensor positions = counting(count, dtype, call);
  if (start.number().real == 0 && step.number().real == 1) return positions;
  if (dtype == f64) return frontend::real_progression(positions, start, step, call);
  return call(call(positions) * to_tensor(step, dtype)) + to_tensor(start, dtype);
}

Tensor integer_range(int64_t start, int64_t stop, int64_t step, std::optional<DType> wanted, const OpCall& call) {
  const __int128_t distance = step > 0 ? __int128_t{stop} - start : __int128_t{start} - stop;
  const __int128_t steps = distance <= 0 ? 0 : (distance - 1) / (step > 0 ? step : -__int128_t{step}) + 1;
  if (steps > rt::max_array_bytes) call.fail<LimitError>("{} to {} by {} is past the size limit", start, stop, step);
  const auto last = static_cast<int64_t>(start + std::max<__int128_t>(steps - 1, 0) * step);
  const auto fits = [&](DType dtype) { return frontend::holds(dtype, start) && frontend::holds(dtype, last); };
  const DType natural = fits(i32) ? i32 : i64, dtype = wanted.value_or(natural);
  if (is_integer(dtype) && !fits(dtype)) call.fail<ValueError>("{} to {} does not fit {}; use i64", start, last, dtype);
  return to_tensor(call(progression(static_cast<int64_t>(steps), start, step, dtype == i64 ? i64 : natural, call)),
                   dtype);
}

}  // namespace

Tensor zeros(const Shape& shape, DType dtype, std::source_location where) { return full(shape, {0, where}, dtype); }
Tensor ones(const Shape& shape, DType dtype, std::source_location where) { return full(shape, {1, where}, dtype); }

Tensor full(const Shape& shape, const Operand& value, std::optional<DType> dtype) {
  return Sizes(shape).broadcast(to_tensor(value, dtype.value_or(value.dtype())), value.where());
}

Tensor zeros_like(const Operand& x, std::optional<DType> dtype) { return full_like(x, 0, dtype); }
Tensor ones_like(const Operand& x, std::optional<DType> dtype) { return full_like(x, 1, dtype); }

Tensor full_like(const Operand& x, const Operand& value, std::optional<DType> dtype) {
  return Sizes(to_tensor(x)).broadcast(to_tensor(value, dtype.value_or(x.dtype())), x.where());
}

Tensor arange(const Operand& stop, std::optional<DType> dtype) {
  const OpCall call{"arange", stop.where()};
  if (const std::optional<Tensor> traced = frontend::traced_arange(stop, dtype, call)) return *traced;
  require_count(range_bound(stop, call).real, call);
  return arange({0, call.where}, stop, 1, dtype);
}

Tensor arange(const Operand& start, const Operand& stop, std::optional<DType> dtype) {
  return arange(start, stop, 1, dtype);
}

Tensor arange(const Operand& start, const Operand& stop, const Operand& step, std::optional<DType> dtype) {
  const OpCall call{"arange", start.where()};
  if (const std::optional<Tensor> traced = frontend::traced_arange(start, stop, step, dtype, call)) return *traced;
  const detail::Number from = range_bound(start, call), to = range_bound(stop, call), by = range_bound(step, call);
  if (by.real == 0) call.fail<ValueError>("the step is zero");
  std::optional<DType> real;
  for (const DType each : {from.dtype, to.dtype, by.dtype}) {
    if (is_float(each) && real != f64) real = each;
  }
  if (!real) return integer_range(from.integer, to.integer, by.integer, dtype, call);

  const double steps = std::max(std::ceil((to.real - from.real) / by.real), 0.0);
  if (!std::isfinite(steps)) call.fail<ValueError>("{} to {} by {} has no length", from.real, to.real, by.real);
  if (steps > rt::max_array_bytes) call.fail<LimitError>("{} elements are past the size limit", steps);
  return to_tensor(call(progression(static_cast<int64_t>(steps), from.real, by.real, f64, call)),
                   dtype.value_or(*real));
}

Tensor arange_like(const Operand& x, int axis, DType dtype) {
  const OpCall call{"arange_like", x.where()};
  const Tensor like = to_tensor(x);
  const int along = call.axis(axis, like.rank());
  return apply(Op::iota, {like}, rt::NewType{dtype, {{.operand = 0, .axis = along}}}, call.where);
}

Tensor linspace(double start, double stop, int64_t count, DType dtype, std::source_location where) {
  const OpCall call{"linspace", where};
  const Tensor positions = counting(count, f64, call);
  const double step = count < 2 ? 0 : (stop - start) / static_cast<double>(count - 1);
  Tensor values = frontend::real_progression(positions, start, step, call);
  if (count >= 2) values = gyre::where(call(call(positions) == count - 1), stop, values);
  return to_tensor(call(is_integer(dtype) ? floor(values) : values), dtype);
}

Tensor eye(int64_t size, DType dtype, std::source_location where) {
  rt::byte_size({{size, size}, dtype});  // refuses an impossible size before any work is done
  return one_hot({counting(size, i32, {"eye", where}), where}, size, dtype);
}

Tensor one_hot(const Operand& indices, int64_t size, DType dtype) {
  const OpCall call{"one_hot", indices.where()};
  if (!is_integer(indices.dtype())) call.fail<DTypeError>("indices must be integers, not {}", indices.dtype());
  const Tensor column = expand_dims(call(frontend::as_signed(indices)), -1);
  return to_tensor(call(call(column) == counting(size, frontend::holds(i32, size) ? i32 : i64, call)), dtype);
}

}  // namespace gyre
