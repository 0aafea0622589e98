#include <complex>
#include <numbers>

#include "tests/ops/support.h"

namespace gyre {
namespace {

using Numbers = std::vector<std::complex<double>>;

Complex complex_noise(const Shape& shape, int seed, DType dtype = f64) {
  return {random_normal(shape, seed, dtype), random_normal(shape, seed + 100, dtype)};
}

Numbers numbers_of(const Complex& z) {
  const std::vector<double> real = astype(z.real, f64).to_vector<double>(),
                            imag = astype(z.imag, f64).to_vector<double>();
  Numbers numbers;
  for (size_t i = 0; i < real.size(); ++i) numbers.emplace_back(real[i], imag[i]);
  return numbers;
}

// The root of the squared error, relative to that of the numbers.
double distance(const Numbers& got, const Numbers& want) {
  REQUIRE(got.size() == want.size());
  double error = 0, size = 0;
  for (size_t i = 0; i < got.size(); ++i) error += std::norm(got[i] - want[i]), size += std::norm(want[i]);
  return std::sqrt(error / size);
}

double distance(const Complex& got, const Complex& want) {
  REQUIRE(got.real.spec() == want.real.spec());
  return distance(numbers_of(got), numbers_of(want));
}

Numbers by_definition(const Numbers& x) {
  const size_t n = x.size();
  Numbers powers, terms(n);
  for (size_t k = 0; k < n; ++k) {
    powers.push_back(std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(n)));
  }
  for (size_t k = 0; k < n; ++k) {
    for (size_t j = 0; j < n; ++j) terms[k] += x[j] * powers[j * k % n];
  }
  return terms;
}

}  // namespace

TEST_CASE("complex arithmetic agrees with std::complex") {
  const Complex a = complex_noise({19}, 1), b = complex_noise({19}, 2);
  const auto formula = [](Complex x, Complex y) {
    return exp(x * y - conj(x) / y) + log(-y) * 0.5 + polar(abs(x), angle(y));
  };
  Numbers want = numbers_of(a);
  for (size_t i = 0; const std::complex<double> y : numbers_of(b)) {
    std::complex<double>& x = want[i++];
    x = std::exp(x * y - std::conj(x) / y) + std::log(-y) * 0.5 + std::polar(std::abs(x), std::arg(y));
  }
  CHECK(distance(numbers_of(formula(a, b)), want) < 1e-13);
  CHECK(distance(numbers_of(jit(formula)(a, b)), want) < 1e-13);
  CHECK(distance((a * 1e300) / (b * 1e300), a / b) < 1e-15);
  CHECK(all(jit([](Complex z) { return (z * conj(z)).imag; })(a) == 0).item<bool>());
}

TEST_CASE("complex systems") {
  const Complex a = complex_noise({2, 5, 5}, 3), x = complex_noise({2, 5, 3}, 4), v = complex_noise({5}, 5);
  const auto solve = [](Complex left, Complex right) { return linalg::solve(left, right); };
  CHECK(distance(solve(a, matmul(a, x)), x) < 1e-13);
  CHECK(distance(jit(solve)(a, matmul(a, x)), x) < 1e-13);
  const Complex first{a.real[0], a.imag[0]};
  CHECK(distance(solve(first, matmul(first, v)), v) < 1e-13);
  CHECK(distance(matmul(linalg::inv(a), matmul(a, x)), x) < 1e-13);
  CHECK_ERROR(CheckError, "singular",
              linalg::inv(Complex{first.real.at(1).set(first.real[3]), first.imag.at(1).set(first.imag[3])}));
}

TEST_CASE("the FFT of any length is the Fourier transform") {
  for (const int64_t n : {1, 2, 3, 12, 17, 64, 127, 131, 360, 386, 512}) {
    CAPTURE(n);
    const Complex x = complex_noise({n}, 6), narrow = {astype(x.real, f32), astype(x.imag, f32)};
    const Numbers want = by_definition(numbers_of(x));
    CHECK(distance(numbers_of(fft(x)), want) < 1e-14);
    CHECK(distance(numbers_of(fft(narrow)), want) < 1e-6);
    CHECK(distance(ifft(fft(x)), x) < 1e-14);
    CHECK(distance(numbers_of(jit([](Complex z) { return fft(z); })(x)), want) < 1e-14);
  }
}

TEST_CASE("the FFT's options") {
  const Complex x = complex_noise({2, 6, 3}, 7), along = fft(x, {.axis = 1});
  const auto line = [](const Complex& z) { return Complex{z.real(1, Slice{}, 2), z.imag(1, Slice{}, 2)}; };
  CHECK(distance(line(along), fft(line(x))) < 1e-15);
  CHECK(distance(fft(x, {.axis = 1, .norm = FftNorm::forward}), along / 6) < 1e-15);
  CHECK(distance(ifft(along, {.axis = 1, .norm = FftNorm::ortho}), x * std::sqrt(6)) < 1e-15);
  expect_op(OP(fft(to_complex(x), {.size = 4}).real + 1), floats({1, 2}, {1, 2}), 0, floats({1, 4}, {4, 2, 0, 2}));
  expect_op(OP(rfft(x, {.size = 2}).real), floats({3}, {1, 2, 9}), 0, floats({2}, {3, -1}));
  expect_op(OP(rfft(x, {.size = 4}).real), zeros({0, 4}), 0, zeros({0, 3}));
  expect_op(OP(irfft(rfft(x, {.axis = 1, .size = 6}), {.axis = 1})), x.real, 0, x.real);
  expect_op(OP(irfft(rfft(x, {.size = 3}), {.size = 3})), x.real, 0, x.real);
  CHECK_ERROR(ValueError, "not positive", rfft(zeros({0})));
  CHECK_ERROR(ShapeError, "unknown while tracing",
              jit([](Tensor v) { return rfft(v); }, {.signature = {Spec{{any_dim}, f32}}})(ones({4})));
}

TEST_CASE("einsum") {
  const Tensor a = random_normal({2, 3, 4}, 1, f64), b = random_normal({2, 4, 5}, 2, f64),
               v = random_normal({5}, 3, f64);
  expect_op(OP(einsum("bij,bjk->bik", {x, y})), a, b, matmul(a, b));
  expect_op(OP(einsum("...ij, ...jk", {x, y})), a, b[0], matmul(a, b[0]));
  expect_op(OP(einsum("bij,bjk->ki", {x, y})), a, b, transpose(sum(matmul(a, b), 0)));
  expect_op(OP(einsum("ijk,ijk->j", {x, y})), a, a, sum(a * a, {0, 2}));
  expect_op(OP(einsum("k,j", {x, y})), v, a[0][0], outer(a[0][0], v));
  expect_op(OP(einsum("ii", {x})), matmul(transpose(b[0]), b[0]), 0, sum(square(b[0])));
  expect_op(OP(einsum("ij->ji", {x})), matrix(), 0, transpose(matrix()));
  expect_op(OP(einsum("i,i", {x, y})), full({1}, 2, u8), full({3}, 100, u8), full({}, 600 % 256, u8));
  expect_same(einsum("ij,k,jk->i", {a[0], v, b[0]}), matmul(a[0], matmul(b[0], v)));
  expect_refusal<Error>(OP(einsum("ij,jk", {x, y})), matrix(), matrix());
  expect_refusal<Error>(OP(einsum("ii", {x})), matrix(), 0);
  CHECK_ERROR(ValueError, "does not have 1 operands", einsum("i,j", {v}));
  CHECK_ERROR(ValueError, "which no operand has", einsum("i->j", {v}));
  CHECK_ERROR(ValueError, "is not letters", einsum("1", {v}));
  CHECK_ERROR(ShapeError, "does not fit", einsum("ij", {v}));
}

}  // namespace gyre
