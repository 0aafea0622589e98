// Division that rounds down, its remainder, and integer powers.
#include <absl/numeric/int128.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "jit/math/functions.h"

namespace gyre::compiler::math {
namespace {

// The builder drops whichever goes unused.
struct Division {
  Batch quotient, remainder;
};

// Runs a scalar formula on each lane of a and b.
Batch by_lanes(const Batch& a, const Batch& b, absl::FunctionRef<Batch(const Batch&, const Batch&)> formula) {
  kir::Builder& builder = a.builder();
  return a.each([&](size_t i) {
    const int lanes = a.type(i).lanes;
    if (lanes == 1) return formula({builder, {a[i]}}, {builder, {b[i]}})[0];
    kir::Value result = a[i];
    for (int lane = 0; lane < lanes; ++lane) {
      const Batch scalar = formula({builder, {builder.extract(a[i], lane)}}, {builder, {builder.extract(b[i], lane)}});
      result = builder.insert(result, lane, scalar[0]);
    }
    return result;
  });
}

Batch mul_high(const Batch& a, const Batch& b) { return binary(kir::Binary::mul_high, a, b); }

// n / d, for n >= 0 and a d > 2 that is no power of two, as the top of n * ceil(2^p / d). That is exact if the ceiling
// adds less than 1 / d to any quotient. One more bit of p always achieves it, but then the factor reads as negative.
Batch divide_by_reciprocal(const Batch& n, uint64_t d) {
  const int width = std::bit_width(d);
  const auto top_of_product = [&](absl::uint128 factor) {
    const auto low = static_cast<int64_t>(absl::Uint128Low64(factor));
    const Batch factors = constant(n, by_width<int64_t>(n, static_cast<int32_t>(low), low));
    return n.bits() == 32 ? mul_high(n, factors) : by_lanes(n, factors, mul_high);
  };
  const absl::uint128 power = absl::uint128{1} << (n.bits() - 2 + width);
  if (d - power % d <= uint64_t{1} << (width - 1)) return top_of_product(power / d + 1) >> (width - 2);
  return (top_of_product(2 * power / d + 1) + n) >> (width - 1);
}

Division divide_by_positive(const Batch& a, uint64_t d) {
  if (std::has_single_bit(d)) return {shift_signed(a, std::countr_zero(d)), a & static_cast<int64_t>(d - 1)};
  // Rounding down commutes with complementing, which makes a negative dividend positive.
  const Batch negative = shift_signed(a, a.bits() - 1);
  const Batch quotient = divide_by_reciprocal(a ^ negative, d) ^ negative;
  return {quotient, a - quotient * static_cast<int64_t>(d)};
}

Division divide_by_constant(const Batch& a, int64_t d) {
  if (d > 0) return divide_by_positive(a, d);
  const auto [quotient, remainder] = divide_by_positive(a, -static_cast<uint64_t>(d));
  const Batch exact = remainder == 0;
  return {select(exact, -quotient, ~quotient), select(exact, 0, remainder + d)};
}

// Rounds towards zero. An f64 quotient of i32s is never rounded up to a whole number, and divides lanes at once.
Batch truncating_quotient(const Batch& a, const Batch& b) {
  if (a.elem() != kir::Elem::i32) return by_lanes(a, b, [](const Batch& n, const Batch& d) { return n / d; });
  kir::Builder& builder = a.builder();
  const auto in_f64 = [&](kir::Value n, kir::Value d) {
    const kir::Value real =
        builder.binary(kir::Binary::div, builder.convert(n, kir::Elem::f64), builder.convert(d, kir::Elem::f64));
    return builder.convert(real, kir::Elem::i32);
  };
  return a.each([&](size_t i) {
    const int lanes = a.type(i).lanes, half = lanes / 2;
    if (lanes == 1) return builder.binary(kir::Binary::div, a[i], b[i]);
    if (lanes * 8 <= builder.target().vector_bytes) return in_f64(a[i], b[i]);
    const auto half_from = [&](int first) {
      absl::InlinedVector<int, 8> down(half), up(lanes, -1);
      std::iota(down.begin(), down.end(), first);
      std::iota(up.begin() + first, up.begin() + first + half, 0);
      return builder.permute(in_f64(builder.permute(a[i], down), builder.permute(b[i], down)), up);
    };
    const kir::Value is_high = builder.mask_where(a.type(i), [&](int lane) { return lane >= half; });
    return builder.select(is_high, half_from(half), half_from(0));
  });
}

Division divide_integers(const Batch& a, const Batch& b) {
  if (const int64_t known = b.known_integer().value_or(0); known != 0) return divide_by_constant(a, known);
  // The hardware traps on -1. It must not see 0 either, as a pure instruction may be hoisted above the check for it.
  const Batch special = unsigned_less(b + 1, 2);
  const Batch d = select(special, 1, b);
  const Batch truncated = truncating_quotient(a, d);
  const Batch rest = a - truncated * d;
  const Batch rounded_up = (rest != 0) & ((rest ^ d) < 0);
  return {select(special, -a, truncated - convert(rounded_up, a.elem())), select(rounded_up, rest + d, rest)};
}

template <class T>
T host_mod(T a, T b) {
  const T rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(T{0}, b);
  return (rest < 0) == (b < 0) ? rest : rest + b;
}

template <class T>
T host_floor_div(T a, T b) {
  if (b == 0) return a / b;
  const T rest = std::fmod(a, b);
  const T nearly = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  if (nearly == 0) return std::copysign(T{0}, a / b);
  const T below = std::floor(nearly);
  return nearly - below > T{0.5} ? below + 1 : below;
}

// The floor of the rounded quotient is right, or one too large, which the sign of its remainder shows.
Division divide_floats(const Batch& a, const Batch& b) {
  const Batch quotient = floor(a / b);
  const Batch rest = fma(-quotient, b, a);
  const Batch rounded_up = (rest ^ sign_bit(b)) < 0;
  return {select(rounded_up, quotient - 1, quotient), abs(select(rounded_up, rest + b, rest)) | sign_bit(b)};
}

// Where that reasoning fails: a quotient too large to be exact, or a divisor of zero or infinity.
Batch is_hard_division(const Batch& a, const Batch& b) {
  return (abs(a / b) >= by_width(a, 0x1p21, 0x1p50)) | (abs(b) == double{INFINITY});
}

}  // namespace

Batch divide(const Batch& a, const Batch& b) {
  const double known = b.known_real().value_or(0);
  int exponent = 0;
  const bool has_exact_reciprocal =
      std::abs(std::frexp(known, &exponent)) == 0.5 && std::abs(exponent) < exponent_bias(a);
  return has_exact_reciprocal ? a * (1 / known) : a / b;
}

Batch floor_div(const Batch& a, const Batch& b) {
  if (!kir::is_float(a.elem())) return divide_integers(a, b).quotient;
  return repair_on_host(is_hard_division(a, b), divide_floats(a, b).quotient, a, b,
                        by_width(a, repair_lanes<float, host_floor_div>, repair_lanes<double, host_floor_div>));
}

Batch mod(const Batch& a, const Batch& b) {
  if (!kir::is_float(a.elem())) return divide_integers(a, b).remainder;
  return repair_on_host(is_hard_division(a, b), divide_floats(a, b).remainder, a, b,
                        by_width(a, repair_lanes<float, host_mod>, repair_lanes<double, host_mod>));
}

Batch repeated_product(const Batch& base, uint64_t count) {
  if (count <= 1) return count == 0 ? constant(base, 1) : base;
  const Batch root = repeated_product(base, count / 2);
  return count % 2 == 0 ? root * root : root * root * base;
}

Batch integer_pow(const Batch& base, const Batch& exponent) {
  if (const int64_t known = exponent.known_integer().value_or(-1); known >= 0) return repeated_product(base, known);
  // Only 1 and -1 have a reciprocal, and it is themselves.
  const Batch negative = exponent < 0;
  const Batch first = convert(~negative | (abs(base) == 1), base.elem());
  const Batch count = select(negative, exponent & 1, exponent);

  kir::Builder& builder = base.builder();
  const auto carry = [&](const Batch& initial) {
    return initial.each([&](size_t i) { return builder.carry(initial[i]); });
  };
  const auto set_next = [&](const Batch& carried, const Batch& next) {
    for (size_t i = 0; i < next.size(); ++i) builder.set_next(carried[i], next[i]);
  };
  builder.begin_loop();
  const Batch product = carry(first);
  const Batch square = carry(base);
  const Batch bits_left = carry(count);
  builder.exit_if(builder.unary(kir::Unary::bit_not, any(bits_left != 0)));
  set_next(product, select((bits_left & 1) == 0, product, product * square));
  set_next(square, square * square);
  set_next(bits_left, bits_left >> 1);
  builder.end_loop();
  return product;
}

}  // namespace gyre::compiler::math
