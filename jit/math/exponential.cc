// exp and its relatives. Each writes x = n ln(2) + r, approximates a function of the small r, and builds 2^n from bits
// while the polynomial is in flight. They differ in how they keep 2^n in range, and none of them branches.
#include <cmath>
#include <numbers>

#include "jit/math/coefficients.h"
#include "jit/math/functions.h"

namespace gyre::compiler::math {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

struct Reduced {
  Batch r;
  Batch n;
  Batch biased;  // an integer whose low bits are n + bias
};

Reduced reduce_by_ln2(const Batch& x, int bias) {
  const double offset = rounder(x) + bias;
  const Batch rounded = fma(x, log2e, offset);
  const Batch n = rounded - offset;
  const double ln2_rest = by_width(x, ln2 - static_cast<float>(ln2), 0x1.abc9e3b39803fp-56);
  return {fma(n, -ln2_rest, fma(n, -ln2, x)), n, as_integer(rounded)};
}

// The power of two whose exponent field is the low bits of `field`.
Batch power_of_two(const Batch& field) { return as_float(field << mantissa_bits(field)); }

// 2^n as a product of two normal numbers, so that the last multiplication overflows or underflows as it should.
struct SplitPower {
  Batch first, second;
};

// Takes n with twice the exponent's bias. Halving that leaves its odd bit atop the mantissa, a factor of 1 or 1.5.
SplitPower split_power_of_two(const Batch& biased) {
  const Batch halved = as_float(biased << (mantissa_bits(biased) - 1));
  const Batch first = halved & double{INFINITY};
  return {first, fma(halved, 2, -first)};
}

// Past these, exp rounds to zero or overflows.
double exp_floor(const Batch& x) { return by_width(x, -105, -746); }
double exp_ceiling(const Batch& x) { return by_width(x, 89, 710); }

// Brings x down to the ceiling. Below the floor it becomes the number for which n + bias is 0, so that the power of two
// is an exact zero: a result that underflows to zero, as under a mask, takes Intel processors some 150 cycles.
Batch in_range(const Batch& x, double ceiling, int bias) {
  return select(x < exp_floor(x), -bias * ln2, at_most(x, ceiling));
}

Batch expm1_near_zero(const Batch& r) { return fma(evaluate(expm1_polynomial, r), r * r, r); }

}  // namespace

Batch exp(const Batch& x) {
  const int bias = 2 * exponent_bias(x);
  const auto [r, n, biased] = reduce_by_ln2(in_range(x, exp_ceiling(x), bias), bias);
  kir::Builder& builder = x.builder();
  if (builder.target().can.scale_floats) {
    // The same bits as below. An infinite power gives zero without underflowing.
    const Batch power = select(x < exp_floor(x), -double{INFINITY}, n),
                near_one = fma(evaluate(exp_polynomial, r), r, 1);
    return x.each([&](size_t i) { return builder.pure(kir::Op::scale, x.type(i), near_one[i], power[i]); });
  }
  const auto [first, second] = split_power_of_two(biased);
  return fma(evaluate(exp_polynomial, r), r * first, first) * second;
}

Batch exp_of_sum(const Batch& high, const Batch& low) {
  const int bias = 2 * exponent_bias(high);
  const Batch clamped = in_range(high, exp_ceiling(high), bias);
  const auto [r, n, biased] = reduce_by_ln2(clamped, bias);
  const auto [first, second] = split_power_of_two(biased);
  return fma(expm1_near_zero(r + select(clamped == high, low, 0)), first, first) * second;
}

// 2^n expm1(r) + (2^n - 1), computed at half its size because 2^n alone may overflow.
Batch expm1(const Batch& x) {
  const auto [r, n, biased] = reduce_by_ln2(clamp(x, -40, exp_ceiling(x)), exponent_bias(x) - 1);
  const Batch half_power = power_of_two(biased);
  const Batch half = fma(expm1_near_zero(r), half_power, half_power - 0.5);
  return select(abs(x) < 0x1p-60, x, half + half);
}

// With x = n ln(2) / 2 + r and w = (r coth(r) - r) / 2, exp(2x) is 2^n (1 + r / w). So one division gives tanh, nothing
// cancels near zero, and w takes a short polynomial. The error of ln(2) grows with n, but tanh flattens faster.
Batch tanh(const Batch& x) {
  const Batch clamped = clamp(x, -20, 20);
  const double offset = rounder(x) + exponent_bias(x);
  const Batch rounded = fma(clamped, 2 * log2e, offset);
  const Batch r = fma(rounded - offset, -ln2 / 2, clamped);
  const Batch power = power_of_two(as_integer(rounded));
  const Batch square = normal_square(r);
  const Batch w = fma(evaluate(coefficients(coth_polynomial, x, 0.5), square), square, fma(r, -0.5, 0.5));
  const Batch shared = r * power;
  return fma(-(1 - power), w, shared) / fma(1 + power, w, shared);  // power - 1 would lose the sign of a zero
}

// 2^n / (2^n + exp(-r)), with both sides scaled up so that 2^n stays normal and the division alone underflows.
Batch sigmoid(const Batch& x) {
  constexpr int headroom = 60;
  constexpr double scale = 0x1p60;
  const int bias = exponent_bias(x) + headroom;
  const auto [r, n, biased] = reduce_by_ln2(in_range(x, 40, bias), bias);
  const Batch power = power_of_two(biased);
  Coefficients of_minus_r = coefficients(exp_polynomial, r, scale);
  for (size_t k = 0; k < of_minus_r.size(); k += 2) of_minus_r[k] = -of_minus_r[k];
  return power / fma(evaluate(of_minus_r, r), r, power + scale);
}

Batch erf(const Batch& x) {
  const Batch size = abs(x);
  const Batch small = fma(evaluate(erf_polynomial, size * size), size, size);
  const auto [r, n, biased] =
      reduce_by_ln2(evaluate(erfc_polynomial, at_most(size, by_width(x, 4, 6)) - 1), exponent_bias(x));
  const Batch large = fma(fma(evaluate(exp_polynomial, r), r, 1), -power_of_two(biased), 1);
  return select(size < 1, small, large) | sign_bit(x);
}

}  // namespace gyre::compiler::math
