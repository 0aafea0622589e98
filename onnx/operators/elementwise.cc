// Arithmetic, logic, casts and activations.
#include <cfloat>
#include <cmath>
#include <functional>
#include <numbers>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

template <Tensor (*function)(const Operand&)>
Outputs unary(const Call& call) {
  return astype(function(call[0]), call[0].dtype());
}

template <auto function>
Outputs binary(const Call& call) {
  require_one_dtype(call.tensors(0, call.size()));
  Tensor result = call[0];
  for (size_t i = 1; i < call.size(); ++i) result = function(result, call[i]);
  return result;
}

Outputs run_mod(const Call& call) { return call.flag("fmod") ? binary<fmod>(call) : binary<std::modulus{}>(call); }

// The exponent may have another dtype, and is not rounded to the base's.
Outputs run_pow(const Call& call) {
  const Tensor &base = call[0], &exponent = call[1];
  if (!exponent.is_traced() && exponent.size() == 1 && exponent.rank() <= base.rank()) {
    if (all(exponent == 2)) return square(base);
    if (all(exponent == 3)) return square(base) * base;
  }
  if (base.dtype() == exponent.dtype()) return pow(base, exponent);
  if (!is_float(base.dtype()) && !is_float(exponent.dtype())) {
    const DType whole = is_unsigned(exponent.dtype()) ? u64 : i64;
    return astype(pow(astype(base, whole), astype(exponent, whole)), base.dtype());
  }
  const Tensor wide = astype(base, f64);
  if (is_float(exponent.dtype())) return astype(pow(wide, exponent), base.dtype());
  // Past 2^53 every f64 is even.
  const Tensor magnitude = pow(abs(wide), exponent), has_sign = (wide < 0) | (1 / wide < 0);
  return astype(where(has_sign & ((exponent & 1) == 1), -magnitude, magnitude), base.dtype());
}

Outputs run_mean(const Call& call) {
  return divide(binary<std::plus{}>(call).values[0].tensor, astype(call.size(), call[0].dtype()));
}

double largest_finite(DType dtype) {
  return dtype == f16 ? 65504 : dtype == bf16 ? 0x1.FEp127 : dtype == f32 ? FLT_MAX : DBL_MAX;
}

Outputs run_clip(const Call& call) {
  const auto bound = [&](std::string_view attribute, size_t input, double sign) {
    if (call.has(input)) return call.scalar(input);
    return astype(call.has(attribute) ? call.get<float>(attribute) : sign * largest_finite(call.declared_dtype),
                  call[0].dtype());
  };
  return clip(call[0], bound("min", 1, -1), bound("max", 2, 1));
}

Outputs run_is_inf(const Call& call) {
  const Tensor& x = call[0];
  return isinf(x) & where(x < 0, call.flag("detect_negative", true), call.flag("detect_positive", true));
}

Outputs run_gelu(const Call& call) {
  using namespace std::numbers;
  const Tensor& x = call[0];
  if (call.choice("approximate", {"none", "tanh"}) == "none") return 0.5 * x * (1 + erf(x * (1 / sqrt2)));
  return 0.5 * x * (1 + tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x)));
}

Outputs run_celu(const Call& call) {
  const auto alpha = call.get<float>("alpha", 1);
  return where(call[0] < 0, alpha * expm1(call[0] / alpha), call[0]);
}

Outputs run_where(const Call& call) {
  require_one_dtype(call.tensors(1, 3));
  return where(call[0], call[1], call[2]);
}

// 'saturate' and 'round_mode' matter only to 8-bit floats, which are refused.
Outputs run_cast(const Call& call) {
  if (call.get<int64_t>("to") == 0) refuse("it casts to no type");
  return astype(call[0], call.dtype("to", f32));
}

Outputs run_bit_shift(const Call& call) {
  require_one_dtype(call.tensors(0, 2));
  if (!call.has("direction")) refuse("it has no direction");
  return call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? call[0] << call[1] : call[0] >> call[1];
}

using enum Role;
using C = const Call&;

// clang-format off
constexpr Operator elementwise_table[] = {
    {"Abs", 6, {1}, "", computes, unary<abs>},
    {"Acos", 7, {1}, "", computes, unary<acos>},
    {"Acosh", 9, {1}, "", computes, unary<acosh>},
    {"Add", 7, {2}, "", computes, binary<std::plus{}>},
    {"And", 7, {2}, "", computes, binary<logical_and>},
    {"Asin", 7, {1}, "", computes, unary<asin>},
    {"Asinh", 9, {1}, "", computes, unary<asinh>},
    {"Atan", 7, {1}, "", computes, unary<atan>},
    {"Atanh", 9, {1}, "", computes, unary<atanh>},
    {"BitShift", 11, {2}, "direction", computes, run_bit_shift},
    {"BitwiseAnd", 18, {2}, "", computes, binary<std::bit_and{}>},
    {"BitwiseNot", 18, {1}, "", computes, unary<operator~>},
    {"BitwiseOr", 18, {2}, "", computes, binary<std::bit_or{}>},
    {"BitwiseXor", 18, {2}, "", computes, binary<std::bit_xor{}>},
    {"Cast", 6, {1}, "to saturate round_mode", moves, run_cast},
    {"CastLike", 15, {2}, "saturate round_mode", any_type, [](C call) -> Outputs { return astype(call[0], call[1].dtype()); }},
    {"Ceil", 6, {1}, "", computes, unary<ceil>},
    {"Celu", 12, {1}, "alpha", computes, run_celu},
    {"Clip", 6, {1, 3}, "min max", computes, run_clip},
    {"Cos", 7, {1}, "", computes, unary<cos>},
    {"Cosh", 9, {1}, "", computes, unary<cosh>},
    {"Div", 7, {2}, "", computes, binary<divide>},
    {"Elu", 6, {1}, "alpha", computes, [](C call) -> Outputs { return elu(call[0], call.get<float>("alpha", 1)); }},
    {"Equal", 7, {2}, "", computes, binary<std::equal_to{}>},
    {"Erf", 9, {1}, "", computes, unary<erf>},
    {"Exp", 6, {1}, "", computes, unary<exp>},
    {"Floor", 6, {1}, "", computes, unary<floor>},
    {"Gelu", 20, {1}, "approximate", computes, run_gelu},
    {"Greater", 7, {2}, "", computes, binary<std::greater{}>},
    {"GreaterOrEqual", 12, {2}, "", computes, binary<std::greater_equal{}>},
    {"HardSigmoid", 6, {1}, "alpha beta", computes, [](C call) -> Outputs {
       return hard_sigmoid(call[0], call.get<float>("alpha", 0.2F), call.get<float>("beta", 0.5F));
     }},
    {"HardSwish", 14, {1}, "", computes, [](C call) -> Outputs { return call[0] * hard_sigmoid(call[0], 1.0F / 6, 0.5F); }},
    {"IsInf", 10, {1}, "detect_negative detect_positive", computes, run_is_inf},
    {"IsNaN", 9, {1}, "", computes, [](C call) -> Outputs { return isnan(call[0]); }},
    {"LeakyRelu", 6, {1}, "alpha", computes, [](C call) -> Outputs {
       return leaky_relu(call[0], call.get<float>("alpha", 0.01F));
     }},
    {"Less", 7, {2}, "", computes, binary<std::less{}>},
    {"LessOrEqual", 12, {2}, "", computes, binary<std::less_equal{}>},
    {"Log", 6, {1}, "", computes, unary<log>},
    {"Max", 6, {1, any_number}, "", computes, binary<maximum>},
    {"Mean", 6, {1, any_number}, "", computes, run_mean},
    {"Min", 6, {1, any_number}, "", computes, binary<minimum>},
    {"Mish", 18, {1}, "", computes, [](C call) -> Outputs { return call[0] * tanh(softplus(call[0])); }},
    {"Mod", 10, {2}, "fmod", computes, run_mod},
    {"Mul", 7, {2}, "", computes, binary<std::multiplies{}>},
    {"Neg", 6, {1}, "", computes, unary<operator- >},
    {"Not", 1, {1}, "", computes, unary<logical_not>},
    {"Or", 7, {2}, "", computes, binary<logical_or>},
    {"Pow", 7, {2}, "", computes, run_pow},
    {"PRelu", 7, {2}, "", computes, binary<leaky_relu>},
    {"Reciprocal", 6, {1}, "", computes, [](C call) -> Outputs { return 1 / call[0]; }},
    {"Relu", 6, {1}, "", computes, [](C call) -> Outputs { return maximum(call[0], 0); }},
    {"Round", 11, {1}, "", computes, unary<round>},
    {"Selu", 6, {1}, "alpha gamma", computes, [](C call) -> Outputs {
       return call.get<float>("gamma", 1.05070102F) * elu(call[0], call.get<float>("alpha", 1.67326319F));
     }},
    {"Sigmoid", 6, {1}, "", computes, unary<sigmoid>},
    {"Sign", 9, {1}, "", computes, unary<sign>},
    {"Sin", 7, {1}, "", computes, unary<sin>},
    {"Sinh", 9, {1}, "", computes, unary<sinh>},
    {"Softplus", 1, {1}, "", computes, [](C call) -> Outputs { return softplus(call[0]); }},
    {"Softsign", 1, {1}, "", computes, [](C call) -> Outputs { return softsign(call[0]); }},
    {"Sqrt", 6, {1}, "", computes, unary<sqrt>},
    {"Sub", 7, {2}, "", computes, binary<std::minus{}>},
    {"Sum", 6, {1, any_number}, "", computes, binary<std::plus{}>},
    {"Swish", 24, {1}, "alpha", computes, [](C call) -> Outputs { return call[0] * sigmoid(call.get<float>("alpha", 1) * call[0]); }},
    {"Tan", 7, {1}, "", computes, unary<tan>},
    {"Tanh", 6, {1}, "", computes, unary<tanh>},
    {"ThresholdedRelu", 10, {1}, "alpha", computes, [](C call) -> Outputs { return where(call[0] > call.get<float>("alpha", 1), call[0], 0); }},
    {"Where", 9, {3}, "", any_type, run_where},
    {"Xor", 7, {2}, "", computes, binary<logical_xor>},
};
// clang-format on

}  // namespace

std::span<const Operator> elementwise_operators() { return elementwise_table; }

Tensor divide(const Tensor& a, const Tensor& b) {
  return is_float(a.dtype()) ? a / b : floor_divide(a - fmod(a, b), b);
}

Tensor leaky_relu(const Tensor& x, const Operand& slope) { return where(x < 0, x * slope, x); }

Tensor elu(const Tensor& x, float alpha) { return where(x < 0, alpha * expm1(x), x); }

Tensor hard_sigmoid(const Tensor& x, float alpha, float beta) { return clip(alpha * x + beta, 0, 1); }

// maximum and abs would leave no second derivative at 0.
Tensor softplus(const Tensor& x) { return where(x < 0, 0, x) + log1p(exp(where(x < 0, x, -x))); }

Tensor softsign(const Tensor& x) { return x / (1 + abs(x)); }

}  // namespace gyre::onnx
