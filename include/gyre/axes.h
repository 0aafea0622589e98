// A choice of axes.
#pragma once

#include <gyre/tensor.h>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

namespace gyre {

/// One axis, several in braces, or by default all of them. Negative axes count from the end.
class Axes {
 public:
  /// Every axis.
  Axes() = default;
  /// One axis.
  Axes(int64_t axis) : named_(Shape{axis}) {}
  /// Deleted, so that `max(x, 0.0)` does not reduce axis 0.
  Axes(std::floating_point auto) = delete;  // an axis is an integer: to compare with a number, use minimum or maximum
  /// These axes.
  Axes(std::initializer_list<int64_t> axes) : named_(Shape(std::span(axes.begin(), axes.size()))) {}
  /// These axes. An empty vector means none.
  template <std::integral T>
  Axes(const std::vector<T>& axes) : named_(Shape{}) {
    for (const T axis : axes) named_->push_back(detail::to_int64(axis));
  }

  /// Whether it stands for every axis.
  bool is_all() const { return !named_; }
  /// The axes as they were given.
  std::span<const int64_t> named() const {
    return named_ ? std::span(named_->begin(), named_->end()) : std::span<const int64_t>();
  }

 private:
  std::optional<Shape> named_;
};

}  // namespace gyre
