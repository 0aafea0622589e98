// Shapes whose sizes may be tensors, and the ops that take one.
#pragma once

#include <gyre/export.h>
#include <gyre/tensor.h>

#include <initializer_list>
#include <optional>
#include <source_location>
#include <utility>
#include <vector>

namespace gyre {

/// A shape such as `{n, 3}`, or `n` alone, where `n` is an integer tensor with one element. A negative size in a tensor
/// is a ShapeError. In a trace such a size is `any_dim`, and compiled code finds it as it runs.
class DynamicShape {
 public:
  /// A shape with these sizes.
  DynamicShape(std::initializer_list<IntOrTensor> sizes) : sizes_(sizes) {}
  /// A shape with these sizes.
  explicit DynamicShape(std::vector<IntOrTensor> sizes) : sizes_(std::move(sizes)) {}
  /// A shape of one axis.
  DynamicShape(const Tensor& size) : sizes_{size} {}  // NOLINT(google-explicit-constructor)

  /// The size of each axis.
  const std::vector<IntOrTensor>& sizes() const { return sizes_; }

 private:
  std::vector<IntOrTensor> sizes_;
};

namespace detail {
GYRE_API Tensor broadcast_dynamic(const Operand& x, const DynamicShape& shape, std::optional<DType> dtype);
GYRE_API Tensor reshape_dynamic(const Operand& x, const DynamicShape& shape);
}  // namespace detail

// These are templates so that a list of numbers, which fits both kinds of shape, chooses the plain one.

/// All zeros.
template <class = void>
Tensor zeros(const DynamicShape& shape, DType dtype = f32,
             std::source_location where = std::source_location::current()) {
  return detail::broadcast_dynamic({0, where}, shape, dtype);
}
/// All ones.
template <class = void>
Tensor ones(const DynamicShape& shape, DType dtype = f32,
            std::source_location where = std::source_location::current()) {
  return detail::broadcast_dynamic({1, where}, shape, dtype);
}
/// `value` everywhere, in its own dtype unless one is given.
template <class = void>
Tensor full(const DynamicShape& shape, const Operand& value, std::optional<DType> dtype = std::nullopt) {
  return detail::broadcast_dynamic(value, shape, dtype);
}
/// Repeats `x` along new leading axes and along those of size 1.
template <class = void>
Tensor broadcast_to(const Operand& x, const DynamicShape& shape) {
  return detail::broadcast_dynamic(x, shape, std::nullopt);
}
/// The same elements in another shape. One size may be the number -1, to be inferred.
template <class = void>
Tensor reshape(const Operand& x, const DynamicShape& shape) {
  return detail::reshape_dynamic(x, shape);
}

}  // namespace gyre
