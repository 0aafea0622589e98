// Slices with tensors for ends, sizes that are tensors, and masks.
#include "tests/ops/support.h"

namespace gyre {
namespace {

Tensor powers_of_two() { return floats({5}, {1, 2, 4, 8, 16}); }

TEST_CASE("a slice's ends may be tensors") {
  const Tensor v = powers_of_two();
  expect_op(OP(x(Slice{y})), v, 3, floats({2}, {8, 16}));
  expect_op(OP(x(Slice{0, y})), v, -3, floats({2}, {1, 2}));
  expect_op(OP(x(Slice{y, y + 2})), v, 4, floats({1}, {16}));
  expect_op(OP(x(Slice{y, 1})), v, 3, floats({0}, {}));
  expect_op(OP(x(Slice{y, {}, -2})), v, INT64_MAX, floats({3}, {16, 4, 1}));
  expect_op(OP(x(Slice{{}, y, -1})), v, INT64_MIN, floats({5}, {16, 8, 4, 2, 1}));
  expect_op(OP(x(1, Slice{y})), matrix(), 1, floats({2}, {5, 6}));
  expect_op(OP(x(Slice{y}, new_axis, Slice{y})), matrix(), 1, floats({1, 1, 2}, {5, 6}));
  expect_op(OP(x(Slice{0, y}, ints({2}, {2, 0}))), matrix(), 2, floats({2, 2}, {3, 1, 6, 4}));
  expect_refusal<DTypeError>(OP(x(Slice{y})), v, 1.5);
  expect_refusal<IndexError>(OP(x(Slice{y})[2]), v, 3);
}

TEST_CASE("a slice with tensors for ends is updated") {
  const Tensor v = powers_of_two();
  expect_op(OP(x.at(Slice{y}).set(0)), v, 3, floats({5}, {1, 2, 4, 0, 0}));
  expect_op(OP(x.at(Slice{1, y}).set(x(Slice{0, y - 1}))), v, 4, floats({5}, {1, 1, 2, 4, 16}));
  expect_op(OP(x.at(Slice{}, Slice{y}).add(x(0, Slice{y}))), matrix(), 1, floats({2, 3}, {1, 4, 6, 4, 7, 9}));
  expect_refusal<ShapeError>(OP(x.at(Slice{y}).set(x(Slice{0, 2}))), v, 2);
}

TEST_CASE("ops take a length that is known only at run time") {
  const Tensor v = floats({5}, {4, 1, 3, 2, 9});
  expect_op(OP(flip(x(Slice{0, y}))), v, 3, floats({3}, {3, 1, 4}));
  expect_op(OP(cumsum(x(Slice{y}))), v, 2, floats({3}, {3, 5, 14}));
  expect_op(OP(sort(x(Slice{0, y}))), v, 4, floats({4}, {1, 2, 3, 4}));
  expect_op(OP(concatenate({x(Slice{y}), x(Slice{0, y})})), v, 3, floats({5}, {2, 9, 4, 1, 3}));
  expect_op(OP(softmax(x(Slice{0, y}) * 0)), v, 2, floats({2}, {0.5, 0.5}));
  expect_op(OP(mean(x(Slice{0, y}))), v, 4, floats({}, {2.5}));
  expect_op(OP(vmap([&](Tensor n) { return sum(x(Slice{0, n})); })(y)), v, ints({3}, {0, 1, 9}),
            floats({3}, {0, 4, 19}));
  expect_refusal<ShapeError>(OP(max(x(Slice{0, y}))), v, 0);
}

TEST_CASE("a size may be a tensor") {
  expect_op(OP(arange(x)), 3, 0, ints({3}, {0, 1, 2}));
  expect_op(OP(arange(x, y)), 2, 4, ints({2}, {2, 3}));
  expect_op(OP(arange(x, 0, y)), 7, -3, ints({3}, {7, 4, 1}));
  expect_op(OP(arange(x, y, 0.5F)), 1, 2, floats({2}, {1, 1.5}));
  expect_op(OP(zeros(x)), 2, 0, floats({2}, {0, 0}));
  expect_op(OP(full({2, x}, y)), 1, 7, ints({2, 1}, {7, 7}));
  expect_op(OP(reshape(x, {y, -1})), matrix(), 3, floats({3, 2}, {1, 2, 3, 4, 5, 6}));
  expect_refusal<ShapeError>(OP(arange(x)), -1, 0);
  expect_refusal<ShapeError>(OP(ones({x})), -1, 0);
  expect_refusal<ShapeError>(OP(reshape(x, {y, -1})), matrix(), 4);
}

TEST_CASE("a mask selects, to read and to write") {
  expect_op(OP(x[x > y]), matrix(), 4, floats({2}, {5, 6}));
  expect_op(OP(x(Slice{}, x[0] != y)), matrix(), 2, floats({2, 2}, {1, 3, 4, 6}));
  expect_op(OP(x(ellipsis, x[0] > y)), matrix(), 9, floats({2, 0}, {}));
  expect_op(OP(mean(x[x > y])), matrix(), 3, floats({}, {5}));
  expect_op(OP(min(x[x > y])), matrix(), 3, floats({}, {4}));
  expect_op(OP(x.at(x > y).set(0)), matrix(), 4, floats({2, 3}, {1, 2, 3, 4, 0, 0}));
  expect_op(OP(x.at(x > y).add(2 * x[x > y])), matrix(), 4, floats({2, 3}, {1, 2, 3, 4, 15, 18}));
  expect_op(OP(x.at(x > y).set(floats({2}, {7, 8}))), matrix(), 4, floats({2, 3}, {1, 2, 3, 4, 7, 8}));
  expect_refusal<ShapeError>(OP(max(x[x > y])), matrix(), 9);
  expect_refusal<ShapeError>(OP(x[x[0] > y]), matrix(), 0);
}

}  // namespace
}  // namespace gyre
