// Arithmetic, comparisons and logic, element by element.
//
// Operands broadcast as in NumPy. A C++ number takes the tensor's dtype where it can; an integer with a float gives
// that float; otherwise the result has the wider dtype.
#pragma once

#include <gyre/export.h>
#include <gyre/tensor.h>

#include <utility>

namespace gyre {

/// Converts the elements. Floats saturate on the way to an integer, with NaN giving 0; integers wrap.
GYRE_API Tensor astype(const Operand& x, DType dtype);

/// The sum. Integers wrap, and booleans count as i32, here and below.
GYRE_API Tensor operator+(const Operand& a, const Operand& b);
/// The difference.
GYRE_API Tensor operator-(const Operand& a, const Operand& b);
/// The product.
GYRE_API Tensor operator*(const Operand& a, const Operand& b);
/// True division. Two integers give f64.
GYRE_API Tensor operator/(const Operand& a, const Operand& b);
/// The remainder of `floor_divide`, which has the sign of `b`.
GYRE_API Tensor operator%(const Operand& a, const Operand& b);
/// The quotient rounded down. An integer zero raises ZeroDivisionError.
GYRE_API Tensor floor_divide(const Operand& a, const Operand& b);
/// C's remainder, which has the sign of `a`.
GYRE_API Tensor fmod(const Operand& a, const Operand& b);
/// `a` to the power `b`. Of integers, a negative power is truncated towards zero.
GYRE_API Tensor pow(const Operand& a, const Operand& b);
/// The smaller, or NaN if either is.
GYRE_API Tensor minimum(const Operand& a, const Operand& b);
/// The larger, or NaN if either is.
GYRE_API Tensor maximum(const Operand& a, const Operand& b);
/// The angle of the point (b, a).
GYRE_API Tensor atan2(const Operand& a, const Operand& b);

/// The negation.
GYRE_API Tensor operator-(const Operand& x);
/// The magnitude.
GYRE_API Tensor abs(const Operand& x);
/// -1, 0 or 1, or NaN for NaN.
GYRE_API Tensor sign(const Operand& x);
/// `x * x`.
GYRE_API Tensor square(const Operand& x);
/// Rounds down. Like the next three, it keeps the dtype.
GYRE_API Tensor floor(const Operand& x);
/// Rounds up.
GYRE_API Tensor ceil(const Operand& x);
/// Rounds to the nearest, and ties to even.
GYRE_API Tensor round(const Operand& x);
/// Rounds towards zero.
GYRE_API Tensor trunc(const Operand& x);

/// The square root. Like the functions below, it gives f64 for an integer.
GYRE_API Tensor sqrt(const Operand& x);
/// e to the power `x`.
GYRE_API Tensor exp(const Operand& x);
/// `exp(x) - 1`, accurate near zero.
GYRE_API Tensor expm1(const Operand& x);
/// The natural logarithm.
GYRE_API Tensor log(const Operand& x);
/// `log(1 + x)`, accurate near zero.
GYRE_API Tensor log1p(const Operand& x);
/// The sine.
GYRE_API Tensor sin(const Operand& x);
/// The cosine.
GYRE_API Tensor cos(const Operand& x);
/// The hyperbolic tangent.
GYRE_API Tensor tanh(const Operand& x);
/// `1 / (1 + exp(-x))`.
GYRE_API Tensor sigmoid(const Operand& x);
/// The error function.
GYRE_API Tensor erf(const Operand& x);

/// The tangent. This group is composed of the functions above, and is within 8 ULP.
GYRE_API Tensor tan(const Operand& x);
/// The inverse sine.
GYRE_API Tensor asin(const Operand& x);
/// The inverse cosine.
GYRE_API Tensor acos(const Operand& x);
/// The inverse tangent.
GYRE_API Tensor atan(const Operand& x);
/// The hyperbolic sine.
GYRE_API Tensor sinh(const Operand& x);
/// The hyperbolic cosine.
GYRE_API Tensor cosh(const Operand& x);
/// The inverse hyperbolic sine.
GYRE_API Tensor asinh(const Operand& x);
/// The inverse hyperbolic cosine.
GYRE_API Tensor acosh(const Operand& x);
/// The inverse hyperbolic tangent.
GYRE_API Tensor atanh(const Operand& x);
/// The logarithm to base 2.
GYRE_API Tensor log2(const Operand& x);
/// The logarithm to base 10.
GYRE_API Tensor log10(const Operand& x);
/// `sqrt(a * a + b * b)`, without overflow.
GYRE_API Tensor hypot(const Operand& a, const Operand& b);

/// `log(exp(a) + exp(b))`, without overflow.
GYRE_API Tensor logaddexp(const Operand& a, const Operand& b);

/// Compares elements, and gives booleans.
GYRE_API Tensor operator==(const Operand& a, const Operand& b);
/// True also where either is NaN.
GYRE_API Tensor operator!=(const Operand& a, const Operand& b);
/// Less than.
GYRE_API Tensor operator<(const Operand& a, const Operand& b);
/// At most.
GYRE_API Tensor operator<=(const Operand& a, const Operand& b);
/// Greater than.
GYRE_API Tensor operator>(const Operand& a, const Operand& b);
/// At least.
GYRE_API Tensor operator>=(const Operand& a, const Operand& b);

/// Whether each element is NaN.
GYRE_API Tensor isnan(const Operand& x);
/// Whether each element is an infinity.
GYRE_API Tensor isinf(const Operand& x);
/// Whether each element is neither NaN nor an infinity.
GYRE_API Tensor isfinite(const Operand& x);
/// Whether `a` equals `b`, or is within `absolute + relative * abs(b)` of a finite `b`.
GYRE_API Tensor isclose(const Operand& a, const Operand& b, double relative = 1e-5, double absolute = 1e-8);

/// Bitwise and, of integers or booleans. Use it for conditions: `&&` needs their values on the host.
GYRE_API Tensor operator&(const Operand& a, const Operand& b);
/// Bitwise or.
GYRE_API Tensor operator|(const Operand& a, const Operand& b);
/// Bitwise exclusive or.
GYRE_API Tensor operator^(const Operand& a, const Operand& b);
/// Shifts left. A count outside [0, bits) gives 0.
GYRE_API Tensor operator<<(const Operand& a, const Operand& b);
/// Shifts right, keeping the sign. A count outside [0, bits) gives 0 or -1.
GYRE_API Tensor operator>>(const Operand& a, const Operand& b);
/// Whether both are non-zero.
GYRE_API Tensor logical_and(const Operand& a, const Operand& b);
/// Whether either is non-zero.
GYRE_API Tensor logical_or(const Operand& a, const Operand& b);
/// Whether exactly one is non-zero.
GYRE_API Tensor logical_xor(const Operand& a, const Operand& b);

/// Bitwise not, of integers or booleans.
GYRE_API Tensor operator~(const Operand& x);
/// Whether each element is zero.
GYRE_API Tensor operator!(const Tensor& x);
/// The same as `!x`.
GYRE_API Tensor logical_not(const Operand& x);

/// `if_true` where the boolean `condition` holds, else `if_false`. Both are computed; `cond` computes one.
GYRE_API Tensor where(const Operand& condition, const Operand& if_true, const Operand& if_false);
/// `minimum(maximum(x, low), high)`.
GYRE_API Tensor clip(const Operand& x, const Operand& low, const Operand& high);

/// `x = x + y`.
inline Tensor& operator+=(Tensor& x, const Operand& y) { return x = Operand(x, y.where()) + y; }
/// `x = x - y`.
inline Tensor& operator-=(Tensor& x, const Operand& y) { return x = Operand(x, y.where()) - y; }
/// `x = x * y`.
inline Tensor& operator*=(Tensor& x, const Operand& y) { return x = Operand(x, y.where()) * y; }
/// `x = x / y`.
inline Tensor& operator/=(Tensor& x, const Operand& y) { return x = Operand(x, y.where()) / y; }
/// `x = x % y`.
inline Tensor& operator%=(Tensor& x, const Operand& y) { return x = Operand(x, y.where()) % y; }
/// `x = x & y`.
inline Tensor& operator&=(Tensor& x, const Operand& y) { return x = Operand(x, y.where()) & y; }
/// `x = x | y`.
inline Tensor& operator|=(Tensor& x, const Operand& y) { return x = Operand(x, y.where()) | y; }
/// `x = x ^ y`.
inline Tensor& operator^=(Tensor& x, const Operand& y) { return x = Operand(x, y.where()) ^ y; }
/// `x = x << y`.
inline Tensor& operator<<=(Tensor& x, const Operand& y) { return x = Operand(x, y.where()) << y; }
/// `x = x >> y`.
inline Tensor& operator>>=(Tensor& x, const Operand& y) { return x = Operand(x, y.where()) >> y; }

/// `x += 1`.
inline Tensor& operator++(Tensor& x) { return x += 1; }
/// `x -= 1`.
inline Tensor& operator--(Tensor& x) { return x -= 1; }
/// `x += 1`, giving the value before.
inline Tensor operator++(Tensor& x, int) { return std::exchange(x, x + 1); }
/// `x -= 1`, giving the value before.
inline Tensor operator--(Tensor& x, int) { return std::exchange(x, x - 1); }

}  // namespace gyre
