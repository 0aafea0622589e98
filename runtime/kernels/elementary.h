// Elementary functions for the reference kernels. Those of f64 are the C library's. Those of f32 are Taylor series in
// double precision: slack enough to stay within 1 ULP with no care about rounding, and free of calls and branches, so
// that loops over them vectorise.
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
    return constant + x * polynomial(x, rest...);
  }
}

// exp(x) = scale * (1 + excess)
struct Exponential {
  double scale;
  double excess;

  explicit Exponential(double x) {
    x = x < -150 ? -150 : x;
    x = x > 150 ? 150 : x;
    const double shifted = x * std::numbers::log2e + rounder;
    const double r = x - (shifted - rounder) * std::numbers::ln2, r2 = r * r;
    scale = std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52);
    excess =
        r * polynomial(r2, 1, 1. / 6, 1. / 120, 1. / 5040) + r2 * polynomial(r2, 0.5, 1. / 24, 1. / 720, 1. / 40320);
  }
  double value() const { return scale * excess + scale; }
  double less_one() const { return scale * excess + (scale - 1); }
};

// x = 2^e m with m near 1, and log m = 2 atanh((m - 1) / (m + 1)).
inline double logarithm(double x) {
  constexpr auto low_end = std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2), one = std::bit_cast<uint64_t>(1.0);
  const uint64_t biased = (std::bit_cast<uint64_t>(x) + (one - low_end)) >> 52;
  const auto m = std::bit_cast<double>(std::bit_cast<uint64_t>(x) - (biased << 52) + one);
  const double e = std::bit_cast<double>(std::bit_cast<uint64_t>(rounder) + biased) - (rounder + 1023);
  const double s = (m - 1) / (m + 1);
  const double finite = e * std::numbers::ln2 + s * polynomial(s * s, 2, 2. / 3, 2. / 5, 2. / 7, 2. / 9);
  using Limits = std::numeric_limits<double>;
  const double unless_zero = x > 0 ? (x < Limits::infinity() ? finite : x) : Limits::quiet_NaN();
  return x == 0 ? -Limits::infinity() : unless_zero;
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

inline float exp(float x) { return static_cast<float>(Exponential(x).value()); }
inline float expm1(float x) { return std::copysign(static_cast<float>(Exponential(x).less_one()), x); }
inline float sigmoid(float x) { return static_cast<float>(1 / (1 + Exponential(-x).value())); }
inline float log(float x) { return static_cast<float>(logarithm(x)); }

inline float log1p(float x) {
  const auto value = static_cast<float>(logarithm(1.0 + x));
  return std::abs(x) < 0x1p-26F ? x : value;
}

inline float tanh(float x) {
  const double e = Exponential(2.0 * std::abs(x)).less_one();
  return std::copysign(static_cast<float>(e / (e + 2)), x);
}

inline double exp(double x) { return std::exp(x); }
inline double expm1(double x) { return std::expm1(x); }
inline double log(double x) { return std::log(x); }
inline double log1p(double x) { return std::log1p(x); }
inline double tanh(double x) { return std::tanh(x); }

inline double sigmoid(double x) {
  const double small = std::exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

}  // namespace gyre::rt::elementary
