// The reference for the elementary functions, and the measure of their error.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <string>

#include "runtime/graph/op.h"

namespace gyre::test {

using rt::Op;

inline constexpr double allowed_ulp = 4;
inline constexpr Op unary_functions[] = {Op::exp, Op::expm1, Op::log,     Op::log1p, Op::sin,
                                         Op::cos, Op::tanh,  Op::sigmoid, Op::erf};

template <class T>
using Wider = std::conditional_t<sizeof(T) == 4, double, long double>;
template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <class W>
W reference(Op op, W x, W y) {
  switch (op) {
    case Op::exp:
      return std::exp(x);
    case Op::expm1:
      return std::expm1(x);
    case Op::log:
      return std::log(x);
    case Op::log1p:
      return std::log1p(x);
    case Op::sin:
      return std::sin(x);
    case Op::cos:
      return std::cos(x);
    case Op::tanh:
      return std::tanh(x);
    case Op::sigmoid:
      return 1 / (1 + std::exp(-x));
    case Op::erf:
      return std::erf(x);
    case Op::pow:
      return std::pow(x, y);
    default:
      return std::atan2(x, y);
  }
}

// In units of the spacing of Ts at the exact value. A wrong sign, NaN or infinity, or a missed zero, is infinitely far.
template <class T>
double ulp_error(T got, Wider<T> exact) {
  using Limits = std::numeric_limits<T>;
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(got) || std::isnan(exact)) return std::isnan(got) && std::isnan(exact) ? 0 : INFINITY;
  if (std::signbit(got) != std::signbit(exact)) return INFINITY;
  if (std::isinf(rounded) || exact == 0) return got == rounded ? 0 : INFINITY;
  auto binade = std::bit_cast<T>(std::bit_cast<Bits<T>>(rounded) & std::bit_cast<Bits<T>>(Limits::infinity()));
  if (binade > std::abs(exact)) binade /= 2;
  return static_cast<double>(std::abs(got - exact) / std::max(binade, Limits::min()) / Limits::epsilon());
}

constexpr bool is_bounded(Op op) {
  return op == Op::sin || op == Op::cos || op == Op::tanh || op == Op::sigmoid || op == Op::erf;
}

// The same, for a function that must also stay within [-1, 1] if the exact one does.
template <class T>
double error_of(Op op, T got, Wider<T> exact) {
  return is_bounded(op) && std::abs(got) > 1 ? INFINITY : ulp_error(got, exact);
}

struct Worst {
  double ulp = 0, x = 0, y = 0;

  void note(double error, double at_x, double at_y = 0) {
    if (error > ulp) *this = {error, at_x, at_y};
  }
  std::string describe(Op op, DType dtype) const {
    return fmt::format("{:8} {} {:.2f} ULP at {:a}, {:a}", info(op).name, to_string(dtype), ulp, x, y);
  }
};

}  // namespace gyre::test
