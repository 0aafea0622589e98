#include "tests/ops/support.h"

namespace gyre {
namespace {

Tensor noise(const Shape& shape, int seed) { return random_normal(shape, seed, f64); }
Tensor doubles(const Shape& shape, const std::vector<double>& values) { return tensor(shape, values); }

}  // namespace

TEST_CASE("solves broadcast over batches") {
  const Tensor a = noise({2, 1, 5, 5}, 1), x = noise({3, 5, 2}, 2), v = noise({5}, 3);
  expect_op(OP(linalg::solve(x, y)), a[0][0], matmul(a[0][0], x), x);
  expect_op(OP(matmul(x, linalg::solve(x, y))), a, x, broadcast_to(x, {2, 3, 5, 2}));
  expect_op(OP(matmul(x, expand_dims(linalg::solve(x, y), -1))), a, v, broadcast_to(expand_dims(v, 1), {2, 1, 5, 1}));
  expect_op(OP(matmul(linalg::inv(x), x) + 1), a, 0, broadcast_to(eye(5, f64) + 1, a.shape()));
  expect_op(OP(linalg::inv(x)), zeros({0, 0}), 0, zeros({0, 0}));
  expect_op(OP(linalg::inv(x)), zeros({0, 3, 3}), 0, zeros({0, 3, 3}));
  expect_refusal<ShapeError>(OP(linalg::solve(x, y)), noise({2, 5, 5}, 1), x);
}

TEST_CASE("a singular matrix spoils only its own solution") {
  const Tensor a = stack({2 * eye(2), ones({2, 2})}), b = floats({2}, {2, 4});
  expect_op(OP(linalg::try_solve(x, y).x), a, b, floats({2, 2}, {1, 2, NAN, NAN}));
  expect_op(OP(astype(linalg::try_solve(x, y).singular, i32)), a, b, ints({2}, {0, 1}));
  expect_refusal<CheckError>(OP(linalg::solve(x, y)), a, b);
}

TEST_CASE("triangular solves read one triangle") {
  const Tensor lower = floats({2, 2}, {2, NAN, 1, 4}), b = floats({2}, {2, 9});
  expect_op(OP(linalg::solve_triangular(x, y)), lower, b, floats({2}, {1, 2}));
  expect_op(OP(linalg::solve_triangular(x, y, {.unit_diagonal = true})), lower, b, floats({2}, {2, 7}));
  expect_op(OP(linalg::solve_triangular(x, y, {.lower = false})), transpose(lower), b, floats({2}, {-0.125F, 2.25F}));
  expect_refusal<CheckError>(OP(linalg::solve_triangular(x, y)), lower.at(1, 1).set(0), b);
}

TEST_CASE("cholesky") {
  const Tensor lower = tril(noise({2, 7, 7}, 4), -1) + 3 * eye(7, f64), a = matmul(lower, swapaxes(lower, 1, 2));
  expect_op(OP(linalg::cholesky(x)), a, 0, lower);
  expect_op(OP(linalg::cholesky(x)), a[0].at(0, 3).set(NAN), 0, lower[0]);
  expect_refusal<CheckError>(OP(linalg::cholesky(x)), ones({2, 2}), 0);
  expect_refusal<CheckError>(OP(linalg::cholesky(x)), -eye(3), 0);
}

TEST_CASE("large matrices go by panels") {
  constexpr int size = 133;
  const Tensor a = noise({size, size}, 8), x = noise({size, 2}, 9), lower = tril(a, -1) + 20 * eye(size, f64);
  const Tensor upper = transpose(lower);
  expect_op(OP(linalg::solve(x, y)), a, matmul(a, x), x);
  expect_op(OP(linalg::det(x / 20)), flip(lower, 0).at(0).set(-lower[-1]), 0, -1.0);
  expect_op(OP(linalg::solve_triangular(x, y)), lower + triu(a, 1), matmul(lower, x), x);
  expect_op(OP(linalg::solve_triangular(x, y, {.lower = false})), upper + tril(a, -1), matmul(upper, x), x);
  expect_op(OP(linalg::cholesky(x)), matmul(lower, upper) + triu(full_like(a, NAN), 1), 0, lower);
  const auto is_singular = jit<Binary>(OP(linalg::try_solve(x, y).singular));
  for (int row = 0; row < size - 1; row += 13) {
    CHECK(is_singular(a.at(row).set(a[-1]), x).item<bool>());
  }
  CHECK(linalg::try_solve(a.at(3).set(a[-1]), x).singular.item<bool>());
}

TEST_CASE("determinants") {
  const Tensor a = floats({3, 2, 2}, {1, 2, 3, 4, 2, 0, 0, 3, 1, 2, 2, 4});
  expect_op(OP(linalg::det(x)), a, 0, floats({3}, {-2, 6, 0}));
  expect_op(OP(linalg::slogdet(x).sign), a, 0, floats({3}, {-1, 1, 0}));
  expect_op(OP(linalg::slogdet(x).log_abs), a, 0, log(floats({3}, {2, 6, 0})));
  expect_op(OP(linalg::slogdet(x).log_abs), 1e30F * eye(9), 0, 9 * log(Tensor(1e30F)));
  expect_op(OP(linalg::det(x)), zeros({0, 0}), 0, 1.0F);
}

TEST_CASE("least squares gives the shortest best solution") {
  const Tensor tall = noise({9, 4}, 5), b = noise({9, 2}, 6), wide = transpose(tall), c = noise({4}, 7);
  const Tensor gram = matmul(wide, tall), best = linalg::solve(gram, matmul(wide, b));
  expect_op(OP(linalg::lstsq(x, y).x), tall, b, best);
  expect_op(OP(linalg::lstsq(x, y).x), stack({tall, tall * 1e200}), b, stack({best, best * 1e-200}));
  expect_op(OP(linalg::lstsq(x, y).x), wide, c, matmul(tall, linalg::solve(gram, c)));
  // Equal columns share their weight.
  const Tensor twice = concatenate({tall, tall}, 1);
  expect_op(OP(linalg::lstsq(x, y).x), twice, b, concatenate({best, best}) / 2);
  expect_op(OP(linalg::lstsq(x, y).rank), twice, b, int64_t{4});
  expect_op(OP(linalg::lstsq(x, y, 0.1).x), doubles({2, 2}, {1, 0, 0, 0.01}), ones({2}, f64), doubles({2}, {1, 0}));
  expect_op(OP(linalg::lstsq(x, y).x), zeros({3, 2}), ones({3}), zeros({2}));
  expect_op(OP(linalg::lstsq(x, y).x), zeros({0, 2}), ones({0}), zeros({2}));
}

}  // namespace gyre
