#include "frontend/ops/support.h"

#include <gyre/ops.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace gyre {
namespace frontend {
namespace {

DType with_number(const OpCall& call, DType tensor, const detail::Number& number) {
  if (const std::optional<DType> dtype = dtype_beside(tensor, number)) return *dtype;
  if (is_float(number.dtype)) return call.promote(tensor, number.dtype);
  call.fail<ValueError>("{} does not fit {}; convert the tensor with astype",
                        to_string(from_number(number, number.dtype)), tensor);
}

}  // namespace

int OpCall::axis(int64_t axis, int rank) const {
  if (rank == 0) fail<ShapeError>("axis {} does not exist in a scalar", axis);
  if (axis < -rank || axis >= rank)
    fail<ShapeError>("axis {} is out of range for rank {}; use {} to {}", axis, rank, -rank, rank - 1);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

rt::PerAxis<int> OpCall::axes(const Axes& axes, int rank) const {
  rt::PerAxis<int> list;
  for (int each = 0; axes.is_all() && each < rank; ++each) list.push_back(each);
  for (const int64_t named : axes.named()) {
    const int each = axis(named, rank);
    if (std::ranges::count(list, each) != 0) fail<ShapeError>("axis {} is named twice", each);
    list.push_back(each);
  }
  return list;
}

uint32_t OpCall::mask(const Axes& axes, int rank) const {
  uint32_t bits = 0;
  for (const int each : this->axes(axes, rank)) bits |= 1U << each;
  return bits;
}

DType OpCall::real(DType dtype) const {
  if (is_half(dtype)) fail<DTypeError>("takes f32 or f64, not {}; convert with astype", dtype);
  return fractional(dtype);
}

DType OpCall::promote(DType a, DType b) const {
  if (a == b) return a;
  if (is_half(a) || is_half(b)) {
    fail<DTypeError>("{} and {} do not mix; convert the {} with astype", a, b, is_half(a) ? a : b);
  }
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (a == boolean || b == boolean) return a == boolean ? b : a;
  if (is_unsigned(a) == is_unsigned(b)) return size_of(a) > size_of(b) ? a : b;
  const auto [without_sign, with_sign] = is_unsigned(a) ? std::pair(a, b) : std::pair(b, a);
  if (without_sign == u64)
    fail<DTypeError>("{} and {} do not mix, as no dtype holds both; convert one with astype", a, b);
  if (size_of(with_sign) > size_of(without_sign)) return with_sign;
  return without_sign == u8 ? i16 : without_sign == u16 ? i32 : i64;
}

DType OpCall::promote(const Operand& a, const Operand& b) const {
  if (a.tensor() != nullptr && b.tensor() == nullptr) return with_number(*this, a.dtype(), b.number());
  if (a.tensor() == nullptr && b.tensor() != nullptr) return with_number(*this, b.dtype(), a.number());
  return promote(a.dtype(), b.dtype());
}

bool holds(DType dtype, int64_t value) {
  if (size_of(dtype) == 8) return dtype != u64 || value >= 0;
  const int64_t values = int64_t{1} << (8 * size_of(dtype)), low = is_unsigned(dtype) ? 0 : -values / 2;
  return value >= low && value < low + values;
}

bool holds(DType dtype, const detail::Number& number) {
  if (dtype == boolean || dtype == f64 || dtype == number.dtype) return true;
  if (is_float(dtype)) {
    // The least magnitudes that round to infinity.
    const double limit = dtype == f32 ? 0x1.ffffffp127 : (dtype == bf16 ? 0x1.ffp127 : 0x1.ffep15);
    return std::abs(number.real) < limit || !std::isfinite(number.real);
  }
  if (!is_float(number.dtype)) return number.dtype != u64 && holds(dtype, number.integer);
  if (dtype == u64) return number.real > -1 && number.real < 0x1p64;
  return number.real >= -0x1p63 && number.real < 0x1p63 && holds(dtype, static_cast<int64_t>(number.real));
}

std::optional<DType> dtype_beside(DType tensor, const detail::Number& number) {
  if (tensor == f32 && !holds(f32, number)) return f64;
  if (is_float(tensor) || number.dtype == boolean) return tensor;
  if (is_float(number.dtype)) return number.dtype;
  if (number.dtype == u64) return tensor == u64 || tensor == boolean ? std::optional(u64) : std::nullopt;
  if (tensor == boolean) return number.dtype == i64 ? i64 : i32;
  if (holds(tensor, number.integer)) return tensor;
  return tensor == i32 ? std::optional(i64) : std::nullopt;
}

Sizes& Sizes::add(int64_t size) {
  extents_.push_back({size});
  return *this;
}

Sizes& Sizes::add(const Tensor& like, int axis) {
  if (const int64_t size = like.partial_shape()[axis]; size != any_dim) return add(size);
  lenders_.push_back(like);
  extents_.push_back({.operand = static_cast<int>(lenders_.size()), .axis = axis});
  return *this;
}

Sizes& Sizes::add(const Tensor& like, int first, int last) {
  for (int axis = first; axis < last; ++axis) add(like, axis);
  return *this;
}

Tensor Sizes::apply_to(rt::Op op, const Tensor& x, rt::Location where) const {
  if (lenders_.empty()) {
    const bool unchanged =
        x.partial_shape().is_known() && std::ranges::equal(x.partial_shape(), extents_, {}, {}, &rt::Extent::size);
    return unchanged ? x : apply(op, {x}, rt::NewType{x.dtype(), extents_}, where);
  }
  absl::InlinedVector<Tensor, 4> operands = {x};
  for (const Tensor& lender : lenders_) operands.push_back(lender);
  return apply(op, operands, rt::NewType{x.dtype(), extents_}, where);
}

Tensor insert_axes(const Tensor& x, uint32_t mask, rt::Location where) {
  if (mask == 0) return x;
  Sizes sizes;
  for (int axis = 0, next = 0; axis < x.rank() + std::popcount(mask); ++axis) {
    has_axis(mask, axis) ? sizes.add(1) : sizes.add(x, next++);
  }
  return sizes.reshape(x, where);
}

Tensor remove_axes(const Tensor& x, uint32_t mask, rt::Location where) {
  if (mask == 0) return x;
  Sizes sizes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!has_axis(mask, axis)) sizes.add(x, axis);
  }
  return sizes.reshape(x, where);
}

Tensor slice_axis(const Tensor& x, int axis, const rt::Range& range, rt::Location where) {
  rt::Window window{rt::PerAxis<rt::Range>(x.rank())};
  window.ranges[axis] = range;
  return apply(rt::Op::slice, {x}, window, where);
}

Tensor positions_along(const Tensor& x, int axis, int trailing, rt::Location where) {
  const int64_t size = x.partial_shape()[axis];
  const Tensor positions = arange_like({x, where}, axis, size != any_dim && holds(i32, size) ? i32 : i64);
  return insert_axes(positions, ((1U << trailing) - 1) << 1, where);
}

}  // namespace frontend

std::string to_string(const Tensor& tensor) {
  if (!tensor.is_defined()) return "<undefined>";
  return tensor.is_traced() ? fmt::format("<traced {}>", tensor.spec()) : rt::to_string(frontend::to_array(tensor));
}

}  // namespace gyre
