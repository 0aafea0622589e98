// What the ops share: promotion, axes, and shapes that may be unknown while tracing.
#pragma once

#include <absl/container/inlined_vector.h>
#include <gyre/axes.h>
#include <gyre/tensor.h>

#include <initializer_list>
#include <optional>
#include <string_view>

#include "frontend/tensor/apply.h"
#include "runtime/faults.h"
#include "runtime/format.h"
#include "runtime/location.h"

namespace gyre::frontend {

// One call of a public op. Errors name it, and all that it is composed of is put down to the caller's line.
struct OpCall {
  std::string_view name;
  rt::Location where;

  Operand operator()(const Tensor& tensor) const { return {tensor, where}; }

  template <class Exception, class... Args>
  [[noreturn]] void fail(fmt::format_string<const Args&...> problem, const Args&... args) const {
    throw Exception(rt::error_message(name, fmt::format(problem, args...), where));
  }

  // Counted from the front.
  int axis(int64_t axis, int rank) const;
  rt::PerAxis<int> axes(const Axes& axes, int rank) const;
  // Bit i stands for axis i.
  uint32_t mask(const Axes& axes, int rank) const;

  // The float in which to compute, for operands of this dtype.
  DType real(DType dtype) const;
  DType promote(DType a, DType b) const;
  // A number takes the tensor's dtype where it can.
  DType promote(const Operand& a, const Operand& b) const;
};

inline bool has_axis(uint32_t mask, int axis) { return (mask >> axis & 1U) != 0; }

// The dtype in which to count, and the one in which to divide.
inline DType numeric(DType dtype) { return dtype == boolean ? i32 : dtype; }
inline DType fractional(DType dtype) { return is_float(dtype) ? dtype : f64; }
// Whether the dtype is only stored.
inline bool is_half(DType dtype) { return dtype == f16 || dtype == bf16; }

// Whether an integer dtype holds the value.
bool holds(DType dtype, int64_t value);
// Whether the number is within the dtype's range, once it is rounded or truncated.
bool holds(DType dtype, const detail::Number& number);

// The dtype that a number takes beside a tensor, unless the tensor's is for storage and cannot hold it.
std::optional<DType> dtype_beside(DType tensor, const detail::Number& number);

// A shape whose sizes are numbers or the sizes of tensors' axes, and the ops that take one.
class Sizes {
 public:
  Sizes() = default;
  explicit Sizes(const Shape& shape) : extents_(rt::NewType::of(f32, shape).extents) {}
  explicit Sizes(const Tensor& like) { add(like, 0, like.rank()); }

  // For reshape, any_dim is to be inferred.
  Sizes& add(int64_t size);
  Sizes& add(const Tensor& like, int axis);
  Sizes& add(const Tensor& like, int first, int last);

  Tensor reshape(const Tensor& x, rt::Location where) const { return apply_to(rt::Op::reshape, x, where); }
  Tensor broadcast(const Tensor& x, rt::Location where) const { return apply_to(rt::Op::broadcast, x, where); }

 private:
  Tensor apply_to(rt::Op op, const Tensor& x, rt::Location where) const;

  rt::PerAxis<rt::Extent> extents_;
  absl::InlinedVector<Tensor, 2> lenders_;
};

// Adds axes of size 1 where the result has the mask's bits, or drops the masked axes, which have size 1.
Tensor insert_axes(const Tensor& x, uint32_t mask, rt::Location where);
Tensor remove_axes(const Tensor& x, uint32_t mask, rt::Location where);

Tensor slice_axis(const Tensor& x, int axis, const rt::Range& range, rt::Location where);

// The positions along an axis, followed by `trailing` axes of size 1. They are i32 unless the axis may need i64.
Tensor positions_along(const Tensor& x, int axis, int trailing, rt::Location where);

}  // namespace gyre::frontend

// The ops are defined in the public namespace, and written in these terms.
namespace gyre {
using frontend::apply;
using frontend::fractional;
using frontend::is_half;
using frontend::numeric;
using frontend::OpCall;
using frontend::Sizes;
using frontend::to_tensor;
using rt::Op;
}  // namespace gyre
