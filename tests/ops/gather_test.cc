#include <sys/mman.h>

#include "tests/ops/support.h"

namespace gyre {

TEST_CASE("indices wrap once and are checked") {
  const Tensor v = floats({3}, {2.5, -1, 8}), wild = tensor<int64_t>({4}, {-4, -1, 3, int64_t{1} << 32});
  expect_op(OP(take(x, y)), v, ints({2}, {2, -3}), floats({2}, {8, 2.5}));
  expect_refusal<IndexError>(OP(take(x, y)), v, ints({2}, {0, 3}));
  expect_refusal<IndexError>(OP(take(x, y)), v, ints({1}, {-4}));
  expect_refusal<IndexError>(OP(take(x, y)), v, int64_t{1} << 32);
  expect_refusal<DTypeError>(OP(take(x, y)), v, 1.0);
  expect_op(OP(take(x, y, 0, OutOfRange::clamp)), v, wild, floats({4}, {2.5, 8, 8, 8}));
  expect_op(OP(take(x, y, 0, OutOfRange::zero)), v, wild, floats({4}, {0, 8, 0, 0}));
  expect_op(OP(take(x, y, 1)), matrix(), tensor<uint8_t>({2}, {2, 0}), floats({2, 2}, {3, 1, 6, 4}));
  CHECK_ERROR(IndexError, "index 4 is out of range for axis 1 of size 3", gather_nd(matrix(), ints({2}, {0, 4})));
}

TEST_CASE("gather_nd") {
  const Binary gather = OP(gather_nd(x, y));
  expect_op(gather, matrix(), ints({3, 2}, {-1, 0, 0, -1, -2, -2}), floats({3}, {4, 3, 2}));
  expect_op(OP(gather_nd(x, ints({3, 2}, {-1, 0, 0, -1, -2, -2}))), matrix(), 0, floats({3}, {4, 3, 2}));
  expect_op(gather, matrix(), zeros({2, 0}, i32), stack({matrix(), matrix()}));
  expect_op(gather, zeros({3, 0}), ints({2, 1}, {1, 2}), zeros({2, 0}));
  expect_refusal<IndexError>(gather, zeros({0, 2}), ints({1, 1}, {0}));
  expect_refusal<ShapeError>(gather, zeros({4, 5, 6}), zeros({7, 4}, i32));
  CHECK(gather(zeros({8, 128, 256}), zeros({32, 1}, i32)).shape() == Shape{32, 128, 256});
  CHECK(gather(zeros({4, 5, 6}), zeros({7, 3}, i32)).shape() == Shape{7});
  for (const DType dtype : {f64, i64, boolean, i8, u16, f16}) {
    expect_op(gather, astype(matrix(), dtype), ints({1}, {1}), astype(floats({3}, {4, 5, 6}), dtype));
  }
}

TEST_CASE("batch_dims") {
  expect_op(OP(gather_nd(x, y, {.batch_dims = 2})), reshape(arange(12, f32), {2, 2, 3}), ints({2, 2, 1}, {2, 0, 1, 2}),
            floats({2, 2}, {2, 3, 7, 11}));
  expect_refusal<ShapeError>(OP(gather_nd(x, y, {.batch_dims = 1})), zeros({5, 2}), zeros({3, 1}, i32));
  expect_refusal<ShapeError>(OP(gather_nd(x, y, {.batch_dims = 1})), zeros({1, 2}), zeros({3, 1}, i32));
  expect_refusal<ShapeError>(OP(gather_nd(x, y, {.batch_dims = -1})), zeros({5, 2}), zeros({5, 1}, i32));
}

TEST_CASE("offsets are wider than their indices") {
  constexpr size_t bytes = size_t{70'000} * 32'768;
  void* table = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(table != MAP_FAILED);
  static_cast<uint8_t*>(table)[bytes - 1] = 42;
  expect_op(OP(gather_nd(x, y)), borrow(table, {70'000, 32'768}, u8, [table] { munmap(table, bytes); }),
            ints({1, 2}, {69'999, 32'767}), tensor<uint8_t>({1}, {42}));
}

TEST_CASE("along an axis") {
  expect_op(OP(take_along_axis(x, y, 1)), matrix(), ints({2, 2}, {2, 0, 1, -1}), floats({2, 2}, {3, 1, 5, 6}));
  expect_op(OP(take_along_axis(x, y, 0)), matrix(), ints({1, 1}, {1}), floats({1, 3}, {4, 5, 6}));
  expect_op(OP(put_along_axis(x, y, 0, -1)), matrix(), ints({2, 1}, {2, 0}), floats({2, 3}, {1, 2, 0, 0, 5, 6}));
  expect_refusal<ShapeError>(OP(take_along_axis(x, y, 1)), matrix(), zeros({3, 1}, i32));
}

TEST_CASE("scatter_nd") {
  const Tensor twice = ints({2, 2}, {0, 1, -2, 1});
  expect_op(OP(scatter_nd(x, y, floats({2}, {7, 8}))), matrix(), twice, floats({2, 3}, {1, 8, 3, 4, 5, 6}));
  expect_op(OP(scatter_nd_add(x, y, 10)), matrix(), twice, floats({2, 3}, {1, 22, 3, 4, 5, 6}));
  expect_op(OP(scatter_nd_add(x, y, 1)), matrix(), zeros({2, 0}, i32), matrix() + 2);
  expect_op(OP(scatter_nd(x, y, 0, {1, OutOfRange::zero})), matrix(), ints({2, 1}, {3, 1}),
            floats({2, 3}, {1, 2, 3, 4, 0, 6}));
  expect_refusal<IndexError>(OP(scatter_nd(x, y, 0)), matrix(), ints({1}, {2}));
  expect_refusal<ShapeError>(OP(scatter_nd(x, y, ones({3}))), matrix(), twice);
}

}  // namespace gyre
