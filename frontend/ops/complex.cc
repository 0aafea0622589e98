#include <gyre/complex.h>
#include <gyre/function.h>
#include <gyre/ops.h>

#include "frontend/ops/matrices.h"
#include "frontend/ops/support.h"

namespace gyre {

Complex to_complex(const Operand& x) {
  const Tensor real = to_tensor(x, fractional(x.dtype()));
  return {real, zeros_like(real)};
}

Complex polar(const Operand& magnitude, const Operand& angle) {
  const DType dtype = fractional(OpCall{"polar", magnitude.where()}.promote(magnitude, angle));
  const Tensor turn = to_tensor(angle, dtype);
  return {magnitude * cos(turn), magnitude * sin(turn)};
}

Complex operator+(const Complex& a, const Complex& b) { return {a.real + b.real, a.imag + b.imag}; }
Complex operator-(const Complex& a, const Complex& b) { return {a.real - b.real, a.imag - b.imag}; }
Complex operator-(const Complex& z) { return {-z.real, -z.imag}; }
Complex operator*(const Complex& z, const Operand& factor) { return {z.real * factor, z.imag * factor}; }
Complex operator/(const Complex& z, const Operand& divisor) { return {z.real / divisor, z.imag / divisor}; }

Complex operator*(const Complex& a, const Complex& b) {
  return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
}

// Smith's method: both numbers are first divided by the divisor's larger part.
Complex operator/(const Complex& a, const Complex& b) {
  const Tensor is_flat = abs(b.real) >= abs(b.imag);
  const Tensor larger = where(is_flat, b.real, b.imag), smaller = where(is_flat, b.imag, b.real);
  const Tensor is_zero = larger == 0;
  const Tensor ratio = smaller / where(is_zero, 1, larger), scale = where(is_zero, 0, larger + smaller * ratio);
  const Tensor along = where(is_flat, a.real, a.imag), across = where(is_flat, a.imag, a.real);
  return {(along + across * ratio) / scale, where(is_flat, across - along * ratio, along * ratio - across) / scale};
}

Complex conj(const Complex& z) { return {z.real, -z.imag}; }
Tensor abs(const Complex& z) { return hypot(z.real, z.imag); }
Tensor angle(const Complex& z) { return atan2(z.imag, z.real); }
Complex log(const Complex& z) { return {log(abs(z)), angle(z)}; }

Complex exp(const Complex& z) {
  const Tensor magnitude = exp(z.real);
  return {magnitude * cos(z.imag), where((z.imag == 0) & !isfinite(magnitude), z.imag, magnitude * sin(z.imag))};
}

Complex matmul(const Complex& a, const Complex& b) {
  return {matmul(a.real, b.real) - matmul(a.imag, b.imag), matmul(a.real, b.imag) + matmul(a.imag, b.real)};
}

// As a real system of twice the size, in which each element is the 2 by 2 matrix that multiplies by it.
Complex linalg::solve(const Complex& a, const Complex& b) {
  const OpCall call{"solve", {}};
  if (a.real.rank() < 2) call.fail<ShapeError>("shape {} is not a matrix", a.real.partial_shape());
  if (b.real.rank() < 1) call.fail<ShapeError>("the right side is a scalar; give a vector or a matrix");
  const Tensor left = concatenate({concatenate({a.real, -a.imag}, -1), concatenate({a.imag, a.real}, -1)}, -2);
  const int rows = b.real.rank() == 1 ? -1 : -2;
  const Tensor x = solve(call(left), concatenate({b.real, b.imag}, rows)), first = arange_like(b.real, rows, i64);
  return {take(x, first, rows), take(x, first + dim(b.real, rows), rows)};
}

Complex linalg::inv(const Complex& a) {
  if (a.real.rank() < 2) OpCall{"inv", {}}.fail<ShapeError>("shape {} is not a matrix", a.real.partial_shape());
  return solve(a, to_complex(frontend::identity_like(a.real)));
}

}  // namespace gyre
