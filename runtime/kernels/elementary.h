// Elementary functions for the reference kernels: Taylor series free of calls and branches, so that loops over them
// vectorise. Those of f32 work in double precision, which is slack enough to stay within 1 ULP with no care about
// rounding. Those of f64 are within 3 ULP. Less common functions are the C library's.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

namespace gyre::rt::elementary {

// Adding this rounds a small double to an integer, and leaves that integer in the low bits.
inline constexpr double rounder = 0x1.8p52;

template <class... Rest>
double polynomial(double x, double constant, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return constant;
  } else {
    return std::fma(x, polynomial(x, rest...), constant);
  }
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
  double excess;

  explicit LongExponential(double x) {
    x = x < -750 ? -750 : x;
    x = x > 750 ? 750 : x;
    const double k = (x * std::numbers::log2e + rounder) - rounder, half = k * 0.5 + rounder;
    const double r = (x - k * ln2_high) - k * ln2_low, r2 = r * r;
    scale = power_of_two(half);
    more_scale = power_of_two((k - (half - rounder)) + rounder);
    excess = r + r2 * (polynomial(r2, 0.5, 1. / 24, 1. / 720, 1. / 40320, 1. / 3628800, 1. / 479001600) +
                       r * polynomial(r2, 1. / 6, 1. / 120, 1. / 5040, 1. / 362880, 1. / 39916800, 1. / 6227020800));
  }
};

// x = 2^e m with m near 1, and log m = 2 atanh(s) for s = (m - 1) / (m + 1).
struct Logarithm {
  double e, m, s;

  explicit Logarithm(double normal) {
    constexpr auto low_end = std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2), one = std::bit_cast<uint64_t>(1.0);
    const uint64_t biased = (std::bit_cast<uint64_t>(normal) + (one - low_end)) >> 52;
    m = std::bit_cast<double>(std::bit_cast<uint64_t>(normal) - (biased << 52) + one);
    e = std::bit_cast<double>(std::bit_cast<uint64_t>(rounder) + biased) - (rounder + 1023);
    s = (m - 1) / (m + 1);
  }

  template <class Real>
  static Real at_edges(Real x, Real otherwise) {
    using Limits = std::numeric_limits<Real>;
    const Real unless_zero = x > 0 ? (x < Limits::infinity() ? otherwise : x) : Limits::quiet_NaN();
    return x == 0 ? -Limits::infinity() : unless_zero;
  }
};

inline float logarithm(double x) {
  const auto [e, m, s] = Logarithm(x);
  const double value = std::fma(e, std::numbers::ln2, s * polynomial(s * s, 2, 2. / 3, 2. / 5, 2. / 7, 2. / 9));
  return Logarithm::at_edges(static_cast<float>(x), static_cast<float>(value));
}

// Past this the reduction below is no longer exact.
inline constexpr float largest_short_angle = 0x1p20F;

// sin(x + turn * pi), for a turn of 0 or 1/2.
inline float short_sine(double x, double turn) {
  constexpr double pi_high = 0x1.921fb544p1, pi_low = 0x1.0b4611a626331p-33;
  const double shifted = (x * std::numbers::inv_pi + turn) + rounder, k = shifted - rounder - turn;
  const double r = x - k * pi_high - k * pi_low;
  const double sine =
      r * polynomial(r * r, 1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800, 1. / 6227020800);
  return static_cast<float>(
      std::bit_cast<double>(std::bit_cast<uint64_t>(sine) ^ std::bit_cast<uint64_t>(shifted) << 63));
}

// 0 where exp(x) rounds to zero, and otherwise 1. An exact zero is quick, where one that comes of underflow is not.
inline double unless_vanishing(float x) { return x < -105 ? 0 : 1; }
inline double unless_vanishing(double x) { return x < -746 ? 0 : 1; }

inline float exp(float x) { return static_cast<float>(Exponential(x).value() * unless_vanishing(x)); }
inline float expm1(float x) { return std::copysign(static_cast<float>(Exponential(x).less_one()), x); }
inline float sigmoid(float x) { return static_cast<float>(unless_vanishing(x) / (1 + Exponential(-x).value())); }
inline float log(float x) { return logarithm(x); }

inline float log1p(float x) {
  const float value = logarithm(1.0 + x);
  return std::abs(x) < 0x1p-26F ? x : value;
}

inline float tanh(float x) {
  const double e = Exponential(2 * std::abs(x)).less_one();
  return std::copysign(static_cast<float>(e / (e + 2)), x);
}

// For a base that is positive and finite, and an exponent that is not infinite.
inline float plain_power(float base, float exponent) {
  const auto [e, m, s] = Logarithm(base);
  const double log_m = s * polynomial(s * s, 2, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13);
  return static_cast<float>(Exponential(exponent * (e * std::numbers::ln2 + log_m)).value());
}

inline double expm1(double x) { return std::expm1(x); }
inline double log1p(double x) { return std::log1p(x); }

inline double exp(double x) {
  const LongExponential power(x);
  return (1 + power.excess) * unless_vanishing(x) * power.scale * power.more_scale;
}

// With f = m - 1, which is exact, 2s = f - sf. So all the rounding falls in a small correction to f.
inline double log(double x) {
  const bool is_small = x < 0x1p-1000;
  const auto [exponent, m, s] = Logarithm(x * (is_small ? 0x1p64 : 1));
  const double e = exponent - (is_small ? 64 : 0), f = m - 1, z = s * s;
  const double tail =
      z * polynomial(z, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21);
  return Logarithm::at_edges(x, e * ln2_high + (f - (s * (f - tail) - e * ln2_low)));
}

inline double tanh(double x) {
  const LongExponential power(std::abs(x) > 20 ? 40 : 2 * std::abs(x));
  const double scale = power.scale * power.more_scale, e = scale * power.excess + (scale - 1);
  return std::copysign(e / (e + 2), x);
}

inline double sigmoid(double x) {
  const double small = exp(x > 40 ? -40 : -std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

}  // namespace gyre::rt::elementary
