#include "frontend/tensor/dynamic_sizes.h"

#include <gyre/effects.h>
#include <gyre/ops.h>

#include <algorithm>
#include <array>

#include "frontend/control/scalars.h"
#include "frontend/ops/integers.h"

namespace gyre {
namespace frontend {
namespace {

bool is_traced_operand(const Operand& operand) { return operand.tensor() != nullptr && operand.tensor()->is_traced(); }

Tensor count_up_to(const Tensor& size, DType dtype, const OpCall& call) {
  return traced_positions(size, {}, {}, 1, dtype, call.where);
}

// A traced size is lent by a tensor of that length, which compiled code never makes.
Sizes sizes_of(const DynamicShape& shape, const OpCall& call) {
  Sizes sizes;
  for (const IntOrTensor& each : shape.sizes()) {
    if (each.tensor() == nullptr) {
      sizes.add(each.number());
      continue;
    }
    const Tensor size = as_integer(call.name, "a size", call(*each.tensor()));
    const std::optional<int64_t> known = known_value(size);
    if (known && *known < 0) call.fail<ShapeError>("a size of {} is negative", *known);
    known ? sizes.add(*known) : sizes.add(count_up_to(size, i64, call), 0);
  }
  return sizes;
}

Tensor real_arange(const Tensor& start, const Tensor& stop, const Tensor& step, const OpCall& call) {
  const Tensor count = astype(maximum(ceil(call(call(stop) - start) / step), 0), i64);
  return real_progression(astype(count_up_to(count, i64, call), f64), start, step, call);
}

// The number of elements. Written so, a constant step of 1 or -1 needs no division.
Tensor steps_between(const Tensor& start, const Tensor& stop, const Tensor& step, const OpCall& call) {
  const std::optional<int64_t> by = known_value(step);
  if (by == 1) return maximum(call(stop) - start, 0);
  if (by == -1) return maximum(call(start) - stop, 0);
  return maximum(-floor_divide(call(call(start) - stop), step), 0);
}

}  // namespace

Tensor real_progression(const Tensor& positions, const Operand& start, const Operand& step, const OpCall& call) {
  const Tensor offsets = call(positions) * to_tensor(step, f64);
  return call(maximum(call(offsets), -INFINITY)) + to_tensor(start, f64);  // the maximum keeps the two from fusing
}

Tensor traced_positions(const Tensor& size, const Tensor& start, const Tensor& stop, int64_t step, DType dtype,
                        rt::Location where) {
  const Tensor first = start.is_defined() ? start : Tensor(step > 0 ? int64_t{0} : INT64_MAX);
  const Tensor end = stop.is_defined() ? stop : Tensor(step > 0 ? INT64_MAX : INT64_MIN);
  return apply(Op::range, {size, first, end}, rt::Progression{dtype, step}, where);
}

std::optional<Tensor> traced_arange(const Operand& stop, std::optional<DType> dtype, const OpCall& call) {
  if (!is_traced_operand(stop)) return std::nullopt;
  if (!is_integer(stop.dtype())) return traced_arange(0, stop, 1, dtype, call);
  const Tensor size = as_integer(call.name, "the count", stop);
  return to_tensor(call(count_up_to(size, dtype == i64 || dtype == u64 ? i64 : i32, call)), dtype.value_or(i32));
}

std::optional<Tensor> traced_arange(const Operand& start, const Operand& stop, const Operand& step,
                                    std::optional<DType> dtype, const OpCall& call) {
  const std::array bounds = {start, stop, step};
  if (std::ranges::none_of(bounds, is_traced_operand)) return std::nullopt;
  std::optional<DType> real;
  for (const Operand& bound : bounds) {
    if (const Tensor* tensor = bound.tensor(); tensor != nullptr && tensor->rank() != 0) {
      call.fail<ShapeError>("a bound has shape {}; give a scalar", tensor->partial_shape());
    }
    if (is_float(bound.dtype()) && real != f64) real = bound.dtype();
  }
  if (step.tensor() == nullptr && step.number().real == 0) call.fail<ValueError>("the step is zero");
  const DType wide = real ? f64 : i64;
  const Tensor from = to_tensor(start, wide), to = to_tensor(stop, wide), by = to_tensor(step, wide);
  if (real) {
    if (by.is_traced()) check(call(by != 0), "arange: the step is zero");
    return to_tensor(call(real_arange(from, to, by, call)), dtype.value_or(*real));
  }

  // The dtype cannot wait for the values, so those that outgrow it are refused.
  const DType counted = dtype == i64 || dtype == u32 || dtype == u64 || (dtype && is_float(*dtype)) ? i64 : i32;
  const Tensor count = steps_between(from, to, by, call);
  if (counted == i32 && (as_signed(start).dtype() == i64 || as_signed(stop).dtype() == i64)) {
    const auto fits = [](const Tensor& value) { return astype(value, i32) == value; };
    check(call((count == 0) | (fits(from) & fits(from + (count - 1) * by))),
          "arange: the values do not fit i32; use i64");
  }
  Tensor values = count_up_to(count, counted, call);
  if (known_value(by) != 1) values = call(values) * astype(by, counted);
  if (known_value(from) != 0) values = call(values) + astype(from, counted);
  return to_tensor(call(values), dtype.value_or(i32));
}

}  // namespace frontend

Tensor detail::broadcast_dynamic(const Operand& x, const DynamicShape& shape, std::optional<DType> dtype) {
  const OpCall call{"broadcast", x.where()};
  return frontend::sizes_of(shape, call).broadcast(to_tensor(x, dtype.value_or(x.dtype())), call.where);
}

Tensor detail::reshape_dynamic(const Operand& x, const DynamicShape& shape) {
  const OpCall call{"reshape", x.where()};
  return frontend::sizes_of(shape, call).reshape(to_tensor(x), call.where);
}

}  // namespace gyre
