#include <gyre/fmt.h>

#include <sstream>

#include "tests/ops/support.h"

namespace gyre {

TEST_CASE("promotion") {
  const Tensor whole = arange(3), real = ones({3}), truth = whole > 0;
  CHECK((real * 0.5).dtype() == f32);
  CHECK((whole + int64_t{1}).dtype() == i32);
  CHECK((whole * 0.5).dtype() == f64);
  CHECK((whole * 0.5F).dtype() == f32);
  CHECK((astype(whole, i64) + real).dtype() == f32);
  CHECK((real + Tensor(0.5)).dtype() == f64);
  expect_same(whole / 2, tensor<double>({3}, {0, 0.5, 1}));
  expect_same(truth + truth, ints({3}, {0, 2, 2}));
  CHECK((whole + (int64_t{1} << 40)).to_vector<int64_t>()[2] == (int64_t{1} << 40) + 2);
  expect_same(where(truth, astype(whole, u8), 255), tensor<uint8_t>({3}, {255, 1, 2}));
  CHECK_ERROR(DTypeError, "astype", astype(whole, f16) + 1);
  CHECK_ERROR(DTypeError, "f16 and f32 do not mix", astype(real, f16) * real);
  CHECK_ERROR(DTypeError, "condition is f32", where(real, 1, 2));
  CHECK_ERROR(ShapeError, "arithmetic_test.cc:", real + ones({2}));
}

TEST_CASE("elementwise ops") {
  const Tensor x = floats({5}, {-2.5, -0.5, 0, 1.5, NAN}), n = ints({3}, {-7, 0, 6});
  expect_op(OP(round(x)), x, 0, floats({5}, {-2, 0, 0, 2, NAN}));
  expect_op(OP(sign(x)), x, 0, floats({5}, {-1, -1, 0, 1, NAN}));
  expect_op(OP(clip(x, -1, y)), x, 1, floats({5}, {-1, -0.5, 0, 1, NAN}));
  expect_op(OP(pow(x, 2)), x, 0, floats({5}, {6.25, 0.25, 0, 2.25, NAN}));
  expect_op(OP(isnan(x) + 2 * isinf(1 / x) + 4 * isfinite(x)), x, 0, ints({5}, {4, 4, 6, 4, 1}));
  expect_op(OP((x > y) + 2 * (x >= y) + 4 * (x != y)), x, 0, ints({5}, {4, 4, 2, 7, 4}));
  expect_op(OP(10 * floor_divide(x, y) + x % y), n, 4, ints({3}, {-19, 0, 12}));
  expect_op(OP((~x << 2 ^ 1) >> y), n, 1, ints({3}, {12, -2, -14}));
  expect_op(OP(logical_xor(x, y) | !x), n, 1, tensor<bool>({3}, {false, true, false}));
  expect_op(OP(atan2(x, y)), 1.0, -1.0, 0.75 * M_PI);
  const Tensor holes = where(arange(19) % 9 == 0, NAN, -7.0F);  // in a vector's body and in its tail
  expect_op(OP(maximum(x, y)), holes, -6.0F, holes + 1);
  expect_op(OP(maximum(y, x)), holes, -6.0F, holes + 1);
  expect_refusal<ZeroDivisionError>(OP(y % x), n, 1);
}

TEST_CASE("reductions") {
  const Tensor d = matrix(), empty = zeros({2, 0});
  expect_op(OP(sum(x, -1, true)), d, 0, floats({2, 1}, {6, 15}));
  expect_op(OP(prod(x, {0, 1})), d, 0, 720.0F);
  expect_op(OP(sum(x > 2) + min(x) + max(x, 0)), d, 0, floats({3}, {9, 10, 11}));
  expect_op(OP(mean(x, 0) + var(x) + stddev(x, 0)), d, 0, floats({3}, {4, 5, 6}) + 35.0 / 12);
  expect_op(OP(all(x > 1, 1) + 2 * any(x > 5, 1)), d, 0, ints({2}, {0, 3}));
  expect_op(OP(argmax(x, {}, true)), d, 0, tensor<int64_t>({1, 1}, {5}));
  expect_op(OP(argmin(abs(x - 3.5), 1)), d, 0, tensor<int64_t>({2}, {2, 0}));
  expect_op(OP(cumsum(x, 0)), d, 0, floats({2, 3}, {1, 2, 3, 5, 7, 9}));
  expect_op(OP(sum(x, 1) + prod(x, 1) + all(x, 1) + any(x, 1)), empty, 0, floats({2}, {2, 2}));
  expect_refusal<ShapeError>(OP(max(x, 1)), empty, 0);
  expect_refusal<ShapeError>(OP(sum(x, 2)), d, 0);
  expect_refusal<ShapeError>(OP(sum(x, {1, -1})), d, 0);
}

TEST_CASE("softmax and logsumexp do not overflow") {
  const Tensor x = floats({2, 2}, {1000, 1000, -INFINITY, 0});
  expect_op(OP(softmax(x)), x, 0, floats({2, 2}, {0.5, 0.5, 0, 1}));
  expect_op(OP(log_softmax(x)), x, 0, floats({2, 2}, {-M_LN2, -M_LN2, -INFINITY, 0}));
  expect_op(OP(logsumexp(x, 1)), floats({3, 2}, {90, 90, -INFINITY, -INFINITY, INFINITY, 0}), 0,
            floats({3}, {90 + M_LN2, -INFINITY, INFINITY}));
  expect_same(logsumexp(zeros({0})), -INFINITY);
}

TEST_CASE("matmul takes vectors on either side") {
  const Tensor row = floats({2}, {1, -1}), column = floats({3}, {1, 0, 2});
  expect_op(OP(matmul(x, y)), matrix(), column, floats({2}, {7, 16}));
  expect_op(OP(matmul(x, y)), row, stack({matrix(), 2 * matrix()}), floats({2, 3}, {-3, -3, -3, -6, -6, -6}));
  expect_op(OP(matmul(x, y)), column, column, 5.0F);
  expect_op(OP(outer(x, y)), row, column, floats({2, 3}, {1, 0, 2, -1, 0, -2}));
  expect_refusal<ShapeError>(OP(matmul(x, y)), matrix(), row);
}

TEST_CASE("random tensors follow from their seeds, and have the right moments") {
  const Tensor uniform = random_uniform({20'000}, 1), normal = random_normal({20'000}, 1, f64);
  CHECK(bool(all((uniform >= 0) & (uniform < 1))));
  CHECK(bool(abs(mean(uniform) - 0.5) < 0.01));
  CHECK(bool(abs(mean((uniform - 0.5) * (random_uniform({20'000}, 2) - 0.5))) < 0.003));
  CHECK(bool((abs(mean(normal)) < 0.03) & (abs(var(normal) - 1) < 0.04)));
  const Tensor dice = random_integers({6000}, 3, -2, 4);
  CHECK(bool(all(abs(sum(one_hot(dice + 2, 6), 0) - 1000) < 120)));
  expect_op(OP(random_uniform({2, 20}, x)), 1, 0, reshape(uniform(Slice{0, 40}), {2, 20}));
  CHECK_THROWS_AS(random_integers({1}, 0, 0, 257, u8), ValueError);
  CHECK_THROWS_AS(random_uniform({1}, 0.5), DTypeError);
}

TEST_CASE("tensors print through streams and fmt") {
  std::ostringstream out;
  out << matrix() << ' ' << 1 << ' ' << matrix().spec();
  CHECK(out.str() == "[[1. 2. 3.]\n [4. 5. 6.]] 1 f32[2, 3]");
  CHECK(fmt::format("{} {}", arange(3), Tensor()) == "[0 1 2] <undefined>");
}

}  // namespace gyre
