// The unary elementary functions on every f32.
//
// The reference costs far more than the function. So each run of neighbouring floats gets a cheap estimate of it, with
// a bound on that estimate's error, and the reference is called only for a result that might be the worst so far.
#include <doctest/doctest.h>

#include <array>
#include <cstdio>
#include <numeric>

#include "tests/math/kernel.h"
#include "tests/math/ulp.h"

namespace gyre::test {
namespace {

constexpr int run_length = 256;  // a power of two, so that a run's floats are evenly spaced
constexpr int chunk_length = run_length * block;
// Errors below this are those of correct rounding.
constexpr double least_of_interest = 0.51;

// With no early exit, so that it vectorises.
int count_in_run(auto holds) {
  int count = 0;
  for (int i = 0; i < run_length; ++i) count += holds(i);
  return count;
}

class Sweep {
 public:
  explicit Sweep(Op op)
      : op_(op),
        input_(rt::Array::allocate({{chunk_length}, f32})),
        kernel_(op, {input_}, f32, layouts(f32, f32).back()) {}

  const float* input() const { return input_.data<float>(); }
  const Worst& worst() const { return worst_; }

  rt::Array evaluate_chunk(uint32_t first_bits) {
    std::iota(input_.mutable_data<uint32_t>(), input_.mutable_data<uint32_t>() + chunk_length, first_bits);
    return kernel_({input_});
  }

  void judge(const rt::Array& output) {
    for (int i = 0; i < chunk_length; i += run_length) judge_run(input() + i, output.data<float>() + i);
  }

 private:
  double exact(double x) const { return reference<double>(op_, x, 0); }

  void judge_run(const float* x, const float* y) {
    const double at_first = exact(x[0]), at_last = exact(x[run_length - 1]);
    const auto first = static_cast<float>(at_first), last = static_cast<float>(at_last);
    const auto judge_one = [&](int i) { worst_.note(error_of(op_, y[i], exact(x[i])), x[i]); };
    if (std::isnan(first) && std::isnan(last) && count_in_run([&](int i) { return y[i] != y[i]; }) == run_length)
      return;
    if (std::isinf(first) && first == last && count_in_run([&](int i) { return y[i] == first; }) == run_length) return;
    if (!std::isfinite(first) || !std::isfinite(last)) {
      for (int i = 0; i < run_length; ++i) judge_one(i);
      return;
    }

    const bool rotates = (op_ == Op::sin || op_ == Op::cos) && std::abs(x[0]) >= 1;
    bound_errors(y, rotates ? estimate_by_rotation(x, at_first) : estimate_by_parabola(x, at_first, at_last));
    const auto tolerance = static_cast<float>(0.9999 * std::max(worst_.ulp, least_of_interest));
    const float ceiling = is_bounded(op_) ? 1 : INFINITY;
    const auto is_cleared = [&](int i) {
      const int has_sign = (std::bit_cast<int32_t>(y[i]) ^ std::bit_cast<int32_t>(bounds_[i])) >= 0;
      return has_sign & int{std::abs(bounds_[i]) < tolerance} & int{std::abs(y[i]) <= ceiling};
    };
    if (count_in_run(is_cleared) == run_length) return;
    for (int i = 0; i < run_length; ++i) {
      if (is_cleared(i) == 0) judge_one(i);
    }
  }

  // The most ULP that each result can be off, with the sign that it should have.
  void bound_errors(const float* y, double slack) {
    constexpr uint64_t exponent_bits = uint64_t{0x7ff} << 52, reciprocal_ulp = uint64_t{2 * 1023 + 23} << 52;
    for (int i = 0; i < run_length; ++i) {
      const double size = std::max(std::abs(estimates_[i]) - slack, double{std::numeric_limits<float>::min()});
      const auto scale = std::bit_cast<double>(reciprocal_ulp - (std::bit_cast<uint64_t>(size) & exponent_bits));
      // The addend keeps the bound clear of subnormal numbers, which are slow.
      const double bound = (std::abs(y[i] - estimates_[i]) + slack) * scale + 0x1p-40;
      bounds_[i] = static_cast<float>(std::copysign(bound, estimates_[i]));
    }
  }

  // Each estimator returns its bound. This one's error is a cubic, which it measures at both extremes and doubles.
  double estimate_by_parabola(const float* x, double a, double c) {
    constexpr int middle = run_length / 2, last = run_length - 1, extreme = 54;
    const double b = exact(x[middle]);
    const double slope = (b - a) / middle, curvature = ((c - b) / (last - middle) - slope) / last;
    for (int i = 0; i < run_length; ++i) estimates_[i] = a + i * (slope + (i - middle) * curvature);
    auto miss = [&](int i) { return std::abs(estimates_[i] - exact(x[i])); };
    return 2 * (miss(extreme) + miss(last - extreme)) + 0x1p-48 * (std::abs(a) + std::abs(c));
  }

  // By the formulas for a sum of angles, whose second terms serve a whole binade.
  double estimate_by_rotation(const float* x, double value) {
    if (const double spacing = double{x[1]} - x[0]; spacing != spacing_) {
      spacing_ = spacing;
      for (int i = 0; i < run_length; ++i) {
        sines_[i] = std::sin(i * spacing);
        cosines_[i] = std::cos(i * spacing);
      }
    }
    const double slope = op_ == Op::sin ? std::cos(double{x[0]}) : -std::sin(double{x[0]});
    for (int i = 0; i < run_length; ++i) estimates_[i] = value * cosines_[i] + slope * sines_[i];
    return 0x1p-48;
  }

  Op op_;
  rt::Array input_;
  Kernel kernel_;
  Worst worst_;
  double spacing_ = 0;
  std::array<double, run_length> estimates_ = {}, sines_ = {}, cosines_ = {};
  std::array<float, run_length> bounds_ = {};
};

}  // namespace

TEST_CASE("the sweep finds the error that the reference alone finds") {
  for (const Op op : unary_functions) {
    for (const float start : {0.0F, -0.99999F, 0.7F, 3.14F, 88.7F, -103.9F, -1e4F, 1e30F, 3.402e38F}) {
      // With the true results, and then with one that is five steps off.
      for (const uint32_t damage : {0, 5}) {
        Sweep sweep(op);
        rt::Array output = sweep.evaluate_chunk(std::bit_cast<uint32_t>(start) / run_length * run_length);
        output.mutable_data<uint32_t>()[1000] += damage;
        sweep.judge(output);
        double worst = least_of_interest;
        for (int i = 0; i < chunk_length; ++i) {
          worst = std::max(worst, error_of(op, output.data<float>()[i], reference<double>(op, sweep.input()[i], 0)));
        }
        INFO(info(op).name, " from ", start, ", damaged by ", damage);
        CHECK(std::max(sweep.worst().ulp, least_of_interest) == worst);
      }
    }
  }
}

TEST_CASE("every f32") {
  for (const Op op : unary_functions) {
    SUBCASE(std::string(info(op).name).c_str()) {
      Sweep sweep(op);
      for (uint64_t first = 0; first <= UINT32_MAX; first += chunk_length) sweep.judge(sweep.evaluate_chunk(first));
      fmt::print("{}\n", sweep.worst().describe(op, f32));
      std::fflush(stdout);
      CHECK(sweep.worst().ulp <= allowed_ulp);
    }
  }
}

}  // namespace gyre::test
