// Ops that are formulas or loops over the primitives.
#include <limits>

#include "tests/ops/support.h"

namespace gyre {
namespace {

template <class T>
void expect_within_8_ulp(const Binary& op, long double (*exact)(long double), const Tensor& inputs) {
  using Limits = std::numeric_limits<T>;
  const Tensor x = astype(inputs, dtype_of<T>);
  for (const Tensor& result : {op(x, x), jit(op)(x, x)}) {
    for (int64_t i = 0; i < x.size(); ++i) {
      const T at = x.data<T>()[i], got = result.data<T>()[i], want = static_cast<T>(exact(at));
      const T ulp =
          std::max(std::ldexp(Limits::epsilon(), std::isnormal(want) ? std::ilogb(want) : -9999), Limits::denorm_min());
      const bool is_near = std::isnan(want) ? std::isnan(got) : got == want || std::abs(got - want) <= 8 * ulp;
      REQUIRE_MESSAGE(is_near, x.dtype(), " at ", at, ": ", got, " is off by ", (got - want) / ulp, " ULP");
    }
  }
}

Tensor longs(const std::vector<int64_t>& values) { return tensor({std::ssize(values)}, values); }

}  // namespace

TEST_CASE("derived functions are accurate over their whole range") {
  const Tensor spread = random_uniform({2000}, 1, f64) * 2 - 1;
  const Tensor edges = tensor<double>({8}, {0, 1, 89.4, 710.4, 1e-42, 1e-320, INFINITY, NAN});
  const Tensor positive = concatenate({edges, abs(spread), 1 - exp(spread * 9 - 9), exp(spread * 7), exp(spread * 80)});
  const std::pair<Binary, long double (*)(long double)> functions[] = {
      {OP(tan(x)), tanl},     {OP(asin(x)), asinl},   {OP(acos(x)), acosl},
      {OP(atan(x)), atanl},   {OP(sinh(x)), sinhl},   {OP(cosh(x)), coshl},
      {OP(asinh(x)), asinhl}, {OP(acosh(x)), acoshl}, {OP(atanh(x)), atanhl},
      {OP(log2(x)), log2l},   {OP(log10(x)), log10l}, {OP(hypot(x, 3)), [](long double x) { return hypotl(x, 3); }}};
  for (const auto& function : functions) {
    CAPTURE(&function - functions);
    expect_within_8_ulp<float>(function.first, function.second, concatenate({positive, -positive}));
    expect_within_8_ulp<double>(function.first, function.second, concatenate({positive, -positive}));
  }
  expect_op(OP(floor(log2(x))), int64_t{1} << arange(63, i64), 0, arange(63, f64));
  expect_op(OP(floor(log10(x))), pow(10, arange(16, i64)), 0, arange(16, f64));
  const Tensor a = floats({4}, {0, 1000, -INFINITY, INFINITY}), b = floats({4}, {0, 1000.001, -INFINITY, NAN});
  expect_op(OP(hypot(x, y)), a * 1e30, b, floats({4}, {0, 1e33, INFINITY, INFINITY}));
  expect_op(OP(logaddexp(x, y)), a, b, floats({4}, {M_LN2, 1000.0005 + M_LN2, -INFINITY, NAN}));
  expect_op(OP(isclose(x, y) + 2 * isclose(x, y, 0)), a, b, ints({4}, {3, 1, 3, 0}));
  expect_op(OP(fmod(x, y)), ints({4}, {7, -7, 7, -6}), ints({4}, {3, 3, -3, 3}), ints({4}, {1, -1, 1, 0}));
  expect_op(OP(1 / fmod(x, y)), floats({4}, {-0.0, -6, -7, 0}), floats({4}, {3, 3, -5, 0}),
            floats({4}, {-INFINITY, -INFINITY, -0.5, NAN}));
  CHECK_ERROR(DTypeError, "tan: takes f32 or f64, not f16", tan(zeros({}, f16)));
}

TEST_CASE("sorting is stable, and puts NaN last") {
  const Tensor v = floats({6}, {NAN, 2, -INFINITY, 2, NAN, 0});
  expect_op(OP(argsort(x)), v, 0, longs({2, 5, 1, 3, 0, 4}));
  expect_op(OP(sort(x)), v, 0, floats({6}, {-INFINITY, 0, 2, 2, NAN, NAN}));
  expect_op(OP(sort(-x, 0)), matrix(), 0, -flip(matrix(), 0));
  expect_op(OP(sort(x > 1)), floats({3}, {2, 0, 2}), 0, tensor<bool>({3}, {false, true, true}));
  expect_refusal<ShapeError>(OP(sort(x)), 1, 0);
  for (const int length : {0, 1, 2, 3, 7, 8, 12, 13, 16, 33, 1001}) {
    const Tensor keys = random_integers({2, length, 3}, length, -9, 9);
    expect_same(jit<Binary>(OP(argsort(x, 1)))(keys, 0), argsort(keys, 1));
    expect_same(jit<Binary>(OP(sort(x, 1)))(keys, 0), sort(keys, 1));
  }
}

TEST_CASE("a partition keeps the order on each side") {
  const Tensor v = floats({6}, {5, NAN, 2, 7, 2, 1});
  expect_op(OP(partition(x, y)), v, 3, floats({6}, {2, 2, 1, 5, NAN, 7}));
  expect_op(OP(argpartition(x, 1)), v, 0, longs({5, 2, 0, 1, 3, 4}));
  expect_op(OP(partition(-x, -1, 0)), matrix(), 0, -flip(matrix(), 0));
  expect_refusal<IndexError>(OP(partition(x, 6)), v, 0);
  expect_refusal<IndexError>(OP(partition(x, y)), v, -7);
  expect_refusal<DTypeError>(OP(partition(x, y)), v, 1.5);
  expect_refusal<ShapeError>(OP(partition(x, y)), v, ints({1}, {0}));
}

TEST_CASE("median and quantile interpolate, and spread NaN") {
  expect_op(OP(median(x)), matrix(), 0, 3.5F);
  expect_op(OP(median(x, 1, true)), matrix(), 0, floats({2, 1}, {2, 5}));
  expect_op(OP(median(x)), ints({1}, {7}), 0, 7.0);
  expect_op(OP(median(x, 0)), floats({3, 2}, {1, 1, 2, NAN, 3, 0}), 0, floats({2}, {2, NAN}));
  expect_op(OP(median(x, 1)), zeros({2, 0}), 0, floats({2}, {NAN, NAN}));
  expect_op(OP(median(x(Slice{0, y}))), arange(20, f32), 16, 7.5F);
  expect_op(OP(quantile(x, y)), arange(21, f32), 0.33, 6.6F);
  expect_op(OP(quantile(x, y, 1, true)), matrix(), floats({2}, {0.25, 1}), floats({2, 2, 1}, {1.5, 4.5, 3, 6}));
  expect_op(OP(quantile(x, y)), matrix(), linspace(0, 1, 6), flatten(matrix()));
  expect_refusal<ValueError>(OP(quantile(x, 1.5)), matrix(), 0);
  expect_refusal<Error>(OP(quantile(x, y)), matrix(), NAN);
}

TEST_CASE("top_k keeps the order of equal elements, and takes NaN for the largest") {
  const Tensor v = floats({7}, {-INFINITY, 2, NAN, -INFINITY, 2, NAN, 0});
  expect_op(OP(top_k(x, 7).indices), v, 0, longs({2, 5, 1, 4, 6, 0, 3}));
  expect_op(OP(top_k(x, 3).values), v, 0, floats({3}, {NAN, NAN, 2}));
  expect_op(OP(top_k(x, 1, 0).values), matrix(), 0, floats({1, 3}, {4, 5, 6}));
  expect_op(OP(top_k(x, 0).values), matrix(), 0, zeros({2, 0}));
  expect_op(OP(top_k(x, 2).values), zeros({0, 3}), 0, zeros({0, 2}));
  expect_op(OP(top_k(x, 3).indices), ints({3}, {INT32_MIN, INT32_MAX, INT32_MIN}), 0, longs({1, 0, 2}));
  expect_op(OP(top_k(x > 1, 2).values), floats({3}, {0, 2, 0}), 0, tensor({true, false}));
  expect_refusal<Error>(OP(top_k(x, 4).values), matrix(), 0);
  expect_refusal<ValueError>(OP(top_k(x, -1).values), matrix(), 0);
  const Tensor keys = astype(random_integers({2, 90, 3}, 1, -9, 9), f32);
  for (const int k : {5, 64, 65, 90}) {
    expect_op([k](Tensor x, Tensor) { return top_k(x, k, 1).indices; }, keys, 0,
              argsort(-keys, 1)(Slice{}, Slice{0, k}));
  }
}

TEST_CASE("roll takes its shift from a tensor") {
  for (const int64_t shift : {INT64_MIN, int64_t{-4}, int64_t{0}, int64_t{1}, int64_t{3}, INT64_MAX}) {
    expect_op(OP(roll(x, y, 1)), matrix(), shift, roll(matrix(), shift, 1));
  }
  expect_op(OP(roll(x, y)), floats({3}, {1, 2, 3}), 1, floats({3}, {3, 1, 2}));
  expect_op(OP(roll(x, y)), zeros({0}), 1, zeros({0}));
  expect_refusal<DTypeError>(OP(roll(x, y)), matrix(), 0.5);
}

TEST_CASE("searching") {
  const Tensor table = floats({5}, {1, 2, 2, 5, NAN}), values = floats({5}, {0, 2, 3, 9, NAN});
  expect_op(OP(searchsorted(x, y)), table, values, longs({0, 1, 3, 4, 4}));
  expect_op(OP(searchsorted(x, y, true)), table, values, longs({0, 3, 3, 4, 5}));
  expect_op(OP(searchsorted(x, y)), zeros({0}), 1, int64_t{0});
  expect_refusal<ShapeError>(OP(searchsorted(x, y)), matrix(), 1);
  expect_op(OP(flatnonzero(x % 2)), matrix(), 0, longs({0, 2, 4}));
  expect_op(OP(take(x, flatnonzero(x > y))), matrix(), 4, floats({2}, {5, 6}));
  expect_op(OP(flatnonzero(x > y)), matrix(), 9, longs({}));
}

TEST_CASE("linear algebra") {
  const Tensor a = floats({3, 3}, {0, 2, 1, 1, 0, 0, 3, 1, 4}), v = floats({3}, {1, -2, 2});
  expect_op(OP(linalg::solve(x, y)), a, matmul(a, v), v);
  expect_op(OP(matmul(linalg::inv(x), x) + 1), a, 0, eye(3) + 1);
  expect_op(OP(vmap([&](Tensor m) { return linalg::solve(m, y); })(x)), stack({a, 2 * a}), matmul(a, v),
            stack({v, v / 2}));
  expect_op(OP(linalg::norm(x)), v, 0, 3.0F);
  expect_op(OP(diag(x)), floats({2}, {1, 2}), 0, floats({2, 2}, {1, 0, 0, 2}));
  expect_same(jit<Binary>(OP(diagonal(x)))(matrix(), 0), floats({2}, {1, 5}));
  expect_refusal<CheckError>(OP(linalg::inv(x)), ones({2, 2}), 0);
  expect_refusal<Error>(OP(linalg::inv(x)), matrix(), 0);
  expect_refusal<Error>(OP(linalg::solve(x, y)), a, ones({2}));
}

}  // namespace gyre
