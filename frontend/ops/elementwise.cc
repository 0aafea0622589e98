#include <gyre/derivatives.h>
#include <gyre/elementwise.h>

#include <limits>

#include "frontend/ops/support.h"

namespace gyre {
namespace {

// An operand in a given dtype. A tensor that has it already is not even copied.
class InDType {
 public:
  InDType(const Operand& operand, DType dtype) : tensor_(operand.tensor()) {
    if (tensor_ == nullptr || tensor_->dtype() != dtype) tensor_ = &converted_.emplace(to_tensor(operand, dtype));
  }
  InDType(const InDType&) = delete;
  InDType& operator=(const InDType&) = delete;

  const Tensor& operator*() const { return *tensor_; }

 private:
  std::optional<Tensor> converted_;
  const Tensor* tensor_;
};

DType unchanged(DType dtype) { return dtype; }

Tensor unary(Op op, const Operand& x, DType (*working_dtype)(DType)) {
  return apply(op, {*InDType(x, working_dtype(x.dtype()))}, {}, x.where());
}

Tensor binary(Op op, const Operand& a, const Operand& b, DType (*working_dtype)(DType)) {
  const DType dtype = working_dtype(OpCall{rt::info(op).name, a.where()}.promote(a, b));
  return apply(op, {*InDType(a, dtype), *InDType(b, dtype)}, {}, a.where());
}

Tensor logical(Op op, const Operand& a, const Operand& b) {
  return apply(op, {*InDType(a, boolean), *InDType(b, boolean)}, {}, a.where());
}

Tensor rounded(Op op, const Operand& x) { return is_float(x.dtype()) ? unary(op, x, unchanged) : to_tensor(x); }

}  // namespace

Tensor astype(const Operand& x, DType dtype) {
  return x.tensor() != nullptr ? to_tensor(x, dtype) : frontend::from_number(x.number(), dtype);
}

Tensor operator+(const Operand& a, const Operand& b) { return binary(Op::add, a, b, numeric); }
Tensor operator-(const Operand& a, const Operand& b) { return binary(Op::sub, a, b, numeric); }
Tensor operator*(const Operand& a, const Operand& b) { return binary(Op::mul, a, b, numeric); }
Tensor operator/(const Operand& a, const Operand& b) { return binary(Op::div, a, b, fractional); }
Tensor operator%(const Operand& a, const Operand& b) { return binary(Op::mod, a, b, numeric); }
Tensor floor_divide(const Operand& a, const Operand& b) { return binary(Op::floor_div, a, b, numeric); }
Tensor minimum(const Operand& a, const Operand& b) { return binary(Op::min, a, b, unchanged); }
Tensor maximum(const Operand& a, const Operand& b) { return binary(Op::max, a, b, unchanged); }
Tensor atan2(const Operand& a, const Operand& b) { return binary(Op::atan2, a, b, fractional); }

Tensor pow(const Operand& a, const Operand& b) {
  if (b.tensor() != nullptr || b.number().real != 2) return binary(Op::pow, a, b, numeric);
  const OpCall call{"pow", a.where()};
  return square(call(to_tensor(a, call.promote(a, b))));
}

Tensor sign(const Operand& x) {
  const OpCall call{"sign", x.where()};
  const Tensor value = to_tensor(x, numeric(x.dtype()));
  if (is_unsigned(value.dtype())) return minimum(call(value), 1);
  return where(call(call(value) > 0), 1, where(call(call(value) < 0), -1, stop_gradient(value)));
}

Tensor operator-(const Operand& x) { return unary(Op::neg, x, numeric); }
Tensor abs(const Operand& x) { return unary(Op::abs, x, numeric); }
Tensor square(const Operand& x) { return x * x; }
Tensor floor(const Operand& x) { return rounded(Op::floor, x); }
Tensor ceil(const Operand& x) { return rounded(Op::ceil, x); }
Tensor round(const Operand& x) { return rounded(Op::round, x); }
Tensor trunc(const Operand& x) { return rounded(Op::trunc, x); }

Tensor sqrt(const Operand& x) { return unary(Op::sqrt, x, fractional); }
Tensor exp(const Operand& x) { return unary(Op::exp, x, fractional); }
Tensor expm1(const Operand& x) { return unary(Op::expm1, x, fractional); }
Tensor log(const Operand& x) { return unary(Op::log, x, fractional); }
Tensor log1p(const Operand& x) { return unary(Op::log1p, x, fractional); }
Tensor sin(const Operand& x) { return unary(Op::sin, x, fractional); }
Tensor cos(const Operand& x) { return unary(Op::cos, x, fractional); }
Tensor tanh(const Operand& x) { return unary(Op::tanh, x, fractional); }
Tensor sigmoid(const Operand& x) { return unary(Op::sigmoid, x, fractional); }
Tensor erf(const Operand& x) { return unary(Op::erf, x, fractional); }

Tensor operator==(const Operand& a, const Operand& b) { return binary(Op::equal, a, b, unchanged); }
Tensor operator!=(const Operand& a, const Operand& b) { return binary(Op::not_equal, a, b, unchanged); }
Tensor operator<(const Operand& a, const Operand& b) { return binary(Op::less, a, b, numeric); }
Tensor operator<=(const Operand& a, const Operand& b) { return binary(Op::less_equal, a, b, numeric); }
Tensor operator>(const Operand& a, const Operand& b) { return b < a; }
Tensor operator>=(const Operand& a, const Operand& b) { return b <= a; }

Tensor isnan(const Operand& x) { return binary(Op::not_equal, x, x, unchanged); }
Tensor isinf(const Operand& x) { return Operand(abs(x), x.where()) == std::numeric_limits<float>::infinity(); }
Tensor isfinite(const Operand& x) { return Operand(abs(x), x.where()) < std::numeric_limits<float>::infinity(); }

Tensor operator&(const Operand& a, const Operand& b) { return binary(Op::bit_and, a, b, unchanged); }
Tensor operator|(const Operand& a, const Operand& b) { return binary(Op::bit_or, a, b, unchanged); }
Tensor operator^(const Operand& a, const Operand& b) { return binary(Op::bit_xor, a, b, unchanged); }
Tensor operator<<(const Operand& a, const Operand& b) { return binary(Op::shift_left, a, b, numeric); }
Tensor operator>>(const Operand& a, const Operand& b) { return binary(Op::shift_right, a, b, numeric); }
Tensor logical_and(const Operand& a, const Operand& b) { return logical(Op::bit_and, a, b); }
Tensor logical_or(const Operand& a, const Operand& b) { return logical(Op::bit_or, a, b); }
Tensor logical_xor(const Operand& a, const Operand& b) { return logical(Op::bit_xor, a, b); }
Tensor operator~(const Operand& x) { return unary(Op::bit_not, x, unchanged); }
Tensor operator!(const Tensor& x) { return logical_not({x, {}}); }
Tensor logical_not(const Operand& x) { return apply(Op::bit_not, {*InDType(x, boolean)}, {}, x.where()); }

Tensor where(const Operand& condition, const Operand& if_true, const Operand& if_false) {
  const OpCall call{"where", condition.where()};
  if (condition.dtype() != boolean)
    call.fail<DTypeError>("the condition is {}, not boolean; compare it, as in x != 0", condition.dtype());
  const DType dtype = call.promote(if_true, if_false);
  return apply(Op::select, {*InDType(condition, boolean), *InDType(if_true, dtype), *InDType(if_false, dtype)}, {},
               condition.where());
}

Tensor clip(const Operand& x, const Operand& low, const Operand& high) {
  return minimum({maximum(x, low), x.where()}, high);
}

}  // namespace gyre
