#include "runtime/graph/attributes.h"

#include <algorithm>
#include <cstring>

namespace gyre::rt {

bool Literal::operator==(const Literal& other) const {
  constexpr size_t most_compared_bytes = 256;
  if (array.type() != other.array.type()) return false;
  if (array.data() == other.array.data()) return true;
  return array.bytes() <= most_compared_bytes && std::memcmp(array.data(), other.array.data(), array.bytes()) == 0;
}

NewType NewType::of(DType dtype, const Shape& shape) {
  NewType type{dtype, {}};
  for (const int64_t size : shape) type.extents.push_back({size});
  return type;
}

Range Range::of(const Run& run) {
  if (run.count == 0) return {0, 0, 1};
  const int64_t last = run.start + (run.count - 1) * run.step;
  if (run.step > 0) return {run.start, last + 1, run.step};
  return {run.start, last == 0 ? std::nullopt : std::optional(last - 1), run.step};
}

Run Range::resolve(int64_t size) const {
  const int64_t low = step > 0 ? 0 : -1, high = low + size;
  const auto place = [&](std::optional<int64_t> bound, int64_t otherwise) {
    return bound ? std::clamp(*bound < 0 ? *bound + size : *bound, low, high) : otherwise;
  };
  const int64_t first = place(start, step > 0 ? low : high);
  const int64_t distance = place(stop, step > 0 ? high : low) - first;
  if (step > 0 ? distance <= 0 : distance >= 0) return {0, 0, 1};
  const int64_t count = (distance + (step > 0 ? -1 : 1)) / step + 1;
  return {first, count, count == 1 ? 1 : step};  // a step that is never taken must not overflow a stride
}

bool compute_alike(const Attributes& a, const Attributes& b) {
  if (a.index() != b.index()) return false;
  if (const auto* check = std::get_if<IndexCheck>(&a)) {
    return check->size == std::get<IndexCheck>(b).size && check->axis == std::get<IndexCheck>(b).axis;
  }
  return std::holds_alternative<Origin>(a) || a == b;
}

}  // namespace gyre::rt
