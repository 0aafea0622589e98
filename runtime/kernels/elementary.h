// Elementary functions for the reference kernels: Taylor series free of calls and branches, so that loops over them
// vectorise. Those of f32 mostly work in double precision, which is slack enough to stay within 1 ULP with no care
// about rounding. Those of f64 are within 3 ULP. Some take only plain arguments, and give NaN for the others.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

namespace gyre::rt::elementary {

// Adding this rounds a small double to an integer, and leaves that integer in the low bits.
inline constexpr double rounder = 0x1.8p52;

template <class Real, class... Rest>
Real polynomial(Real x, double constant, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return static_cast<Real>(constant);
  } else {
    return std::fma(x, polynomial(x, rest...), static_cast<Real>(constant));
  }
}

// x if the argument is plain, and otherwise NaN.
template <class Real>
Real if_plain(bool is_plain, Real x) {
  return is_plain ? x : std::numeric_limits<Real>::quiet_NaN();
}

// 2^k, given k + rounder.
inline double power_of_two(double shifted) {
  return std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52);
}

// exp(x) = scale * (1 + excess)
struct Exponential {
  double scale;
  double excess;

  // Clamps before it widens, so that an f32 takes half the instructions.
  template <class Real>
  explicit Exponential(Real power) {
    power = power < -150 ? -150 : power;
    const double x = power > 150 ? 150 : power;
    const double shifted = std::fma(x, std::numbers::log2e, rounder);
    const double r = std::fma(rounder - shifted, std::numbers::ln2, x);
    scale = power_of_two(shifted);
    excess = r * polynomial(r, 1, 0.5, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320);
  }
  double value() const { return std::fma(scale, excess, scale); }
  double less_one() const { return std::fma(scale, excess, scale - 1); }
};

// ln 2 in two parts, the first short enough that its multiples are exact.
inline constexpr double ln2_high = 0x1.62e42feep-1, ln2_low = 0x1.a39ef35793c76p-33;

// The same to the precision of f64, where the scale must be in two factors to reach both ends of the range.
struct LongExponential {
  double scale, more_scale;
  double r, tail;  // whose sum is the excess

  // `low` is what rounding took from x.
  explicit LongExponential(double x, double low = 0) {
    x = x < -750 ? -750 : x;
    x = x > 750 ? 750 : x;
    const double shifted = std::fma(x, std::numbers::log2e, rounder), k = shifted - rounder;
    const double half = std::fma(k, 0.5, rounder), reduced = std::fma(k, -ln2_high, x),
                 rest = std::fma(k, -ln2_low, low);
    scale = power_of_two(half);
    more_scale = power_of_two(shifted - (half - rounder));
    r = reduced + rest;
    const double r2 = r * r, even = polynomial(r2, 0.5, 1. / 24, 1. / 720, 1. / 40320, 1. / 3628800, 1. / 479001600);
    const double odd = polynomial(r2, 1. / 6, 1. / 120, 1. / 5040, 1. / 362880, 1. / 39916800, 1. / 6227020800);
    tail = r2 * std::fma(r, odd, even);
    lost_ = (reduced - r) + rest;
  }

  double value() const { return (1 + (r + tail)) * scale * more_scale; }
  // Within 0.6 ULP, so that it is exact where it can be.
  double careful_value() const {
    const double head = 1 + r;
    return (head + (std::fma(lost_, head, tail) + ((1 - head) + r))) * scale * more_scale;
  }
  // Only where the scale is finite.
  double less_one() const { return std::fma(scale * more_scale, r + tail, scale * more_scale - 1); }

 private:
  double lost_;  // from r
};

// x = 2^e m with m near 1, and log m = 2 atanh(s) for s = (m - 1) / (m + 1). It is plain if it is positive and normal.
template <class Real>
struct Logarithm {
  using Limits = std::numeric_limits<Real>;
  using Word = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
  Real e, f, s;  // f = m - 1, which is exact
  bool is_plain;

  explicit Logarithm(Real x) {
    constexpr int shift = Limits::digits - 1;
    constexpr auto bits_of = [](Real number) { return std::bit_cast<Word>(number); };
    constexpr Real whole = Word{1} << shift;  // from here up, the low bits are an integer
    const Word biased = (bits_of(x) + (bits_of(1) - bits_of(std::numbers::sqrt2_v<Real> / 2))) >> shift;
    const auto m = std::bit_cast<Real>(bits_of(x) - (biased << shift) + bits_of(1));
    e = std::bit_cast<Real>(bits_of(whole) + biased) - (whole + (Limits::max_exponent - 1));
    f = m - 1;
    s = f / (m + 1);
    is_plain = bits_of(x) - bits_of(Limits::min()) <= bits_of(Limits::max()) - bits_of(Limits::min());
  }

  // Plus a small correction. Since 2s = f - f^2 / 2 + s f^2 / 2, the rounding of s falls in a term of the third order.
  Real value(Real correction) const {
    constexpr auto high = static_cast<Real>(sizeof(Real) == 4 ? 0x1.62e4p-1 : ln2_high);
    constexpr auto low = static_cast<Real>(ln2_high - high + ln2_low);
    const Real z = s * s, half = f / 2;
    const Real series = sizeof(Real) == 4 ? polynomial(z, 2. / 3, 2. / 5, 2. / 7, 2. / 9)
                                          : polynomial(z, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15,
                                                       2. / 17, 2. / 19, 2. / 21);
    const Real small = std::fma(s, std::fma(z, series, half * f), std::fma(e, low, correction));
    return if_plain(is_plain, std::fma(e, high, f + std::fma(-half, f, small)));
  }
};

template <class Real>
Real plain_log(Real x) {
  return Logarithm(x).value(0);
}

// The logarithm of the rounded sum, and the first-order effect of that rounding.
template <class Real>
Real plain_log1p(Real x) {
  const Real sum = 1 + x;
  return std::copysign(Logarithm(sum).value((x - (sum - 1)) / sum), x);
}

// sin(x + turn * pi), for a turn of 0 or 1/2. Past 2^20 the reduction is no longer exact.
inline float short_sine(float angle, double turn) {
  constexpr double pi_high = 0x1.921fb544p1, pi_low = 0x1.0b4611a626331p-33;
  const double x = if_plain(std::abs(angle) <= 0x1p20F, angle);
  const double shifted = std::fma(x, std::numbers::inv_pi, turn) + rounder, k = shifted - rounder - turn;
  const double r = std::fma(k, -pi_low, std::fma(k, -pi_high, x));
  const double sine =
      r * polynomial(r * r, 1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800, 1. / 6227020800);
  return static_cast<float>(
      std::bit_cast<double>(std::bit_cast<uint64_t>(sine) ^ std::bit_cast<uint64_t>(shifted) << 63));
}

// 0 where exp(x) rounds to zero, and otherwise 1. An exact zero is quick, where one that comes of underflow is not.
inline double unless_vanishing(float x) { return x < -105 ? 0.0 : 1.0; }
inline double unless_vanishing(double x) { return x < -746 ? 0.0 : 1.0; }

inline float exp(float x) { return static_cast<float>(Exponential(x).value() * unless_vanishing(x)); }
inline float expm1(float x) { return std::copysign(static_cast<float>(Exponential(x).less_one()), x); }
inline float sigmoid(float x) { return static_cast<float>(unless_vanishing(x) / (1 + Exponential(-x).value())); }

inline float tanh(float x) {
  const double e = Exponential(2 * std::abs(x)).less_one();
  return std::copysign(static_cast<float>(e / (e + 2)), x);
}

// An exponent is plain if it is finite.
inline float plain_power(float base, float exponent) {
  const Logarithm parts(base);
  const double f = parts.f, s = f / (f + 2);
  const double log_m = s * polynomial(s * s, 2, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13);
  const double power = Exponential(exponent * std::fma(parts.e, std::numbers::ln2, log_m)).value();
  return if_plain(parts.is_plain, if_plain(std::abs(exponent) < INFINITY, static_cast<float>(power)));
}

// A sum, and what its rounding lost, which is exact if the first term is the larger or zero.
struct ExactSum {
  double high, low;
  ExactSum(double a, double b) : high(a + b), low((a - high) + b) {}
};

// The exponent magnifies the logarithm's error some thousand times, so the leading terms of that are kept in two parts.
// Results far out of range are not plain.
inline double plain_power(double base, double exponent) {
  constexpr double two_thirds = 2. / 3, two_thirds_low = 0x1p-53 / 3;
  const auto [e, f, s, is_plain] = Logarithm(base);
  const double z = s * s, cube = z * s, second = cube * two_thirds;
  const double twice_s_low = std::fma(-s, f, std::fma(-2, s, f)) * (1 - s);
  const double cube_low = std::fma(std::fma(s, s, -z), s, std::fma(z, s, -cube));
  const double second_low =
      std::fma(cube, two_thirds_low, std::fma(cube_low, two_thirds, std::fma(cube, two_thirds, -second)));
  const double series =
      polynomial(z, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21, 2. / 23, 2. / 25);
  const ExactSum one(e * ln2_high, 2 * s), two(one.high, second);
  const double lows =
      std::fma(twice_s_low, polynomial(z, 1, 1, 1), second_low) + std::fma(e, ln2_low, one.low + two.low);
  const ExactSum log(two.high, std::fma(cube * z, series, lows));
  const double x = exponent * log.high, low = std::fma(exponent, log.low, std::fma(exponent, log.high, -x));
  const double power = LongExponential(x, low).careful_value();
  return if_plain(is_plain, if_plain(std::abs(x) < 750, power));
}

// atan2, as some eighths of a turn and the angle of a tangent below tan(pi / 8). The origin and huge points are not
// plain.
template <class Real>
Real plain_angle(Real y, Real x) {
  constexpr double eighth = std::numbers::pi / 4, eighth_low = 0x1.1a62633145c07p-55;
  const Real rise = std::abs(y), run = std::abs(x), low = rise < run ? rise : run, high = rise < run ? run : rise;
  const Real past = low > (std::numbers::sqrt2_v<Real> - 1) * high ? Real{1} : Real{0};
  const double t = std::fma(-past, double{high}, low) / std::fma(past, double{low}, high), z = t * t;
  double series = 1. / 19;
  if constexpr (sizeof(Real) == 8) {
    series = polynomial(-z, series, 1. / 21, 1. / 23, 1. / 25, 1. / 27, 1. / 29, 1. / 31, 1. / 33, 1. / 35, 1. / 37,
                        1. / 39, 1. / 41);
  }
  series = polynomial(-z, 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13, 1. / 15, 1. / 17, series);
  // The angle is mirrored in the diagonal if it is steep, and then in the y axis if x is negative.
  const Real if_steep = rise < run ? Real{1} : Real{-1}, if_left = std::copysign(Real{1}, x);
  const double eighths = std::fma(if_left, std::fma(if_steep, past - 1, Real{-1}), Real{2});
  const double signed_t = t * (if_steep * if_left), arc = std::fma(-signed_t * z, series, signed_t);
  const double angle = std::fma(eighths, eighth, sizeof(Real) == 4 ? arc : std::fma(eighths, eighth_low, arc));
  return std::copysign(static_cast<Real>(sizeof(Real) == 4 ? angle : if_plain(high < 0x1p1023, angle)), y);
}

inline double exp(double x) {
  LongExponential power(x);
  power.scale *= unless_vanishing(x);
  return power.value();
}

inline double expm1(double x) {
  const LongExponential power(x < -40 ? -40 : x);
  const double large = power.value(), small = power.less_one();
  return std::copysign(x > 40 ? large : small, x);
}

inline double tanh(double x) {
  const double e = LongExponential(std::abs(x) > 20 ? 40 : 2 * std::abs(x)).less_one();
  return std::copysign(e / (e + 2), x);
}

inline double sigmoid(double x) {
  const double small = exp(x > 40 ? -40 : -std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

}  // namespace gyre::rt::elementary
