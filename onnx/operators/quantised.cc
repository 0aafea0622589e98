// Integers that stand for reals: x = (q - zero point) * scale.
#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

// A scale or a zero point, which is for the whole of `x`, for each position of an axis, or for each block of them.
Tensor spread_parameter(const Call& call, size_t input) {
  if (!call.has(input)) return 0;
  const Tensor& x = call[0];
  const Tensor given = widened(call[input]);
  const auto block = call.get<int64_t>("block_size", 0);
  if (block < 0) refuse("its block size is {}", block);
  if (given.partial_shape().elements() == 1) return reshape(given, {});
  const int axis = call.axis(1, x.rank());
  if (given.rank() != (block > 0 ? x.rank() : 1))
    refuse<ShapeError>("input {} is {}, which does not suit {}", input, call[input].spec(), x.spec());
  if (block > 0) return take(given, floor_divide(arange_like(x, axis, i64), block), axis);
  return expand_dims(given, axes_from(1, x.rank() - axis));
}

// The cast saturates.
Tensor quantised(const Tensor& steps, const Tensor& zero_point, DType dtype) {
  return astype(round(steps) + zero_point, dtype);
}

// 'saturate' matters only to 8-bit floats, which are refused.
Outputs run_quantize(const Call& call) {
  const DType dtype = call.dtype("output_dtype", call.has(2) ? call[2].dtype() : u8);
  const DType precision = call.dtype("precision", call[1].dtype());
  if (!is_integer(dtype)) refuse<DTypeError>("it would give {}, and not integers", dtype);
  const Tensor steps = widened(call[0]) / spread_parameter(call, 1);
  return quantised(is_float(precision) ? widened(astype(steps, precision)) : steps, spread_parameter(call, 2), dtype);
}

Outputs run_dequantize(const Call& call) {
  const Tensor real = (widened(call[0]) - spread_parameter(call, 2)) * spread_parameter(call, 1);
  return astype(real, call.dtype("output_dtype", call[1].dtype()));
}

Outputs run_dynamic_quantize(const Call& call) {
  const Tensor low = minimum(extreme(call, false, {}, false), 0), high = maximum(extreme(call, true, {}, false), 0);
  const Tensor scale = where(high == low, 1, (high - low) / 255), zero_point = quantised(-low / scale, 0, u8);
  return Tensors{quantised(call[0] / scale, widened(zero_point), u8), scale, zero_point};
}

// A vector of zero points has one for each row on the left, and one for each column on the right.
Outputs run_matmul_integer(const Call& call) {
  return matmul(less_zero_point(call, 0, call[0].rank() > 1 ? 1 : 0), less_zero_point(call, 1, 0));
}

constexpr Operator quantised_table[] = {
    {"DequantizeLinear", 10, {2, 3}, "axis block_size output_dtype", Role::any_type, run_dequantize},
    {"DynamicQuantizeLinear", 11, {1}, "", Role::any_type, run_dynamic_quantize},
    {"MatMulInteger", 10, {2, 4}, "", Role::any_type, run_matmul_integer},
    {"QuantizeLinear", 10, {2, 3}, "axis block_size output_dtype precision saturate", Role::any_type, run_quantize},
};

}  // namespace

std::span<const Operator> quantised_operators() { return quantised_table; }

Tensor less_zero_point(const Call& call, size_t input, int later_axes) {
  if (call[input].dtype() != i8 && call[input].dtype() != u8)
    refuse<DTypeError>("input {} is {}, and must be of bytes", input, call[input].spec());
  Tensor x = widened(call[input]);
  if (!call.has(input + 2)) return x;
  require_one_dtype({call[input], call[input + 2]});
  const Tensor zero = widened(call[input + 2]);
  return precompute(zero.is_traced() ? zero : x,
                    [&] { return x - (zero.rank() == 1 ? expand_dims(zero, axes_from(1, 1 + later_axes)) : zero); });
}

}  // namespace gyre::onnx
