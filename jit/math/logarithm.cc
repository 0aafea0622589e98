// log, log1p and pow. Each writes x = 2^k (1 + f) with 1 + f in [sqrt(1/2), sqrt(2)), and then
// log(1 + f) = 2 atanh(s) for s = f / (2 + f), a series in the square of a small number.
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "jit/math/coefficients.h"
#include "jit/math/functions.h"

namespace gyre::compiler::math {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

int64_t bits_of(const Batch& model, double number) {
  return by_width<int64_t>(model, std::bit_cast<int32_t>(static_cast<float>(number)), std::bit_cast<int64_t>(number));
}

struct Decomposed {
  Batch k, f;
};

// For a positive normal x. The exponent becomes a float through its bits, as AVX2 does not convert from i64.
Decomposed decompose_normal(const Batch& x) {
  const int64_t least = bits_of(x, std::numbers::sqrt2 / 2);
  const Batch shifted = as_integer(x) + (bits_of(x, 1) - least);
  const Batch mantissa = (shifted & ((int64_t{1} << mantissa_bits(x)) - 1)) + least;
  const Batch exponent = as_float(shifted >> mantissa_bits(x)) | rounder(x);
  return {exponent - (rounder(x) + exponent_bias(x)), as_float(mantissa) - 1};
}

Decomposed decompose(const Batch& x) {
  const Batch subnormal = x < by_width(x, 0x1p-126, 0x1p-1022);
  const auto [k, f] = decompose_normal(select(subnormal, x * 0x1p60, x));
  return {k - select(subnormal, constant(x, 60), 0), f};
}

// Since 2s = f - s f, the exact f leads and the rounding of s touches only a correction.
Batch log_near_one(const Batch& f) {
  const Batch s = f / (f + 2);
  const Batch square = s * s;
  return fma(fma(evaluate(log_polynomial, square), square, -f), s, f);
}

// The logarithm of x: `usual` unless x is zero or negative.
Batch unless_off_domain(const Batch& x, const Batch& usual) {
  return select(x <= 0, select(x == 0, constant(x, -infinity), not_a_number), usual);
}

// A number in twice the precision.
struct Pair {
  Batch high, low;
};

Pair exact_product(const Batch& a, Term b) {
  const Batch product = a * b;
  return {product, fma(a, b, -product)};
}

Pair exact_sum(const Batch& larger, const Batch& smaller) {
  const Batch sum = larger + smaller;
  return {sum, (larger - sum) + smaller};
}

// pow multiplies the error of its logarithm by up to 745, so the first two terms of the series carry their roundings.
Pair precise_log(const Batch& x) {
  const double ln2_high = by_width(x, 0x1.62e4p-1, 0x1.62e42fefa38p-1);  // short, so that its multiples are exact
  const double ln2_low = by_width(x, 0x1.7f7d1cp-20, 0x1.ef35793c7673p-45);
  const double two_thirds_low = by_width(x, -0x1.555556p-26, 0x1.5555555555555p-55);

  const auto [k, f] = decompose(x);
  const Batch s = f / (f + 2);
  const Batch linear = s + s;
  const Batch lost_in_s = fma(-s, f, f - linear) / (s + 1);
  const Pair square = exact_product(s, s);
  const Pair cube = exact_product(square.high, s);
  const Pair cubic = exact_product(cube.high, 2.0 / 3);
  const Batch series = fma(evaluate(precise_log_polynomial, square.high), square.high, two_thirds_low);

  const Pair first = exact_sum(k * ln2_high, linear);
  const Pair second = exact_sum(first.high, cubic.high);
  Batch rest = fma(fma(square.low, s, cube.low), 2.0 / 3, cubic.low);
  rest = fma(k, ln2_low, rest + lost_in_s) + (first.low + second.low);
  return exact_sum(second.high, fma(cube.high, series, rest));
}

// Exponents for which a few exact-range operations stay within the error bound.
std::optional<Batch> simple_pow(const Batch& x, double y) {
  if (y == 0.5) return select(x == -infinity, infinity, abs(unary(kir::Unary::sqrt, x)));
  if (y != std::trunc(y) || y < -2 || y > 4) return std::nullopt;
  return repeated_product(y < 0 ? 1 / x : x, static_cast<uint64_t>(std::abs(y)));
}

}  // namespace

Batch log(const Batch& x) {
  const auto [k, f] = decompose(x);
  return unless_off_domain(x, select(x < infinity, fma(k, std::numbers::ln2, log_near_one(f)), x));
}

Batch log1p(const Batch& x) {
  const Batch sum = x + 1;
  const auto [k, f] = decompose_normal(sum);
  const Batch lost_in_sum = (x - (sum - 1)) / sum;
  const Batch usual = fma(k, std::numbers::ln2, log_near_one(f) + lost_in_sum);
  return unless_off_domain(sum, select((x < infinity) & (x != 0), usual, x));
}

Batch pow(const Batch& x, const Batch& y) {
  if (const std::optional<double> known = y.known_real()) {
    if (std::optional<Batch> simple = simple_pow(x, *known)) return *std::move(simple);
  }
  const Batch size = abs(x);
  const Batch finite = size < infinity;
  const Pair logarithm = precise_log(size);
  const Batch high = select(size == 0, -infinity, select(finite, logarithm.high, size));
  const Batch bounded = clamp(y, -0x1p100, 0x1p100);  // so that pow(-1, infinity) is 1
  const Pair product = exact_product(high, bounded);
  const Batch magnitude = exp_of_sum(product.high, fma(logarithm.low, bounded, product.low));

  const Batch whole = floor(y) == y;
  const Batch odd = whole & (floor(y * 0.5) * 2 != y);
  const Batch undefined = and_not((x < 0) & finite, whole);
  const Batch usual = select(undefined, not_a_number, magnitude | select(odd, sign_bit(x), 0));
  return select((x == 1) | (y == 0), 1, usual);
}

}  // namespace gyre::compiler::math
