// Narrow and unsigned integers, against C++'s arithmetic on every pair of some awkward numbers.
#include <limits>

#include "tests/ops/support.h"

namespace gyre {
namespace {

using Wide = __int128_t;

// The elements' values, whatever their dtype.
std::vector<Wide> wide_values(const Tensor& x) {
  std::vector<Wide> values;
  for (const int64_t bits : astype(x, i64).to_vector<int64_t>()) {
    values.push_back(x.dtype() == u64 ? Wide{static_cast<uint64_t>(bits)} : Wide{bits});
  }
  return values;
}

Tensor awkward_integers(DType dtype) {
  const uint64_t top = uint64_t{1} << (8 * size_of(dtype) - 1);
  const std::vector<uint64_t> bits = {1,  2,   3,       7,   8,       15,          31,    32,   63,
                                      64, 100, top - 1, top, top + 1, top / 3 * 5, ~1ULL, ~0ULL};
  return astype(tensor({std::ssize(bits)}, bits), dtype);
}

Wide floor_quotient(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

Wide wrapping_power(Wide base, Wide exponent) {
  if (exponent < 0) return base != 1 && base != -1 ? 0 : exponent % 2 == 0 ? 1 : base;
  uint64_t power = 1;
  for (auto square = static_cast<uint64_t>(base); exponent != 0; exponent /= 2, square *= square) {
    if (exponent % 2 != 0) power *= square;
  }
  return power;
}

struct IntegerCase {
  const char* name;
  Tensor (*op)(Tensor, Tensor);
  Wide (*exact)(Wide, Wide);
};

#define SAME(...) {#__VA_ARGS__, OP(__VA_ARGS__), [](Wide x, [[maybe_unused]] Wide y) -> Wide { return __VA_ARGS__; }}
const IntegerCase integer_cases[] = {
    SAME(x + y),
    SAME(-x - y),
    SAME((x & y) ^ (~x | y)),
    SAME(x < y),
    SAME(x >= y),
    SAME(x == y),
    {"*", OP(x* y), [](Wide x, Wide y) { return Wide{static_cast<uint64_t>(x) * static_cast<uint64_t>(y)}; }},
    {"floor_divide", OP(floor_divide(x, y)), floor_quotient},
    {"%", OP(x % y), [](Wide x, Wide y) { return x - floor_quotient(x, y) * y; }},
    {"pow", OP(pow(x, y)), wrapping_power},
    {"<<", OP(x << y), [](Wide x, Wide y) { return y < 0 || y > 63 ? 0 : Wide{static_cast<uint64_t>(x) << y}; }},
    {">>", OP(x >> y), [](Wide x, Wide y) { return x >> (y < 0 || y > 64 ? 64 : y); }},
    {"minimum", OP(minimum(x, y)), [](Wide x, Wide y) { return std::min(x, y); }},
    {"abs", OP(abs(x)), [](Wide x, Wide) { return x < 0 ? -x : x; }},
    {"sign", OP(sign(x)), [](Wide x, Wide) { return Wide{x < 0 ? -1 : 1}; }},
};
#undef SAME

}  // namespace

TEST_CASE("narrow and unsigned integers compute as C++'s do") {
  for (const DType dtype : {i8, u8, i16, u16, u32, u64}) {
    const Tensor numbers = awkward_integers(dtype), a = repeat(numbers, numbers.size()),
                 b = tile(numbers, {numbers.size()});
    const auto all = [](Tensor x, Tensor y) {
      std::vector<Tensor> results;
      for (const IntegerCase& each : integer_cases) results.push_back(each.op(x, y));
      return results;
    };
    const std::vector<Wide> xs = wide_values(a), ys = wide_values(b);
    for (const std::vector<Tensor>& results : {all(a, b), jit(all)(a, b)}) {
      for (size_t k = 0; k < results.size(); ++k) {
        std::vector<uint64_t> bits;
        for (size_t i = 0; i < xs.size(); ++i)
          bits.push_back(static_cast<uint64_t>(integer_cases[k].exact(xs[i], ys[i])));
        const Tensor want = astype(tensor(a.shape(), bits), results[k].dtype() == boolean ? boolean : dtype);
        const bool same = results[k].spec() == want.spec() && wide_values(results[k]) == wide_values(want);
        CHECK_MESSAGE(same, std::string(integer_cases[k].name), " of ", to_string(dtype));
      }
    }
  }
}

TEST_CASE("integers promote as in NumPy") {
  const auto mixed = [](DType a, DType b) { return (ones({}, a) + ones({}, b)).dtype(); };
  CHECK(mixed(u8, i8) == i16);
  CHECK(mixed(u8, u32) == u32);
  CHECK(mixed(u16, i64) == i64);
  CHECK(mixed(i32, u32) == i64);
  CHECK(mixed(boolean, i8) == i8);
  CHECK(mixed(u64, f32) == f32);
  CHECK_ERROR(DTypeError, "u64 and i32 do not mix", mixed(u64, i32));
  CHECK((ones({}, u8) * 0.5).dtype() == f64);
  CHECK_ERROR(ValueError, "-1 does not fit u32", ones({}, u32) + -1);
  CHECK_ERROR(ValueError, "18446744073709551615 does not fit i64", ones({}, i64) + UINT64_MAX);
  CHECK(Tensor(size_t{5}).dtype() == i64);
  CHECK((ones({}, u64) * UINT64_MAX).item<uint64_t>() == UINT64_MAX);
  CHECK(to_string(Tensor(UINT64_MAX)) == "18446744073709551615");
}

TEST_CASE("reductions of narrow and unsigned integers") {
  const Tensor bytes = full({300}, 255, u8), words = tensor<uint32_t>({3}, {5, 4'000'000'000, 7});
  expect_op(OP(sum(x)), bytes, 0, full({}, 76'500, u64));
  expect_op(OP(cumsum(astype(x, i8))[-1]), bytes, 0, int64_t{-300});
  expect_op(OP(mean(x)), bytes, 0, 255.0);
  expect_op(OP(matmul(x, x)), bytes, 0, full({}, 300 % 256, u8));
  expect_op(OP(max(x) - min(x)), words, 0, full({}, 3'999'999'995, u32));
  expect_op(OP(argmax(x)), words, 0, int64_t{1});
  expect_op(OP(argsort(astype(x, u64) << 32)), words, 0, tensor<int64_t>({3}, {0, 2, 1}));
  expect_op(OP(x.at(y).add(2)(Slice{0, 2})), bytes, ints({2}, {0, 0}), tensor<uint8_t>({2}, {3, 255}));
  expect_op(OP(x.at(y).add(2)(Slice{0, 2})), bytes, 1, tensor<uint8_t>({2}, {255, 1}));
  expect_op(OP(arange_like(x, 0, u32)), words, 0, tensor<uint32_t>({3}, {0, 1, 2}));
  expect_refusal<ZeroDivisionError>(OP(x % y), astype(words, u64), zeros({}, u64));
}

TEST_CASE("a large unsigned index is out of range, not negative") {
  for (const DType dtype : {u32, u64}) {
    expect_op(OP(x[y]), matrix(), ones({}, dtype), floats({3}, {4, 5, 6}));
    expect_refusal<IndexError>(OP(x[y]), matrix(), astype(Tensor(-1), dtype));
    expect_refusal<IndexError>(OP(take(x, y)), matrix(), astype(Tensor(-1), dtype));
  }
}

}  // namespace gyre
