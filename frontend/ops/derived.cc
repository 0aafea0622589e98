// Elementwise functions that are formulas over the primitive ones.
#include <gyre/derivatives.h>
#include <gyre/elementwise.h>

#include <numbers>

#include "frontend/ops/support.h"

namespace gyre {
namespace {

Tensor as_real(const Operand& x, std::string_view name) {
  return to_tensor(x, OpCall{name, x.where()}.real(x.dtype()));
}

std::pair<Tensor, Tensor> as_reals(const Operand& a, const Operand& b, const OpCall& call) {
  const DType dtype = call.real(call.promote(a, b));
  return {to_tensor(a, dtype), to_tensor(b, dtype)};
}

// Below the first, an odd function with a slope of 1 is its argument. Past the second, 1 is nothing beside a square.
constexpr double tiny_argument = 0x1p-27, huge_argument = 0x1p28;

// sqrt(1 - x * x), without cancellation near 1.
Tensor other_leg(const Tensor& x) { return sqrt((1 - x) * (1 + x)); }

// abs, minimum and maximum would leave a kink in a smooth formula. These take one side, derivatives included.
Tensor magnitude(const Tensor& x) { return where(x < 0, -x, x); }
std::pair<Tensor, Tensor> in_order(const Tensor& x, const Tensor& y, const OpCall& call) {
  const Tensor ascends = call(x) < y;
  return {where(ascends, x, y), where(ascends, y, x)};
}

// Powers of the base give whole numbers, as programs that take the floor expect. A subnormal power of ten is too far
// from the true one to count.
Tensor logarithm_to(int base, double scale, const Tensor& x) {
  const Tensor estimate = log(x) * scale, whole = round(estimate);
  const Tensor is_power = (pow(base, whole) == x) & (whole >= (base == 2 ? INT32_MIN : -37)) & isfinite(whole);
  return estimate + stop_gradient(where(is_power, whole - estimate, 0));
}

}  // namespace

Tensor tan(const Operand& x) {
  const Tensor angle = as_real(x, "tan");
  return sin(angle) / cos(angle);
}

Tensor asin(const Operand& x) {
  const Tensor sine = as_real(x, "asin");
  return atan2(sine, other_leg(sine));
}

Tensor acos(const Operand& x) {
  const Tensor cosine = as_real(x, "acos");
  return atan2(other_leg(cosine), cosine);
}

Tensor atan(const Operand& x) { return atan2(as_real(x, "atan"), 1); }

// By the half angle, so that nothing overflows before the result does.
Tensor sinh(const Operand& x) {
  const Tensor value = as_real(x, "sinh"), excess = expm1(abs(value) * 0.5), root = excess + 1;
  const Tensor size = (excess * 0.5) * (1 + 1 / root) * (root + 1 / root);
  return where(abs(value) < tiny_argument, value, where(value < 0, -size, size));
}

Tensor cosh(const Operand& x) {
  const Tensor root = exp(magnitude(as_real(x, "cosh")) * 0.5);
  return (root * 0.5) * root + 0.5 / (root * root);
}

Tensor asinh(const Operand& x) {
  const Tensor value = as_real(x, "asinh"), a = magnitude(value);
  const Tensor moderate = log1p(a + square(a) / (1 + sqrt(1 + square(a))));
  const Tensor size = where(a > huge_argument, log(a) + std::numbers::ln2, moderate);
  return where(a < tiny_argument, value, where(value < 0, -size, size));
}

Tensor acosh(const Operand& x) {
  const Tensor value = as_real(x, "acosh"), excess = value - 1;
  return where(value > huge_argument, log(value) + std::numbers::ln2, log1p(excess + sqrt(excess) * sqrt(value + 1)));
}

Tensor atanh(const Operand& x) {
  const Tensor value = as_real(x, "atanh");
  return 0.5 * (log1p(value) - log1p(-value));
}

Tensor log2(const Operand& x) { return logarithm_to(2, std::numbers::log2e, as_real(x, "log2")); }
Tensor log10(const Operand& x) { return logarithm_to(10, std::numbers::log10e, as_real(x, "log10")); }

Tensor fmod(const Operand& a, const Operand& b) {
  const OpCall call{"fmod", a.where()};
  const DType dtype = numeric(call.promote(a, b));
  const Tensor x = to_tensor(a, dtype), y = to_tensor(b, dtype);
  if (!is_float(dtype)) {
    const Tensor floored = call(x) % y;
    return where((floored != 0) & ((x < 0) != (y < 0)), floored - y, floored);
  }
  const Tensor size = call(abs(x)) % abs(y);
  return where(size == x, x, where(x < 0, -size, size));  // a zero keeps its sign
}

Tensor hypot(const Operand& a, const Operand& b) {
  const OpCall call{"hypot", a.where()};
  const auto [first, second] = as_reals(a, b, call);
  const Tensor x = magnitude(first), y = magnitude(second);
  const auto [smaller, larger] = in_order(x, y, call);
  const Tensor finite = where(x + y == 0, 0, larger * sqrt(1 + square(smaller / larger)));
  return where(isinf(x), x, where(isinf(y), y, finite));
}

Tensor logaddexp(const Operand& a, const Operand& b) {
  const OpCall call{"logaddexp", a.where()};
  const auto [x, y] = as_reals(a, b, call);
  const auto [smaller, larger] = in_order(x, y, call);
  return larger + log1p(exp(where((x == y) & isinf(x), 0, smaller - larger)));  // equal infinities have no difference
}

Tensor isclose(const Operand& a, const Operand& b, double relative, double absolute) {
  const OpCall call{"isclose", a.where()};
  const auto [x, y] = as_reals(a, b, call);
  const Tensor equal = call(x) == y;
  return equal | (isfinite(y) & (abs(x - y) <= absolute + relative * abs(y)));
}

}  // namespace gyre
