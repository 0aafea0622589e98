// Shapes, and the types of tensors.
#pragma once

#include <gyre/dtype.h>
#include <gyre/export.h>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

namespace gyre {

/// The most axes that a tensor may have.
inline constexpr int max_rank = 8;

/// A size that is not known while tracing.
inline constexpr int64_t any_dim = -1;

namespace detail {
[[noreturn]] GYRE_API void throw_rank_limit();
[[noreturn]] GYRE_API void throw_no_such_axis(int64_t axis, int rank);
[[noreturn]] GYRE_API void throw_unknown_size();

// An integer of any type, so that `{values.size(), 3}` is not a narrowing conversion. One too large for int64_t
// becomes the largest, which no tensor can have, rather than a negative size.
struct Size {
  template <std::convertible_to<int64_t> T>
    requires(!std::floating_point<T>)
  constexpr Size(T size) : value(static_cast<int64_t>(size)) {
    if (std::unsigned_integral<T> && value < 0) value = INT64_MAX;
  }

  int64_t value;
};
}  // namespace detail

/// The size of each axis. It never allocates, and throws ShapeError past `max_rank` axes.
class GYRE_API Shape {
 public:
  /// The shape of a scalar.
  constexpr Shape() = default;
  /// A shape with these sizes, which may be of any integer types.
  constexpr Shape(std::initializer_list<detail::Size> sizes) {
    for (const detail::Size size : sizes) push_back(size.value);
  }
  /// A shape with these sizes.
  Shape(const std::vector<int64_t>& sizes) : Shape(std::span(sizes)) {}  // NOLINT(google-explicit-constructor)
  /// A shape with these sizes.
  constexpr explicit Shape(std::span<const int64_t> sizes) {
    for (const int64_t size : sizes) push_back(size);
  }

  /// The number of axes.
  constexpr int rank() const { return rank_; }

  /// The size of an axis. A negative axis counts from the end, and one that does not exist is a ShapeError.
  constexpr int64_t operator[](int64_t axis) const { return sizes_[readable(position(axis))]; }
  /// The size of an axis, to change.
  constexpr int64_t& operator[](int64_t axis) { return sizes_[readable(position(axis))]; }

  /// The first size.
  constexpr const int64_t* begin() const {
    if (is_guarded_ && !is_known()) detail::throw_unknown_size();
    return sizes_.data();
  }
  /// Past the last size.
  constexpr const int64_t* end() const { return sizes_.data() + rank_; }

  /// Whether no size is `any_dim`.
  constexpr bool is_known() const {
    bool known = true;
    for (int axis = 0; axis < rank_; ++axis) known &= sizes_[static_cast<size_t>(axis)] != any_dim;
    return known;
  }

  /// The same shape, but that reading one of its unknown sizes throws TraceError, or no longer does.
  constexpr Shape guarded(bool is_guarded = true) const {
    Shape shape = *this;
    shape.is_guarded_ = is_guarded;
    return shape;
  }

  /// The product of the sizes: 0 if one is 0, else `any_dim` if one is unknown. Throws LimitError on overflow.
  int64_t elements() const;

  /// Whether the ranks are equal, and so are the sizes wherever this shape's is known.
  bool accepts(const Shape& other) const;

  /// The axes from `first` up to `last`.
  constexpr Shape slice(int first, int last) const {
    Shape part;
    for (int axis = first; axis < last; ++axis) part.push_back(sizes_[position(axis)]);
    part.is_guarded_ = is_guarded_ && !part.is_known();
    return part;
  }
  /// The axes from `first` on.
  constexpr Shape slice(int first) const { return slice(first, rank_); }

  /// Adds a last axis.
  constexpr void push_back(int64_t size) {
    if (rank_ == max_rank) detail::throw_rank_limit();
    sizes_[static_cast<size_t>(rank_++)] = size;
  }

  /// The axes of `front` followed by those of `back`.
  friend constexpr Shape operator+(Shape front, const Shape& back) {
    for (const int64_t size : back) front.push_back(size);
    return front;
  }

  /// Compares ranks and sizes. `any_dim` equals only itself.
  constexpr bool operator==(const Shape& other) const {
    if (rank_ != other.rank_) return false;
    for (size_t axis = 0; axis < static_cast<size_t>(rank_); ++axis) {
      if (sizes_[readable(axis)] != other.sizes_[other.readable(axis)]) return false;
    }
    return true;
  }

 private:
  constexpr size_t position(int64_t axis) const {
    if (axis < -rank_ || axis >= rank_) detail::throw_no_such_axis(axis, rank_);
    return static_cast<size_t>(axis < 0 ? axis + rank_ : axis);
  }

  constexpr size_t readable(size_t at) const {
    if (is_guarded_ && sizes_[at] == any_dim) detail::throw_unknown_size();
    return at;
  }

  std::array<int64_t, max_rank> sizes_{};
  int rank_ = 0;
  bool is_guarded_ = false;
};

/// The type of a tensor.
struct Spec {
  Shape shape;        ///< May hold `any_dim`.
  DType dtype = f32;  ///< The type of the elements.

  /// Compares shapes and dtypes.
  constexpr bool operator==(const Spec&) const = default;
};

/// The shape as "[2, ?, 3]".
GYRE_API std::string to_string(const Shape& shape);
/// The type as "f32[2, ?, 3]".
GYRE_API std::string to_string(const Spec& spec);
/// Writes `to_string(shape)`.
GYRE_API std::ostream& operator<<(std::ostream& out, const Shape& shape);
/// Writes `to_string(spec)`.
GYRE_API std::ostream& operator<<(std::ostream& out, const Spec& spec);

}  // namespace gyre
