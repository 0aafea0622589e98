// The ops that have one right answer, against the reference kernels, at the edges of each dtype.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>

#include "runtime/format.h"
#include "runtime/interpreter/evaluate.h"
#include "tests/math/kernel.h"

namespace gyre::test {
namespace {

using rt::Array;
using rt::Op;

constexpr DType all_dtypes[] = {f32, f64, i32, i64, boolean, i8, u8, i16, u16, f16, bf16, u32, u64};

Array cast_to(const Array& x, DType dtype) { return rt::evaluate(Op::cast, {x}, rt::NewType::of(dtype, {})); }

Array element_of(const Array& x, int64_t i) {
  return Array::copy_of(x.data<char>() + (x.size() == 1 ? 0 : i) * size_of(x.dtype()), {{}, x.dtype()});
}

// Every layout gives the bits of the reference kernel, but for which NaN it is.
void expect_reference(Op op, const rt::Arrays& operands, DType to) {
  const Array expected = op == Op::cast ? cast_to(operands[0], to) : rt::evaluate(op, operands);
  const Array expected_number = cast_to(expected, f64);
  const size_t bytes = size_of(to);
  for (const Layout layout : layouts(operands.back().dtype(), to)) {
    const Array got = Kernel(op, operands, to, layout)(operands);
    const Array number = cast_to(got, f64);
    std::string difference;
    for (int64_t i = 0; i < got.size() && difference.empty(); ++i) {
      if (std::memcmp(got.data<char>() + i * bytes, expected.data<char>() + i * bytes, bytes) == 0) continue;
      if (std::isnan(number.data<double>()[i]) && std::isnan(expected_number.data<double>()[i])) continue;
      difference = fmt::format("{} of {} {}, {} in {} lanes gives {} {}, not {}", info(op).name, operands[0].dtype(),
                               rt::to_string(element_of(operands[0], i)), rt::to_string(element_of(operands.back(), i)),
                               layout.lanes, to, number.data<double>()[i], expected_number.data<double>()[i]);
    }
    CHECK(difference == "");
  }
}

// Each power of two, and the ties of narrower floats above it, with their neighbours.
std::vector<int64_t> integers_near_ties() {
  std::vector<int64_t> numbers;
  for (int power = 0; power < 64; ++power) {
    const uint64_t base = uint64_t{1} << power;
    for (const uint64_t above : {uint64_t{0}, base >> 8, 3 * (base >> 8), base >> 11, 3 * (base >> 11), base >> 24}) {
      for (const uint64_t n : {base + above - 1, base + above, base + above + 1}) {
        numbers.insert(numbers.end(), {static_cast<int64_t>(n), static_cast<int64_t>(-n)});
      }
    }
  }
  return numbers;
}

template <class T>
std::vector<T> floats_near_ties() {
  const T infinity = std::numeric_limits<T>::infinity();
  std::vector<T> numbers = {0, -T{0}, infinity, -infinity, NAN, -NAN, std::numeric_limits<T>::signaling_NaN()};
  for (const int power : {-1074, -150, -149, -135, -134, -133, -127, -126, -26, -25, -24, -15, -14, -1,  0,  1,
                          6,     7,    8,    14,   15,   16,   23,   30,   31,  32,  52,  62,  63,  127, 128}) {
    for (const double factor :
         {1.0, 1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1p-11, 1 + 0x3p-11, 1.25, 1.5, 2 - 0x1p-8, 2 - 0x1p-11}) {
      const auto x = static_cast<T>(std::ldexp(factor, power));
      for (const T near : {std::nextafter(x, T{0}), x, std::nextafter(x, infinity)})
        numbers.insert(numbers.end(), {near, -near});
    }
  }
  return numbers;
}

Array edges_of(DType dtype) {
  if (dtype == f32) return padded(floats_near_ties<float>());
  if (dtype == f64) return padded(floats_near_ties<double>());
  return cast_to(is_float(dtype) ? edges_of(f32) : padded(integers_near_ties()), dtype);
}

// Half small numbers and half edges, with no zero if they are to divide integers.
Array mixture(DType dtype, unsigned seed, bool zeros = true) {
  std::mt19937 random(seed);
  std::vector<double> small(30 * block);
  for (double& x : small) x = (static_cast<int>(random() % 141) - 70) / (random() % 2 == 0 ? 1.0 : 10.0);
  Array numbers = cast_to(padded(small), dtype);
  numbers.make_unique();
  const Array edges = edges_of(dtype);
  const size_t bytes = size_of(dtype);
  for (int64_t i = 0; i < numbers.size(); ++i) {
    const size_t edge = random() % (random() % 4 == 0 ? 8 : edges.size());
    if (random() % 2 == 0)
      std::memcpy(numbers.mutable_data<char>() + i * bytes, edges.data<char>() + edge * bytes, bytes);
  }
  if (zeros || is_float(dtype)) return numbers;
  return rt::evaluate(Op::select, {cast_to(numbers, boolean), numbers, cast_to(Array::scalar(-1), dtype)});
}

TEST_CASE("casts between all dtypes") {
  for (const DType from : all_dtypes) {
    for (const DType to : all_dtypes) expect_reference(Op::cast, {edges_of(from)}, to);
  }
}

TEST_CASE("every f16 and bf16 widens exactly and comes back") {
  std::vector<uint16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), 0);
  for (const DType half : {f16, bf16}) {
    const Array all = padded(patterns, half);
    expect_reference(Op::cast, {all}, f32);
    expect_reference(Op::cast, {cast_to(all, f32)}, half);
  }
}

TEST_CASE("division rounds down, whatever the signs and sizes") {
  for (const DType dtype : {f32, f64, i32, i64}) {
    for (const Op op : {Op::floor_div, Op::mod})
      expect_reference(op, {mixture(dtype, 1), mixture(dtype, 2, false)}, dtype);
  }
}

TEST_CASE("integer division by constants") {
  for (const DType dtype : {i32, i64}) {
    const int64_t most = std::numeric_limits<int64_t>::max() >> (dtype == i32 ? 32 : 0);
    const Array dividends = edges_of(dtype);
    for (const int64_t d : std::initializer_list<int64_t>{1, 2, 3, 5, 7, 10, 15, 64, 641, 1000003, most / 2 + 2, most,
                                                          -1, -2, -7, -10, -most, -most - 1}) {
      for (const Op op : {Op::floor_div, Op::mod})
        expect_reference(op, {dividends, cast_to(Array::scalar(d), dtype)}, dtype);
    }
  }
}

TEST_CASE("shifts and integer powers, by tensors and by constants") {
  for (const DType dtype : {i32, i64}) {
    for (const Op op : {Op::shift_left, Op::shift_right, Op::shift_right_unsigned, Op::pow}) {
      const Array x = mixture(dtype, 3);
      expect_reference(op, {x, mixture(dtype, 4)}, dtype);
      for (const int known : {-2, -1, 0, 1, 5, 31, 32, 63, 64}) {
        expect_reference(op, {x, cast_to(Array::scalar(known), dtype)}, dtype);
        expect_reference(op, {cast_to(Array::scalar(known), dtype), x}, dtype);
      }
    }
  }
}

TEST_CASE("the cheap forms beside a float constant keep NaN and rounding") {
  for (const DType dtype : {f32, f64}) {
    for (const double known : {2.0, -0.25, 3.0, 0x1p-126, 0x1p127, 0x1p-140, 0x1p1023, double{NAN}}) {
      const Array x = edges_of(dtype), constant = cast_to(Array::scalar(known), dtype);
      for (const Op op : {Op::div, Op::min, Op::max, Op::mod}) {
        expect_reference(op, {x, constant}, dtype);
        expect_reference(op, {constant, x}, dtype);
      }
    }
  }
}

}  // namespace
}  // namespace gyre::test
