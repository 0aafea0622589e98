// A dense row-major array behind a one-pointer, reference-counted handle.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/types/span.h>
#include <gyre/dtype.h>
#include <gyre/shape.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>

namespace gyre::rt {

// No array may be larger. Offsets then fit an int64_t with room to spare.
inline constexpr int64_t max_array_bytes = int64_t{1} << 46;

// Whether the known sizes keep within max_array_bytes. A zero counts as one, so that no stride can overflow either.
inline bool within_size_limit(const Spec& type) {
  auto bytes = static_cast<int64_t>(size_of(type.dtype));
  for (const int64_t size : type.shape) {
    if (size > 1 && __builtin_mul_overflow(bytes, size, &bytes)) return false;
  }
  return bytes <= max_array_bytes;
}

// The bytes in an array of a known type. Throws ShapeError for a negative size and LimitError past max_array_bytes.
size_t byte_size(const Spec& type);

class Array {
 public:
  // What a handle points to. Elements that the array owns follow it in the same block.
  struct alignas(64) Header {
    std::atomic<int64_t> references;
    void* data;
    int64_t size;
    Spec type;
    Header* base;                    // the array whose elements this one shares, if any
    std::function<void()>* deleter;  // of foreign elements, if any
    uint8_t size_class;
    bool foreign;
  };

  // No array.
  Array() = default;

  // Uninitialized elements, aligned to 64 bytes. Throws as byte_size() does, or OutOfMemory.
  static Array allocate(const Spec& type);
  // The same without the checks, for a caller that has kept type.shape.elements() of a type that byte_size() took.
  static Array allocate(const Spec& type, int64_t elements);
  static Array zeros(const Spec& type);
  static Array copy_of(const void* data, const Spec& type);
  // Someone else's elements, which are never written. The deleter runs when the last handle goes.
  static Array borrow(const void* data, const Spec& type, std::function<void()> deleter = {});

  template <Element T>
  static Array scalar(T value) {
    Array array = allocate({{}, dtype_of<T>}, 1);
    *array.mutable_data<T>() = value;
    return array;
  }

  Array(const Array& other) noexcept : header_(other.header_) {
    if (header_ != nullptr) header_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Array(Array&& other) noexcept : header_(other.release()) {}
  Array& operator=(Array other) noexcept {
    std::swap(header_, other.header_);
    return *this;
  }
  ~Array() {
    if (header_ != nullptr) drop(header_);
  }

  // For a handle of another type that holds the reference itself.
  Header* release() noexcept { return std::exchange(header_, nullptr); }
  static Array adopt(Header* header) noexcept {
    Array array;
    array.header_ = header;
    return array;
  }

  explicit operator bool() const { return header_ != nullptr; }
  const Spec& type() const { return header_->type; }
  const Shape& shape() const { return type().shape; }
  DType dtype() const { return type().dtype; }
  int64_t size() const { return header_->size; }
  size_t bytes() const { return static_cast<size_t>(size()) * size_of(dtype()); }

  template <class T = void>
  const T* data() const {
    return static_cast<const T*>(header_->data);
  }
  // Only for an array that is_unique().
  template <class T = void>
  T* mutable_data() {
    return static_cast<T*>(header_->data);
  }
  template <class T>
  std::span<const T> elements() const {
    return {data<T>(), static_cast<size_t>(size())};
  }

  // Whether the elements are someone else's, who may change or free them.
  bool is_borrowed() const { return (header_->base != nullptr ? header_->base : header_)->foreign; }
  // Whether no one else can see the elements, so that they may be overwritten.
  bool is_unique() const;
  // Copies the elements unless is_unique().
  void make_unique();

  // The same elements, shared, under a shape with as many.
  Array reshaped(const Shape& shape) const;

 private:
  static void drop(Header* header) noexcept;

  Header* header_ = nullptr;
};

using Arrays = absl::InlinedVector<Array, 4>;
using ArraySpan = absl::Span<const Array>;

// The value of a one-element boolean, i32 or i64 array.
int64_t to_integer(const Array& scalar);

}  // namespace gyre::rt
