#include <gyre/error.h>

#include <bit>
#include <cmath>
#include <random>

#include "runtime/format.h"
#include "tests/runtime/support.h"

namespace gyre::rt {
namespace {

Numbers binary(Op op, const Numbers& a, const Numbers& b, DType dtype) {
  return numbers_in(evaluate(op, {vector_of(a, dtype), vector_of(b, dtype)}));
}

// Small integers, so that any order of summing them is exact.
Array small_integers(const Shape& shape, DType dtype) {
  std::minstd_rand random(shape.elements() + 1);
  Numbers values(shape.elements());
  for (double& value : values) value = static_cast<double>(random() % 17) - 8;
  return array_of(shape, values, dtype);
}

uint16_t half_bits(const Array& x, DType dtype) { return *converted(x, dtype).data<uint16_t>(); }

}  // namespace

TEST_CASE("integers wrap, round down and refuse zero") {
  CHECK(binary(Op::add, {INT32_MAX}, {1}, i32) == Numbers{INT32_MIN});
  CHECK(binary(Op::floor_div, {7, -7, 7, -7, INT32_MIN}, {2, 2, -2, -2, -1}, i32) == Numbers{3, -4, -4, 3, INT32_MIN});
  CHECK(binary(Op::mod, {7, -7, 7, -7, INT32_MIN}, {2, 2, -2, -2, -1}, i32) == Numbers{1, 1, -1, -1, 0});
  CHECK(binary(Op::pow, {3, 2, 1, -1, 0, 0, 2}, {4, -1, -5, -3, -1, 0, 32}, i32) == Numbers{81, 0, 1, -1, 0, 1, 0});
  CHECK(binary(Op::shift_left, {1, 1, 1}, {31, 32, -1}, i32) == Numbers{INT32_MIN, 0, 0});
  CHECK(binary(Op::shift_right, {-8, -8, 8}, {1, 64, -1}, i64) == Numbers{-4, -1, 0});
  CHECK(binary(Op::shift_right_unsigned, {-8, -8, -8, 8}, {28, 0, 32, -1}, i32) == Numbers{15, -8, 0, 0});
  CHECK_THROWS_AS(binary(Op::mod, {1, 2}, {1, 0}, i64), ZeroDivisionError);
  CHECK(binary(Op::mod, {}, {0}, i64).empty());
  CHECK(binary(Op::floor_div, {1, -7.5, 1}, {0.1, 2, 0}, f64) == Numbers{9, -4, INFINITY});
  CHECK(binary(Op::mod, {-7.5, 7.5}, {2, -2}, f64) == Numbers{0.5, -0.5});
}

TEST_CASE("casts saturate, wrap and round once") {
  const Array floats = vector_of({NAN, INFINITY, -1e30, -2.9, 300});
  CHECK(numbers_in(converted(floats, i32)) == Numbers{0, INT32_MAX, INT32_MIN, -2, 300});
  CHECK(numbers_in(converted(floats, u8)) == Numbers{0, 255, 0, 0, 255});
  CHECK(converted(floats, i64).data<int64_t>()[1] == INT64_MAX);
  CHECK(numbers_in(converted(floats, boolean)) == Numbers(5, 1));
  CHECK(numbers_in(converted(vector_of({300, -1}, i32), u8)) == Numbers{44, 255});

  CHECK(half_bits(Array::scalar(65519.0F), f16) == 0x7bff);
  CHECK(half_bits(Array::scalar(65520.0F), f16) == 0x7c00);
  CHECK(half_bits(Array::scalar(0x1p-25F), f16) == 0);
  CHECK(half_bits(Array::scalar(1 + 0x1p-11), f16) == 0x3c00);
  CHECK(half_bits(Array::scalar(1 + 0x1p-11 + 0x1p-40), f16) == 0x3c01);
  CHECK(half_bits(Array::scalar(1e300), bf16) == 0x7f80);
  CHECK(half_bits(Array::scalar((int64_t{257} << 52) + 1), bf16) == 0x5d81);

  const Array patterns = converted(evaluate(Op::iota, {}, NewType::of(i32, {65536})), u16);
  for (const DType dtype : {f16, bf16}) {
    const Array wide = converted(Array::copy_of(patterns.data(), {{65536}, dtype}), f32), back = converted(wide, dtype);
    int changed = 0;
    for (int i = 0; i < 65536; ++i) changed += !std::isnan(wide.data<float>()[i]) && back.data<uint16_t>()[i] != i;
    CHECK(changed == 0);
  }
}

TEST_CASE("f32 elementary functions are within one ULP") {
  std::vector<float> xs = {0.0F, -0.0F, 1, -1, INFINITY, -INFINITY, NAN, 88.72F, -103.9F, 0x1p20F, 1e-45F};
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 200'003)
    xs.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  for (int turns = 1; turns < 600'000; turns += 101) xs.push_back(static_cast<float>(turns * M_PI_2));
  const std::pair<Op, double (*)(double)> functions[] = {
      {Op::exp, std::exp},   {Op::expm1, std::expm1},
      {Op::log, std::log},   {Op::log1p, std::log1p},
      {Op::sin, std::sin},   {Op::cos, std::cos},
      {Op::tanh, std::tanh}, {Op::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }}};
  for (const auto& [op, reference] : functions) {
    const Array ys = evaluate(op, {Array::copy_of(xs.data(), {{std::ssize(xs)}, f32})});
    std::string wrong;
    for (size_t i = 0; i < xs.size() && wrong.empty(); ++i) {
      const float got = ys.data<float>()[i], want = static_cast<float>(reference(xs[i]));
      const int64_t ulps = int64_t{std::bit_cast<int32_t>(got)} - std::bit_cast<int32_t>(want);
      if (std::isnan(want) ? !std::isnan(got) : std::abs(ulps) > 1)
        wrong = fmt::format("{}({}) = {}", info(op).name, xs[i], got);
    }
    CHECK_MESSAGE(wrong.empty(), wrong);
  }
}

TEST_CASE("f64 elementary functions are within three ULP, and f32 powers within one") {
  std::vector<double> xs = {0.0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, 709.78, 709.79, -745.1, -745.2, 5e-324};
  for (uint64_t step = 1; step < 4000; ++step) {
    const double fraction = static_cast<double>(step * 0x9e3779b97f4a7c15) * 0x1p-64;
    xs.insert(xs.end(), {std::bit_cast<double>(step * 0x9e3779b97f4a7c15), 4 * fraction - 2, 1500 * fraction - 750});
  }
  const std::pair<Op, long double (*)(long double)> functions[] = {
      {Op::exp, expl},     {Op::expm1, expm1l}, {Op::log, logl},
      {Op::log1p, log1pl}, {Op::tanh, tanhl},   {Op::sigmoid, [](long double x) { return 1 / (1 + expl(-x)); }}};
  const Array inputs = Array::copy_of(xs.data(), {{std::ssize(xs)}, f64});
  for (const auto& [op, reference] : functions) {
    const Array ys = evaluate(op, {inputs});
    for (size_t i = 0; i < xs.size(); ++i) {
      const double got = ys.data<double>()[i], want = static_cast<double>(reference(xs[i]));
      const uint64_t ulps = std::bit_cast<uint64_t>(got) - std::bit_cast<uint64_t>(want) + 3;
      REQUIRE_MESSAGE((std::isnan(want) ? std::isnan(got) : ulps <= 6), info(op).name, " of ", xs[i], " is ", got);
    }
  }

  const Array bases = evaluate(Op::cast, {inputs}, NewType{f32});
  for (const float exponent : {0.0F, 0.5F, -3.0F, 13.1F, 250.0F, INFINITY, NAN}) {
    const Array ys = evaluate(Op::pow, {bases, Array::scalar(exponent)});
    for (size_t i = 0; i < xs.size(); ++i) {
      const float base = bases.data<float>()[i], got = ys.data<float>()[i];
      const auto want = static_cast<float>(std::pow(double{base}, double{exponent}));
      const uint32_t ulps = std::bit_cast<uint32_t>(got) - std::bit_cast<uint32_t>(want) + 1;
      REQUIRE_MESSAGE((std::isnan(want) ? std::isnan(got) : ulps <= 2), base, " to ", exponent, " is ", got);
    }
  }
}

TEST_CASE("the quick formulas of two arguments agree with the C library") {
  Numbers xs = {0.0, -0.0, 1, -1, 0.1, 3, -7.5, 10, 1e30, 1e-40, 1e300, 5e-324, INFINITY, -INFINITY, NAN};
  for (uint64_t step = 1; step < 30; ++step) {
    const double fraction = static_cast<double>(step * 0x9e3779b97f4a7c15) * 0x1p-64;
    xs.insert(xs.end(), {4 * fraction - 2, 1500 * fraction - 750});
  }
  const int64_t n = std::ssize(xs);
  const auto floored = [](long double a, long double b) {
    const long double rest = fmodl(a, b);
    return copysignl(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest, b);
  };
  const std::pair<Op, long double (*)(long double, long double)> functions[] = {
      {Op::pow, powl}, {Op::atan2, atan2l}, {Op::mod, floored}};
  for (const DType dtype : {f32, f64}) {
    const Array column = array_of({n, 1}, xs, dtype);
    const Numbers given = numbers_in(column);
    for (const auto& [op, reference] : functions) {
      const Numbers found = numbers_in(evaluate(op, {column, column.reshaped({n})}));
      for (int64_t i = 0; i < n * n; ++i) {
        const auto wide = static_cast<double>(reference(given[i / n], given[i % n]));
        const double want = dtype == f32 ? static_cast<float>(wide) : wide, got = found[i];
        const uint64_t most = dtype == f32 ? uint64_t{1} << 29 : 3;
        const uint64_t apart = std::bit_cast<uint64_t>(got) - std::bit_cast<uint64_t>(want) + most;
        REQUIRE_MESSAGE((std::isnan(want) ? std::isnan(got) : apart <= 2 * most), info(op).name, " of ", given[i / n],
                        " and ", given[i % n], " is ", got);
      }
    }
  }
  CHECK(binary(Op::pow, {10, 3, 7, 2, 49}, {22, 33, 18, -1074, 0.5}, f64) ==
        Numbers{1e22, 5559060566555523, 1628413597910449, 5e-324, 7});
  const Array huge = Array::scalar((int64_t{1} << 60) + 1), three = Array::scalar(int64_t{3});
  CHECK(to_integer(evaluate(Op::floor_div, {huge, three})) == 384307168202282325);
  CHECK(to_integer(evaluate(Op::mod, {huge, three})) == 2);
}

TEST_CASE("NaN is never lost, wherever it lies") {
  for (int at = 0; at < 70; ++at) {
    Numbers values(70, -6);
    values[at] = NAN;
    const Array x = vector_of(values), other = vector_of({-6});
    for (const Op op : {Op::min, Op::max}) {
      CHECK(std::isnan(numbers_in(evaluate(op, {x, other}))[at]));
      CHECK(std::isnan(numbers_in(evaluate(op, {other, x}))[at]));
    }
    CHECK(std::isnan(numbers_in(evaluate(Op::reduce_max, {x}, Reduction{1}))[0]));
    CHECK(to_integer(evaluate(Op::argmin, {x}, Reduction{1})) == at);
    CHECK(evaluate(Op::argmax, {x.reshaped({35, 2})}, Reduction{1, i32}).data<int32_t>()[at % 2] == at / 2);
  }
}

TEST_CASE("broadcasts and sums agree with plain loops") {
  const int64_t n = 3, m = 300, k = 530;
  const Array a = small_integers({n, 1, k}, f32), b = small_integers({m, 1}, f32), c = evaluate(Op::sub, {a, b});
  Numbers middle(n * k), ends(m);
  for (int64_t i = 0; i < n * m * k; ++i) {
    const double value = a.data<float>()[i / (m * k) * k + i % k] - b.data<float>()[i / k % m];
    middle[i / (m * k) * k + i % k] += value;
    ends[i / k % m] += value;
  }
  CHECK(numbers_in(evaluate(Op::reduce_sum, {c}, Reduction{0b010})) == middle);
  CHECK(numbers_in(evaluate(Op::reduce_sum, {c}, Reduction{0b101})) == ends);

  const Array tenths = evaluate(Op::broadcast, {Array::scalar(0.1F)}, NewType::of(f32, {1'000'000}));
  CHECK(numbers_in(evaluate(Op::reduce_sum, {tenths}, Reduction{1}))[0] == doctest::Approx(1e5).epsilon(1e-6));
}

TEST_CASE("matrix products agree with plain loops at awkward sizes") {
  for (const DType dtype : {f32, f64, i32, i64}) {
    for (const auto& [m, k, n] : {std::array<int64_t, 3>{5, 37, 1}, {2, 7, 19}, {7, 259, 17}, {243, 3, 5}, {4, 0, 2}}) {
      const Array a = small_integers({2, 1, m, k}, dtype), b = small_integers({3, k, n}, dtype);
      const Numbers x = numbers_in(a), y = numbers_in(b);
      Numbers want(6 * m * n);
      for (int64_t at = 0; at < 6 * m * n; ++at) {
        const int64_t batch = at / (m * n), i = at / n % m, j = at % n;
        for (int64_t p = 0; p < k; ++p) want[at] += x[(batch / 3 * m + i) * k + p] * y[(batch % 3 * k + p) * n + j];
      }
      CHECK(numbers_in(evaluate(Op::matmul, {a, b})) == want);
    }
  }
}

TEST_CASE("a scatter writes in place only when it may, and not at all if it faults") {
  Arrays operands = {vector_of({1, 2, 3}), vector_of({7, 8}), vector_of({0, 3}, i32)};
  CHECK_THROWS_AS(evaluate_in_place(Op::scatter, absl::MakeSpan(operands), Indexing{}), IndexError);
  CHECK(numbers_in(evaluate(Op::scatter, operands, Indexing{0, Bounds::zero})) == Numbers{7, 2, 3});
  CHECK(numbers_in(operands[0]) == Numbers{1, 2, 3});
  const void* elements = operands[0].data();
  const Array result = evaluate_in_place(Op::scatter_add, absl::MakeSpan(operands), Indexing{0, Bounds::clamp});
  CHECK(result.data() == elements);
  CHECK(numbers_in(result) == Numbers{8, 2, 11});
}

TEST_CASE("the compiler's own ops") {
  const Array indices = vector_of({-1, 9, 0}, i32), active = vector_of({1, 0, 0}, boolean);
  CHECK(numbers_in(evaluate(Op::check_index, {indices, active}, IndexCheck{4, 0})) == Numbers{3, 0, 0});
  CHECK_ERROR(IndexError, "scatter: index 9 is out of range for axis 1 of size 4; use -4 to 3 (in loop 'walk')",
              evaluate(Op::check_index, {indices}, IndexCheck{4, 1, {Op::scatter, "walk"}}));
  CHECK(numbers_in(evaluate(Op::check_divisor, {indices, active})) == Numbers{-1, 1, 1});
  CHECK_THROWS_AS(evaluate(Op::check_divisor, {indices}), ZeroDivisionError);
  const Assembly interleaved{{4}, {{{0, 2, 2}}, {{3, 2, -2}}}};
  CHECK(numbers_in(evaluate(Op::assemble, {vector_of({1, 2}), vector_of({3, 4})}, interleaved)) == Numbers{1, 4, 2, 3});
}

TEST_CASE("arrays print as NumPy's do") {
  CHECK(to_string(array_of({2, 2}, {1, 2.5, -3, 0.125})) == "[[ 1.     2.5  ]\n [-3.     0.125]]");
  CHECK(to_string(vector_of({0.1, 1.0 / 3, NAN})) == "[0.1        0.33333334        nan]");
  CHECK(to_string(vector_of({1e-5, 2.5}, f64)) == "[1.0e-05 2.5e+00]");
  CHECK(to_string(vector_of({1, 0}, boolean)) == "[ True False]");
  CHECK(to_string(array_of({2, 1, 1}, {1, 20}, u8)) == "[[[ 1]]\n\n [[20]]]");
  CHECK(to_string(evaluate(Op::iota, {}, NewType::of(i32, {2000}))) == "[   0    1    2 ... 1997 1998 1999]");
  CHECK(to_string(Array::scalar(21.0F)) == "21.0");
  CHECK(to_string(Array::scalar(1e-5)) == "1e-05");
  CHECK(to_string(Array::scalar(1.0 / 3)) == "0.3333333333333333");
  CHECK(to_string(vector_of({})) == "[]");
}

}  // namespace gyre::rt
