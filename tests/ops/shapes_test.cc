#include "tests/ops/support.h"

namespace gyre {

TEST_CASE("creation") {
  expect_op(OP(arange(7, 0, -3)), 0, 0, ints({3}, {7, 4, 1}));
  expect_op(OP(arange(0, 1, 0.25F)), 0, 0, floats({4}, {0, 0.25, 0.5, 0.75}));
  expect_op(OP(linspace(1, 2, 3)), 0, 0, floats({3}, {1, 1.5, 2}));
  expect_op(OP(eye(2, i32)), 0, 0, ints({2, 2}, {1, 0, 0, 1}));
  expect_op(OP(full_like(x, y) + arange_like(x, -1)), matrix(), 7, floats({2, 3}, {7, 8, 9, 7, 8, 9}));
  expect_op(OP(one_hot(x, 2, i32)), ints({3}, {1, 2, -1}), 0, ints({3, 2}, {0, 1, 0, 0, 0, 0}));
  expect_same(arange(3, 3), zeros({0}, i32));
  CHECK(arange(INT64_MIN, INT64_MAX, INT64_MAX).to_vector<int64_t>() ==
        std::vector<int64_t>{INT64_MIN, -1, INT64_MAX - 1});
  CHECK_THROWS_AS(arange(0, 5, 0), ValueError);
  CHECK_THROWS_AS(arange(0.0, NAN), ValueError);
  CHECK_THROWS_AS(arange(300, u8), ValueError);
  CHECK_THROWS_AS(arange(INT64_MAX), LimitError);
  CHECK_THROWS_AS(eye(int64_t{1} << 31), LimitError);
  CHECK_THROWS_AS(zeros({int64_t{1} << 32, int64_t{1} << 32}), LimitError);
  CHECK_ERROR(ShapeError, "arange_like", arange(any_dim));
  CHECK_ERROR(ShapeError, "zeros_like", zeros({any_dim, 2}));
}

TEST_CASE("reshapes and transposes") {
  const Tensor d = matrix(), turned = floats({3, 2}, {1, 4, 2, 5, 3, 6});
  expect_op(OP(reshape(x, {-1, 2})), d, 0, floats({3, 2}, {1, 2, 3, 4, 5, 6}));
  expect_op(OP(reshape_like(transpose(x), x)), d, 0, reshape(turned, {2, 3}));
  expect_op(OP(squeeze(expand_dims(x, {0, -1, 2}), {0, 2})), d, 0, reshape(d, {2, 3, 1}));
  expect_op(OP(moveaxis(expand_dims(x, 2), 0, -1)), d, 0, reshape(turned, {3, 1, 2}));
  expect_op(OP(swapaxes(astype(x, bf16), 0, 1)), d, 0, astype(turned, bf16));
  expect_op(OP(broadcast_like(y, x)), d, floats({2, 1}, {1, 2}), floats({2, 3}, {1, 1, 1, 2, 2, 2}));
  expect_refusal<ShapeError>(OP(reshape(x, {4, -1})), d, 0);
  expect_refusal<ShapeError>(OP(squeeze(x, 0)), d, 0);
  expect_refusal<ShapeError>(OP(transpose(x, {0})), d, 0);
  expect_refusal<ShapeError>(OP(broadcast_to(x, {3, 3})), d, 0);
  CHECK_THROWS_AS(expand_dims(zeros({1, 1, 1, 1, 1, 1, 1, 1}), 0), ShapeError);
}

TEST_CASE("joining, cutting and repeating") {
  const Tensor d = matrix(), pair = floats({2}, {1, 2});
  expect_op(OP(concatenate({x, y, x}, -1)), floats({2, 1}, {1, 2}), zeros({2, 0}), floats({2, 2}, {1, 1, 2, 2}));
  expect_op(OP(stack({x, y}, 1)), pair, ints({2}, {3, 4}), floats({2, 2}, {1, 3, 2, 4}));
  expect_op(OP(split(x, 3, 1)[2]), d, 0, floats({2, 1}, {3, 6}));
  expect_op(OP(split_at(x, {1}, 1)[1]), d, 0, floats({2, 2}, {2, 3, 5, 6}));
  expect_op(OP(flip(x, 1)), d, 0, floats({2, 3}, {3, 2, 1, 6, 5, 4}));
  expect_op(OP(roll(x, -4, 1)), d, 0, floats({2, 3}, {2, 3, 1, 5, 6, 4}));
  expect_op(OP(roll(x, 2)), d, 0, d);
  expect_op(OP(pad(x, {{1, 0}, {0, 1}}, y)), reshape(pair, {1, 2}), 9, floats({2, 3}, {9, 9, 9, 1, 2, 9}));
  expect_op(OP(tile(x, {2, 2})), pair, 0, floats({2, 4}, {1, 2, 1, 2, 1, 2, 1, 2}));
  expect_op(OP(repeat(x, 2)), pair, 0, floats({4}, {1, 1, 2, 2}));
  expect_op(OP(tril(x) - triu(x, 2)), d, 0, floats({2, 3}, {1, 0, -3, 4, 5, 0}));
  expect_refusal<ShapeError>(OP(split(x, 2, 1)[0]), d, 0);
  expect_refusal<ShapeError>(OP(stack({x, y})), d, transpose(d));
  expect_refusal<ValueError>(OP(pad(x, {{-1, 0}})), pair, 0);
  CHECK_THROWS_AS(concatenate({}), ValueError);
}

}  // namespace gyre
