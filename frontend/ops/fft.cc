// Stockham's form of the FFT, whose stages need no reordering at the end. Each stage is a product with the Fourier
// matrix of a small factor, and so runs on the compiler's best code, with the batch in its columns. A length with a
// large prime factor becomes a convolution of a smooth length, after Bluestein.
#include <absl/functional/function_ref.h>
#include <gyre/complex.h>
#include <gyre/ops.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <functional>
#include <numbers>

#include "frontend/ops/support.h"
#include "runtime/graph/type_rules.h"

namespace gyre {
namespace fourier {

constexpr int64_t widest_radix = 16;
constexpr int64_t largest_direct_prime = 127;

// exp(-2 pi i k / n). Whole quarter turns are taken out first, and so are exact.
std::complex<double> root_of_unity(int64_t k, int64_t n) {
  const int64_t quarters = (4 * (k % n) + n / 2) / n;
  const double rest = std::numbers::pi / 2 * static_cast<double>(4 * (k % n) - quarters * n) / static_cast<double>(n);
  std::complex<double> root(std::cos(rest), -std::sin(rest));
  for (int64_t turn = 0; turn < quarters; ++turn) root = {root.imag(), -root.real()};
  return root;
}

// Element i is the nth root of unity to the power `exponent(i)`.
Complex roots(const Shape& shape, int64_t n, DType dtype, absl::FunctionRef<int64_t(int64_t)> exponent) {
  const auto table = [&]<class T>(T) {
    rt::Array real = rt::Array::allocate({shape, dtype}), imag = rt::Array::allocate({shape, dtype});
    for (int64_t i = 0; i < real.size(); ++i) {
      const std::complex<double> root = root_of_unity(exponent(i), n);
      real.mutable_data<T>()[i] = static_cast<T>(root.real());
      imag.mutable_data<T>()[i] = static_cast<T>(root.imag());
    }
    return Complex{frontend::from_array(std::move(real)), frontend::from_array(std::move(imag))};
  };
  return dtype == f32 ? table(float{}) : table(double{});
}

Complex each_part(const Complex& z, absl::FunctionRef<Tensor(const Tensor&)> change) {
  return {change(z.real), change(z.imag)};
}

// The factors of the stages, or none if a prime is too large.
std::optional<std::vector<int64_t>> radices_of(int64_t n) {
  std::vector<int64_t> radices;
  for (int64_t radix = widest_radix; radix > 1; --radix) {
    for (; n % radix == 0; n /= radix) radices.push_back(radix);
  }
  for (int64_t prime = widest_radix + 1; prime <= largest_direct_prime; ++prime) {
    for (; n % prime == 0; n /= prime) radices.push_back(prime);
  }
  return n == 1 ? std::optional(radices) : std::nullopt;
}

// Here and below, of the columns of an [n, batch] matrix.
Complex by_stages(Complex x, int64_t n, const std::vector<int64_t>& radices) {
  const DType dtype = x.real.dtype();
  for (int64_t length = n; const int64_t radix : radices) {
    const int64_t rest = length / radix;
    const Complex matrix = roots({radix, radix}, radix, dtype, [&](int64_t i) { return i / radix * (i % radix); });
    x = matmul(matrix, each_part(x, [&](const Tensor& part) { return reshape(part, {radix, -1}); }));
    if (rest == 1) break;
    const Complex twiddles = roots({rest, radix, 1}, length, dtype, [&](int64_t i) { return i / radix * (i % radix); });
    x = each_part(x, [&](const Tensor& part) { return swapaxes(reshape(part, {radix, rest, -1}), 0, 1); }) * twiddles;
    length = rest;
  }
  return each_part(x, [&](const Tensor& part) { return reshape(part, {n, -1}); });
}

// Exchanging the parts before and after a transform reverses its direction.
Complex exchanged(const Complex& z) { return {z.imag, z.real}; }

Tensor first_rows(const Tensor& x, int64_t count) { return x(Slice{0, count}); }

// With jk = (j^2 + k^2 - (k - j)^2) / 2, the transform is a convolution with a chirp.
Complex by_convolution(const Complex& x, int64_t n) {
  const auto power = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
  const int64_t size = power / 4 * 3 >= 2 * n - 1 ? power / 4 * 3 : power;
  const std::vector<int64_t> radices = *radices_of(size);
  const Complex chirp = roots({n, 1}, 2 * n, x.real.dtype(),
                              [&](int64_t i) { return static_cast<int64_t>(__int128_t{i} * i % (2 * n)); });
  const Complex kernel = each_part(conj(chirp), [&](const Tensor& part) {
    return concatenate({part, zeros({size - 2 * n + 1, 1}, part.dtype()), flip(part(Slice{1}), 0)});
  });
  const Complex padded = each_part(x * chirp, [&](const Tensor& part) { return pad(part, {{0, size - n}, {0, 0}}); });
  const Complex spectrum = by_stages(padded, size, radices) * (by_stages(kernel, size, radices) / size);
  const Complex convolved = exchanged(by_stages(exchanged(spectrum), size, radices));
  return each_part(convolved, [&](const Tensor& part) { return first_rows(part, n); }) * chirp;
}

// A signal with its axis in front.
class Transform {
 public:
  Transform(const Complex& x, const FftOptions& options, const OpCall& call) : options_(options), call_(call) {
    const DType dtype = call.real(call.promote(x.real.dtype(), x.imag.dtype()));
    if (!rt::compatible(x.real.partial_shape(), x.imag.partial_shape())) {
      call.fail<ShapeError>("the parts {} and {} differ in shape", x.real.spec(), x.imag.spec());
    }
    axis_ = call.axis(options.axis, x.real.rank());
    x_ = each_part(x, [&](const Tensor& part) { return moveaxis(to_tensor(call(part), dtype), axis_, 0); });
  }

  // The option, or else what follows from the size of the axis.
  int64_t length(absl::FunctionRef<int64_t(int64_t)> from_size) const {
    const int64_t size = x_.real.partial_shape()[0];
    if (!options_.size && size == any_dim) {
      call_.fail<ShapeError>("the size of axis {} is unknown while tracing; give it as the option `size`", axis_);
    }
    const int64_t n = options_.size ? *options_.size : from_size(size);
    if (n < 1) call_.fail<ValueError>("a length of {} is not positive", n);
    rt::byte_size({{n, 8}, f64});  // refuses an impossible length before any work is done
    return n;
  }

  // The first `count` rows, with zeros past the end.
  Complex rows(int64_t count) const {
    const int64_t size = x_.real.partial_shape()[0];
    return each_part(x_, [&](const Tensor& part) {
      return size >= count ? first_rows(part, count) : take(part, arange(count), 0, OutOfRange::zero);
    });
  }

  Complex run(const Complex& signal, int64_t n, bool is_inverse) const {
    Complex x =
        each_part(is_inverse ? exchanged(signal) : signal, [&](const Tensor& part) { return reshape(part, {n, -1}); });
    const std::optional<std::vector<int64_t>> radices = radices_of(n);
    x = radices ? by_stages(x, n, *radices) : by_convolution(x, n);
    if (options_.norm == FftNorm::ortho) x = x / std::sqrt(static_cast<double>(n));
    if (options_.norm == (is_inverse ? FftNorm::backward : FftNorm::forward)) x = x / n;
    return each_part(is_inverse ? exchanged(x) : x,
                     [&](const Tensor& part) { return reshape_like(part, signal.real); });
  }

  Complex restored(const Complex& z) const {
    return each_part(z, [&](const Tensor& part) { return moveaxis(part, 0, axis_); });
  }

 private:
  const FftOptions& options_;
  OpCall call_;
  int axis_;
  Complex x_;
};

Complex whole_transform(const Complex& x, const FftOptions& options, bool is_inverse, const OpCall& call) {
  const Transform transform(x, options, call);
  const int64_t n = transform.length(std::identity{});
  return transform.restored(transform.run(transform.rows(n), n, is_inverse));
}

}  // namespace fourier

Complex fft(const Complex& x, const FftOptions& options, std::source_location where) {
  return fourier::whole_transform(x, options, false, {"fft", where});
}

Complex ifft(const Complex& x, const FftOptions& options, std::source_location where) {
  return fourier::whole_transform(x, options, true, {"ifft", where});
}

Complex rfft(const Operand& x, const FftOptions& options) {
  const fourier::Transform transform(to_complex(x), options, {"rfft", x.where()});
  const int64_t n = transform.length(std::identity{});
  const auto first_half = [&](const Tensor& part) { return fourier::first_rows(part, n / 2 + 1); };
  return transform.restored(fourier::each_part(transform.run(transform.rows(n), n, false), first_half));
}

Tensor irfft(const Complex& x, const FftOptions& options, std::source_location where) {
  const fourier::Transform transform(x, options, {"irfft", where});
  const int64_t n = transform.length([](int64_t terms) { return 2 * (terms - 1); });
  const Complex half = transform.rows(n / 2 + 1);
  const auto mirrored = [&](const Tensor& part) { return flip(part(Slice{1, (n + 1) / 2}), 0); };
  const Complex all{concatenate({half.real, mirrored(half.real)}), concatenate({half.imag, -mirrored(half.imag)})};
  return transform.restored(transform.run(all, n, true)).real;
}

}  // namespace gyre
