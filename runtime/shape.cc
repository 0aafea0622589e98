#include <gyre/error.h>
#include <gyre/shape.h>

#include <algorithm>
#include <ostream>

#include "runtime/faults.h"
#include "runtime/format.h"

namespace gyre {

void detail::throw_rank_limit() {
  throw ShapeError(fmt::format("a tensor may have at most {} axes; merge some with reshape", max_rank));
}

void detail::throw_no_such_axis(int64_t axis, int rank) {
  throw ShapeError(fmt::format("axis {} does not exist in a shape of rank {}", axis, rank));
}

void detail::throw_unknown_size() {
  throw TraceError(rt::error_message(
      "shape",
      "this size is not known until the compiled function runs. Take it as a tensor with dim(x, axis), or use "
      "the _like ops; partial_shape() tells which sizes are unknown",
      rt::last_shape_reader));
}

int64_t Shape::elements() const {
  if (std::find(sizes_.data(), end(), 0) != end()) return 0;
  if (std::ranges::find(*this, any_dim) != end()) return any_dim;
  int64_t product = 1;
  for (const int64_t size : *this) {
    if (__builtin_mul_overflow(product, size, &product)) {
      throw LimitError(fmt::format("the number of elements in shape {} overflows", *this));
    }
  }
  return product;
}

bool Shape::accepts(const Shape& other) const {
  return std::ranges::equal(*this, other, [](int64_t mine, int64_t its) { return mine == any_dim || mine == its; });
}

std::string to_string(DType dtype) {
  static constexpr std::array names = {"f32", "f64", "i32", "i64",  "boolean", "i8", "u8",
                                       "i16", "u16", "f16", "bf16", "u32",     "u64"};
  return names.at(static_cast<size_t>(dtype));
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const int64_t size : shape.guarded(false)) {
    if (text.size() > 1) text += ", ";
    text += size == any_dim ? "?" : std::to_string(size);
  }
  return text + "]";
}

std::string to_string(const Spec& spec) { return to_string(spec.dtype) + to_string(spec.shape); }

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }
std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }
std::ostream& operator<<(std::ostream& out, const Spec& spec) { return out << to_string(spec); }

}  // namespace gyre
