// The tensor, and the ways to make, read and index one.
#pragma once

#include <gyre/dtype.h>
#include <gyre/error.h>
#include <gyre/export.h>
#include <gyre/shape.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <source_location>
#include <span>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace gyre {

class Index;
class Selection;

/// A C++ number that can stand for a scalar tensor.
template <class T>
concept Numeric = Element<T>;

namespace detail {

struct Access;

[[noreturn]] GYRE_API void throw_unsigned_overflow(uint64_t value);

template <std::integral T>
int64_t to_int64(T value) {
  if constexpr (std::is_unsigned_v<T> && sizeof(T) == 8) {
    if (value > INT64_MAX) throw_unsigned_overflow(value);
  }
  return static_cast<int64_t>(value);
}

// A C++ number, with the dtype that it has on its own.
struct Number {
  DType dtype = i64;
  int64_t integer = 0;  // unless the dtype is a float; of a u64, its bits
  double real = 0;

  template <Numeric T>
  static Number of(T value) {
    Number number{.real = static_cast<double>(value)};
    if constexpr (std::is_integral_v<T>) number.integer = static_cast<int64_t>(value);
    // Sizes and indices are often unsigned in C++, with no wish for unsigned arithmetic.
    if (!is_unsigned(dtype_of<T>) || sizeof(T) < 4 || number.integer < 0) number.dtype = dtype_of<T>;
    return number;
  }
};

}  // namespace detail

/// An immutable array behind a cheap handle. It is concrete (it has elements), traced (it stands for a value of the
/// function that is being compiled) or undefined. Assignment rebinds the handle and changes no other tensor.
class GYRE_API Tensor {
 public:
  /// An undefined tensor, which can only be assigned to, copied and asked `is_defined()`.
  Tensor() noexcept;
  /// A scalar of the number's own type: `Tensor(0)` is i32 and `Tensor(0.5)` is f64. Wide unsigned types give i64
  /// if it holds the number.
  template <Numeric T>
  Tensor(T value) : Tensor(detail::Number::of(value)) {}

  /// Shares the elements.
  Tensor(const Tensor& other) noexcept;
  /// Leaves `other` valid but unspecified.
  Tensor(Tensor&& other) noexcept;
  /// Rebinds a named tensor.
  Tensor& operator=(const Tensor& other) & noexcept;
  /// Rebinds a named tensor, and leaves `other` valid but unspecified.
  Tensor& operator=(Tensor&& other) & noexcept;
  /// Rebinds a named tensor to a scalar. As in arithmetic, the number takes the tensor's dtype where it can.
  template <Numeric T>
  Tensor& operator=(T value) & {
    assign(detail::Number::of(value));
    return *this;
  }
  /// Deleted, so that the compiler's error shows the remedy.
  template <class T>
  Tensor& operator=(T&&) && = delete;  // tensors are immutable: for x[i] = v, write x = x.at(i).set(v)
  ~Tensor();

  /// Whether the tensor has been given a value.
  bool is_defined() const noexcept;
  /// Whether the value is known only when the compiled function runs.
  bool is_traced() const noexcept;

  /// The shape and the dtype. The reference lasts until the tensor is assigned to or destroyed.
  const Spec& spec() const;
  /// The size of each axis. Reading one that is not known while tracing is a TraceError: `dim` gives it as a tensor.
  const Shape& shape(std::source_location where = std::source_location::current()) const;
  /// The same with `any_dim` for each unknown size, as `spec()` has it.
  const Shape& partial_shape() const { return spec().shape; }
  /// The type of the elements.
  DType dtype() const { return spec().dtype; }
  /// The number of axes.
  int rank() const { return partial_shape().rank(); }
  /// The number of elements. It is a TraceError if that is not known while tracing.
  int64_t size(std::source_location where = std::source_location::current()) const { return shape(where).elements(); }

  /// The only element. `T` must match the dtype, and the tensor must be concrete.
  template <Element T>
  T item(std::source_location where = std::source_location::current()) const {
    return *static_cast<const T*>(only_element(dtype_of<T>, where));
  }
  /// The elements in row-major order, valid while this tensor holds them. The conditions of `item` apply.
  template <Element T>
  std::span<const T> data(std::source_location where = std::source_location::current()) const {
    const auto* first = static_cast<const T*>(elements(dtype_of<T>, where));
    return {first, static_cast<size_t>(size())};
  }
  /// The elements of a concrete tensor of any dtype, in row-major order.
  const void* raw_data(std::source_location where = std::source_location::current()) const {
    return elements(std::nullopt, where);
  }
  /// A copy of `data<T>()`.
  template <Element T>
  std::vector<T> to_vector(std::source_location where = std::source_location::current()) const {
    const std::span<const T> all = data<T>(where);
    return {all.begin(), all.end()};
  }
  /// The only element of a concrete boolean tensor. To branch on a traced one, use `if_` or `cond`.
  explicit operator bool() const;

  /// Indexes the first axis.
  Tensor operator[](const Index& index) const;
  /// Indexes by NumPy's rules: `x(0, Slice{1, -1}, rows)` is NumPy's `x[0, 1:-1, rows]`.
  template <std::convertible_to<Index>... Rest>
  Tensor operator()(const Index& first, const Rest&... rest) const;
  /// The same, with as many indices as the program decides while it runs.
  Tensor operator()(std::span<const Index> indices) const;

  /// Selects a part to replace, as in `x.at(0, Slice{1}).set(v)`.
  template <std::convertible_to<Index>... Rest>
  Selection at(const Index& first, const Rest&... rest) const;
  /// The same, with as many indices as the program decides while it runs.
  Selection at(std::span<const Index> indices) const;

 private:
  friend struct detail::Access;

  explicit Tensor(const detail::Number& number);
  void assign(const detail::Number& number);
  const void* elements(std::optional<DType> dtype, std::source_location where) const;
  const void* only_element(DType dtype, std::source_location where) const;

  void* content_ = nullptr;
};

/// The parameter type of ops: a tensor, or a C++ number that takes the type of the tensors beside it where it can. It
/// notes the caller's source line for error messages. It refers to its tensor, so do not store one.
class Operand {
 public:
  /// A tensor.
  Operand(const Tensor& tensor, std::source_location where = std::source_location::current())
      : tensor_(&tensor), where_(where) {}
  /// A number.
  template <Numeric T>
  Operand(T value, std::source_location where = std::source_location::current())
      : number_(detail::Number::of(value)), where_(where) {}

  /// The tensor, or null for a number.
  const Tensor* tensor() const { return tensor_; }
  /// The number, if `tensor()` is null.
  const detail::Number& number() const { return number_; }
  /// The tensor's dtype, or the one that the number has on its own.
  DType dtype() const { return tensor_ != nullptr ? tensor_->dtype() : number_.dtype; }
  /// Where the caller wrote it.
  std::source_location where() const { return where_; }

 private:
  const Tensor* tensor_ = nullptr;
  detail::Number number_;
  std::source_location where_;
};

/// An integer, or an integer tensor with one element.
class IntOrTensor {
 public:
  /// A number.
  template <std::convertible_to<int64_t> T>
    requires(!std::floating_point<T>)
  IntOrTensor(T number) : number_(static_cast<int64_t>(number)) {}
  /// A tensor.
  IntOrTensor(const Tensor& tensor) : tensor_(tensor) {}

  /// The tensor, or null for a number.
  const Tensor* tensor() const { return tensor_ ? &*tensor_ : nullptr; }
  /// The number, if `tensor()` is null.
  int64_t number() const { return number_; }

 private:
  std::optional<Tensor> tensor_;
  int64_t number_ = 0;
};

/// Python's `start:stop:step`. `Slice{}` is `:`, `Slice{2}` is `2:` and `Slice{.step = -1}` is `::-1`. With a traced
/// tensor for an end, the slice's length is `any_dim`, and compiled code finds it as it runs.
struct Slice {
  std::optional<IntOrTensor> start = std::nullopt;  ///< The first position. Negative counts from the end.
  std::optional<IntOrTensor> stop = std::nullopt;   ///< The position to stop before. Negative counts from the end.
  int64_t step = 1;                                 ///< Not zero.
};

/// The type of `new_axis`.
struct NewAxis {};
/// As an index, inserts an axis of size 1.
inline constexpr NewAxis new_axis;

/// The type of `ellipsis`.
struct Ellipsis {};
/// As an index, stands for as many whole axes as the other indices leave.
inline constexpr Ellipsis ellipsis;

/// One index: an integer, a slice, an integer tensor, a boolean mask, `new_axis` or `ellipsis`.
class Index {
 public:
  /// The kinds of index.
  using Value = std::variant<int64_t, Slice, Tensor, NewAxis, Ellipsis>;

  /// One position. Negative counts from the end.
  template <std::integral T>
    requires(!std::is_same_v<T, bool>)
  Index(T position, std::source_location where = std::source_location::current())
      : value_(std::in_place_type<int64_t>, detail::to_int64(position)), where_(where) {}
  /// Any other kind.
  template <class T>
    requires std::is_same_v<T, Slice> || std::is_same_v<T, Tensor> || std::is_same_v<T, NewAxis> ||
                 std::is_same_v<T, Ellipsis>
  Index(const T& index, std::source_location where = std::source_location::current())
      : value_(std::in_place_type<T>, index), where_(where) {}

  /// What the index is.
  const Value& value() const { return value_; }
  /// Where the caller wrote it.
  std::source_location where() const { return where_; }

 private:
  Value value_;
  std::source_location where_;
};

/// A part of a tensor, from `Tensor::at`. Updates broadcast to the part's shape and give a new tensor, which compiled
/// code writes in place when the old one is not used again.
class GYRE_API Selection {
 public:
  /// The tensor with the part replaced. Where indices repeat, the last in row-major order wins.
  [[nodiscard]] Tensor set(const Operand& update) const;
  /// The tensor with the update added to the part. Where indices repeat, each adds.
  [[nodiscard]] Tensor add(const Operand& update) const;

 private:
  friend class Tensor;
  Selection(const Tensor& base, std::span<const Index> indices)
      : base_(base), indices_(indices.begin(), indices.end()) {}

  Tensor base_;
  std::vector<Index> indices_;
};

template <std::convertible_to<Index>... Rest>
Tensor Tensor::operator()(const Index& first, const Rest&... rest) const {
  const Index indices[] = {first, rest...};
  return (*this)(std::span<const Index>(indices));
}

template <std::convertible_to<Index>... Rest>
Selection Tensor::at(const Index& first, const Rest&... rest) const {
  const Index indices[] = {first, rest...};
  return at(std::span<const Index>(indices));
}

/// A tensor with a copy of the dense, row-major elements at `data`. A boolean is true unless its byte is zero.
GYRE_API Tensor copy_from(const void* data, const Shape& shape, DType dtype);

/// A tensor that reads the caller's dense, row-major buffer without copying it. The buffer must be aligned for its
/// dtype, and must neither change nor go while the tensor, or a result that shares its elements, is in use. `release`
/// runs when the last of them has gone, and not at all if this throws.
GYRE_API Tensor borrow(const void* data, const Shape& shape, DType dtype, std::function<void()> release = {});

namespace detail {
GYRE_API Tensor copy_counted(const void* data, size_t count, const Shape& shape, DType dtype);
}  // namespace detail

/// A tensor with these elements in row-major order, as in `tensor<float>({2, 2}, {1, 2, 3, 4})`.
template <Element T>
Tensor tensor(const Shape& shape, std::initializer_list<std::type_identity_t<T>> values) {
  return detail::copy_counted(values.begin(), values.size(), shape, dtype_of<T>);
}

/// A tensor with a copy of these elements, in row-major order.
template <Element T>
Tensor tensor(const Shape& shape, const std::vector<T>& values) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::vector<uint8_t> bytes(values.begin(), values.end());
    return detail::copy_counted(bytes.data(), bytes.size(), shape, boolean);
  } else {
    return detail::copy_counted(values.data(), values.size(), shape, dtype_of<T>);
  }
}

/// A tensor of one axis with these elements, as in `tensor<float>({1, 2, 3})`.
template <Element T>
Tensor tensor(std::initializer_list<T> values) {
  return tensor<T>({values.size()}, values);
}

/// A tensor of one axis with a copy of these elements.
template <Element T>
Tensor tensor(const std::vector<T>& values) {
  return tensor<T>({values.size()}, values);
}

}  // namespace gyre
