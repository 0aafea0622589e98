// Complex numbers, as pairs of real tensors, and their Fourier transforms. A pair is a tree like any other struct, so
// it can be an argument, a result or the state of a loop.
#pragma once

#include <gyre/export.h>
#include <gyre/tensor.h>

#include <cstdint>
#include <optional>
#include <source_location>

namespace gyre {

/// `real + i * imag`. The parts have one shape, and are both f32 or both f64.
struct Complex {
  Tensor real;  ///< The real parts.
  Tensor imag;  ///< The imaginary parts.
};

/// `x` with imaginary parts of zero. Integers give f64.
GYRE_API Complex to_complex(const Operand& x);
/// The number of this magnitude and angle.
GYRE_API Complex polar(const Operand& magnitude, const Operand& angle);

/// The sum. Here and below, operands broadcast.
GYRE_API Complex operator+(const Complex& a, const Complex& b);
/// The difference.
GYRE_API Complex operator-(const Complex& a, const Complex& b);
/// The negative.
GYRE_API Complex operator-(const Complex& z);
/// The product.
GYRE_API Complex operator*(const Complex& a, const Complex& b);
/// The product with a real number.
GYRE_API Complex operator*(const Complex& z, const Operand& factor);
/// The quotient, which overflows only if it must.
GYRE_API Complex operator/(const Complex& a, const Complex& b);
/// The quotient by a real number.
GYRE_API Complex operator/(const Complex& z, const Operand& divisor);

/// The conjugate.
GYRE_API Complex conj(const Complex& z);
/// The magnitude.
GYRE_API Tensor abs(const Complex& z);
/// The angle, from -pi to pi.
GYRE_API Tensor angle(const Complex& z);
/// e to this power.
GYRE_API Complex exp(const Complex& z);
/// The principal logarithm.
GYRE_API Complex log(const Complex& z);
/// As for real tensors.
GYRE_API Complex matmul(const Complex& a, const Complex& b);

namespace linalg {
/// As for real tensors.
GYRE_API Complex solve(const Complex& a, const Complex& b);
/// As for real tensors.
GYRE_API Complex inv(const Complex& a);
}  // namespace linalg

/// Which of a transform and its inverse is divided by the length.
enum class FftNorm : uint8_t {
  backward,  ///< The inverse.
  ortho,     ///< Both, by its square root.
  forward,   ///< The transform.
};

/// The options of the Fourier transforms.
struct FftOptions {
  int axis = -1;  ///< Its size must be known while tracing, unless `size` is given.
  /// The length of the signal. The input is cut or padded with zeros to suit.
  std::optional<int64_t> size = std::nullopt;
  FftNorm norm = FftNorm::backward;  ///< The scaling.
};

/// The discrete Fourier transform along an axis, in O(n log n) for any length n.
GYRE_API Complex fft(const Complex& x, const FftOptions& options = {},
                     std::source_location where = std::source_location::current());
/// Its inverse.
GYRE_API Complex ifft(const Complex& x, const FftOptions& options = {},
                      std::source_location where = std::source_location::current());
/// The first n / 2 + 1 terms of the transform of a real signal. The others are their conjugates.
GYRE_API Complex rfft(const Operand& x, const FftOptions& options = {});
/// The real signal that has these terms. By default m terms give a length of 2 (m - 1).
GYRE_API Tensor irfft(const Complex& x, const FftOptions& options = {},
                      std::source_location where = std::source_location::current());

}  // namespace gyre
