// The elementary functions against the C library in wider precision. docs/accuracy.md says how to run the long modes.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "tests/math/kernel.h"
#include "tests/math/ulp.h"

namespace gyre::test {
namespace {

template <class T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values;
  for (const T size : {T{0}, Limits::denorm_min(), Limits::min(), Limits::epsilon(), T{0.5}, T{1}, T{2}, T{3},
                       1 / Limits::epsilon() + 1, Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
    values.insert(values.end(), {size, -size});
  }
  return values;
}

// Arguments from the whole range, and from where each function is at its worst.
template <class T>
class Sampler {
 public:
  T any() {
    switch (random_() % 6) {
      case 0:
        return any_bits();
      case 1:
        return between(-2, 2);
      case 2:
        return between(-20, 20);
      case 3:
        return between(-1.2, 1.2) * std::log(std::numeric_limits<T>::max());
      case 4:
        return between(-1, 1) * std::exp2(between(-60, 45));
      default:
        return std::round(std::exp2(between(0, 42))) * (std::numbers::pi_v<long double> / 2);
    }
  }

  std::pair<T, T> any_pair(Op op) {
    if (op != Op::pow || random_() % 4 == 0) return {any(), any()};
    // Powers that neither overflow nor vanish, many with a base far from a power of two.
    const T base = random_() % 2 == 0 ? std::abs(any()) : between(0.6, 1.5);
    const T exponent = between(-1.2, 1) * std::log(std::numeric_limits<T>::max()) / std::log(base);
    return random_() % 4 == 0 ? std::pair(-base, std::round(exponent)) : std::pair(base, exponent);
  }

 private:
  T between(double low, double high) { return static_cast<T>(std::uniform_real_distribution(low, high)(random_)); }
  T any_bits() {
    const T x = std::bit_cast<T>(static_cast<Bits<T>>(random_()));
    return std::isnan(x) ? std::numeric_limits<T>::quiet_NaN() : x;
  }

  std::mt19937_64 random_{1};
};

// Checks every layout, and that they all give the same bits: a result must not depend on its place in a tensor.
template <class T>
Worst measure(Op op, const rt::Arrays& operands) {
  const DType dtype = dtype_of<T>;
  const auto at = [](const rt::Array& array, int64_t i) { return array.data<T>()[array.size() == 1 ? 0 : i]; };
  const rt::Array scalar = Kernel(op, operands, dtype, {1, 1})(operands);
  Worst worst;
  for (int64_t i = 0; i < scalar.size(); ++i) {
    const T x = at(operands.front(), i), y = at(operands.back(), i);
    worst.note(error_of(op, at(scalar, i), reference<Wider<T>>(op, x, y)), x, y);
  }
  for (const Layout layout : layouts(dtype, dtype)) {
    const rt::Array vector = Kernel(op, operands, dtype, layout)(operands);
    for (int64_t i = 0; i < scalar.size(); ++i) {
      if (ulp_error<T>(at(vector, i), at(scalar, i)) != 0)
        worst.note(INFINITY, at(operands[0], i), at(operands.back(), i));
    }
  }
  INFO(worst.describe(op, dtype));
  CHECK(worst.ulp <= allowed_ulp);
  return worst;
}

template <class T>
std::vector<std::string> measure_all(int samples) {
  std::vector<std::string> table;
  Sampler<T> sampler;
  std::vector<T> xs = special_values<T>();
  for (int i = 0; i < samples; ++i) xs.push_back(sampler.any());
  for (const Op op : unary_functions) table.push_back(measure<T>(op, {padded(xs)}).describe(op, dtype_of<T>));

  for (const Op op : {Op::pow, Op::atan2}) {
    std::vector<T> firsts, seconds;
    const auto add = [&](std::pair<T, T> pair) {
      firsts.push_back(pair.first);
      seconds.push_back(pair.second);
    };
    for (const T x : special_values<T>()) {
      for (const T y : special_values<T>()) add({x, y});
    }
    for (int i = 0; i < samples; ++i) add(sampler.any_pair(op));
    table.push_back(measure<T>(op, {padded(firsts), padded(seconds)}).describe(op, dtype_of<T>));
  }
  return table;
}

TEST_CASE_TEMPLATE("elementary functions are within 4 ULP", T, float, double) { measure_all<T>(6000); }

TEST_CASE_TEMPLATE("pow is within 4 ULP when an operand is a constant", T, float, double) {
  Sampler<T> sampler;
  std::vector<T> xs = special_values<T>();
  for (int i = 0; i < 500; ++i) xs.push_back(sampler.any());
  for (const T known : {-3.0, -2.0, -1.0, -0.5, -0.0, 0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 10.0}) {
    measure<T>(Op::pow, {padded(xs), rt::Array::scalar(known)});
    measure<T>(Op::pow, {rt::Array::scalar(known), padded(xs)});
  }
}

TEST_CASE_TEMPLATE("well-known values are exact", T, float, double) {
  const auto apply = [](Op op, T x) {
    const rt::Arrays operands = {padded<T>({x})};
    return Kernel(op, operands, dtype_of<T>, {1, 1})(operands).template data<T>()[0];
  };
  const T infinity = std::numeric_limits<T>::infinity();
  CHECK(apply(Op::exp, 0) == 1);
  CHECK(apply(Op::exp, -infinity) == 0);
  CHECK(apply(Op::expm1, -infinity) == -1);
  CHECK(apply(Op::cos, 0) == 1);
  CHECK(apply(Op::sigmoid, 0) == 0.5);
  CHECK(apply(Op::sigmoid, -infinity) == 0);
  for (const Op op : {Op::tanh, Op::sigmoid, Op::erf}) CHECK(apply(op, infinity) == 1);
  for (const Op op : {Op::tanh, Op::erf}) CHECK(apply(op, -infinity) == -1);
}

TEST_CASE_TEMPLATE("many samples" * doctest::skip(), T, float, double) {
  for (const std::string& row : measure_all<T>(10'000'000)) fmt::print("{}\n", row);
}

}  // namespace
}  // namespace gyre::test
