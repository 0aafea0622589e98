// What the arithmetic ops mean for one element. Booleans are the bytes 0 and 1.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace gyre::rt::scalar {

// Unsigned arithmetic wraps where signed would be undefined.
template <class T>
auto wrapping(T x) {
  if constexpr (std::integral<T>) {
    return static_cast<std::make_unsigned_t<T>>(x);
  } else {
    return x;
  }
}

inline constexpr auto neg = []<class T>(T x) { return static_cast<T>(-wrapping(x)); };
inline constexpr auto add = []<class T>(T a, T b) { return static_cast<T>(wrapping(a) + wrapping(b)); };
inline constexpr auto sub = []<class T>(T a, T b) { return static_cast<T>(wrapping(a) - wrapping(b)); };
inline constexpr auto mul = []<class T>(T a, T b) { return static_cast<T>(wrapping(a) * wrapping(b)); };

inline constexpr auto abs = []<class T>(T x) {
  if constexpr (std::integral<T>) {
    return x < 0 ? neg(x) : x;
  } else {
    return std::abs(x);
  }
};

template <class T>
bool is_nan(T x) {
  if constexpr (std::integral<T>) {
    return false;
  } else {
    return std::isnan(x);
  }
}

inline constexpr auto min = []<class T>(T a, T b) { return is_nan(a) ? a : a < b ? a : b; };
inline constexpr auto max = []<class T>(T a, T b) { return is_nan(a) ? a : a > b ? a : b; };

// An integer divisor is not zero, here or in floor_div.
inline constexpr auto mod = []<class T>(T a, T b) -> T {
  T rest;
  if constexpr (std::integral<T>) {
    rest = b == -1 ? 0 : a % b;
  } else {
    rest = std::fmod(a, b);
    if (rest == 0) return std::copysign(T{0}, b);
  }
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
};

inline constexpr auto floor_div = []<class T>(T a, T b) -> T {
  if constexpr (std::integral<T>) {
    if (b == -1) return neg(a);
    return a / b - static_cast<T>(a % b != 0 && (a < 0) != (b < 0));
  } else {
    // Not floor(a / b), whose rounded quotient can disagree with mod: 1 // 0.1 is 9.
    if (b == 0) return a / b;
    const T rest = std::fmod(a, b);
    const T nearly = (a - rest) / b - static_cast<T>(rest != 0 && (rest < 0) != (b < 0));
    const T quotient = std::floor(nearly) + static_cast<T>(nearly - std::floor(nearly) > T{0.5});  // ties go down
    return quotient == 0 ? std::copysign(T{0}, a / b) : quotient;
  }
};

inline constexpr auto pow = []<class T>(T base, T exponent) -> T {
  if constexpr (std::integral<T>) {
    if (exponent < 0) return base != 1 && base != -1 ? 0 : exponent % 2 == 0 ? 1 : base;
    T power = 1;
    for (; exponent != 0; exponent >>= 1, base = mul(base, base)) {
      if ((exponent & 1) != 0) power = mul(power, base);
    }
    return power;
  } else {
    return std::pow(base, exponent);
  }
};

inline constexpr auto shift_left = []<class T>(T x, T count) {
  return wrapping(count) < 8 * sizeof(T) ? static_cast<T>(wrapping(x) << count) : T{0};
};

inline constexpr auto shift_right = []<class T>(T x, T count) {
  constexpr T last_bit = 8 * sizeof(T) - 1;
  return static_cast<T>(x >> (wrapping(count) < last_bit ? count : last_bit));
};

// Floats saturate, with NaN giving 0, and integers wrap.
template <class To, class From>
To convert(From x) {
  if constexpr (std::floating_point<From> && std::integral<To>) {
    using Limits = std::numeric_limits<To>;
    const bool low = x <= static_cast<From>(Limits::min()), high = x >= static_cast<From>(Limits::max());
    const auto inside = static_cast<To>(low || high || is_nan(x) ? From{0} : x);
    return low ? Limits::min() : high ? Limits::max() : inside;
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace gyre::rt::scalar
