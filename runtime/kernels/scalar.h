// What the arithmetic ops mean for one element. Booleans are the bytes 0 and 1.
#pragma once

#include <algorithm>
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

// From the remainder that has the dividend's sign.
template <class T>
T mod_from(T rest, T b) {
  const T moved = rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  if constexpr (std::integral<T>) {
    return moved;
  } else {
    return std::copysign(moved, b);
  }
}

// Not floor(a / b), whose rounded quotient can disagree with mod: 1 // 0.1 is 9.
template <std::floating_point T>
T floor_div_from(T rest, T a, T b) {
  const T nearly = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? T{1} : T{0});
  const T quotient = std::floor(nearly) + (nearly - std::floor(nearly) > T{0.5} ? T{1} : T{0});  // ties go down
  return std::copysign(quotient, a / b);
}

// An integer divisor is not zero, here or in floor_div.
inline constexpr auto mod = []<class T>(T a, T b) -> T {
  if constexpr (std::integral<T>) {
    return b == -1 ? 0 : mod_from<T>(a % b, b);
  } else {
    return mod_from(std::fmod(a, b), b);
  }
};

inline constexpr auto floor_div = []<class T>(T a, T b) -> T {
  if constexpr (std::integral<T>) {
    return b == -1 ? neg(a) : a / b - static_cast<T>(a % b != 0 && (a < 0) != (b < 0));
  } else {
    return b == 0 ? a / b : floor_div_from(std::fmod(a, b), a, b);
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

inline constexpr auto shift_right_unsigned = []<class T>(T x, T count) {
  return wrapping(count) < 8 * sizeof(T) ? static_cast<T>(wrapping(x) >> count) : T{0};
};

// Floats saturate, with NaN giving 0, and integers wrap.
template <class To, class From>
To convert(From x) {
  if constexpr (std::floating_point<From> && std::integral<To>) {
    using Limits = std::numeric_limits<To>;
    // The highest value that both types hold.
    constexpr int lost_bits = std::max(0, Limits::digits - std::numeric_limits<From>::digits);
    constexpr auto low = static_cast<From>(Limits::min()),
                   high = static_cast<From>(Limits::max() >> lost_bits << lost_bits);
    const From number = is_nan(x) && low != 0 ? 0 : x, raised = number > low ? number : low;
    const auto inside = static_cast<To>(raised < high ? raised : high);
    return lost_bits != 0 && x > high ? Limits::max() : inside;
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace gyre::rt::scalar
