#include "jit/emission/register_layout.h"

#include <algorithm>
#include <bit>

#include "jit/math/elementwise.h"

namespace gyre::compiler {
namespace {

constexpr int64_t max_vectors = 8;
constexpr int64_t max_scalars = 16;
constexpr int64_t min_vector_extent = 4;  // shorter axes are faster as scalars, with no shuffles between them

// As a kernel's tiles lie along that axis, the last piece stepping back.
absl::InlinedVector<Lanes, 4> pieces_along(const Shape& shape, int axis, int lanes) {
  const int64_t extent = shape[axis];
  const int64_t stride = shape.slice(axis + 1).elements();
  absl::InlinedVector<Lanes, 4> pieces;
  for (int64_t block = 0; block < shape.elements(); block += extent * stride) {
    for (int64_t start = block; start < block + stride; ++start) {
      for (int64_t at = 0; at < extent; at += lanes) {
        pieces.push_back({start + std::min(at, extent - lanes) * stride, stride, lanes});
      }
    }
  }
  return pieces;
}

}  // namespace

// Work on so little waits for latency, and 64-byte vectors have more: in each shuffle, and where one that steps back
// straddles two cache lines.
int bytes_along_short_axis(int64_t extent, size_t widest, int vector_bytes) {
  const int64_t bytes = extent * static_cast<int64_t>(widest);
  return vector_bytes == 64 && bytes > 64 && bytes < 128 ? 32 : vector_bytes;
}

std::optional<RegisterLayout> RegisterLayout::of(const rt::Type& type, size_t widest, int vector_bytes) {
  const int64_t size = type.shape.elements();
  if (size > max_register_elements) return std::nullopt;
  RegisterLayout layout{type.dtype, register_elem(type.dtype), {}};
  if (size == 0) return layout;
  const size_t width = std::max<size_t>(widest, 4);
  for (int axis = type.shape.rank() - 1; axis >= 0; --axis) {
    const auto most = static_cast<int64_t>(bytes_along_short_axis(type.shape[axis], width, vector_bytes) / width);
    if (most <= 1 || type.shape[axis] < min_vector_extent) continue;
    const auto lanes = static_cast<int>(std::bit_floor(static_cast<uint64_t>(std::min(most, type.shape[axis]))));
    auto pieces = pieces_along(type.shape, axis, lanes);
    const bool is_better = layout.pieces.empty() || pieces.size() < layout.pieces.size();
    if (std::ssize(pieces) <= max_vectors && is_better) layout.pieces = std::move(pieces);
  }
  if (!layout.pieces.empty()) {
    if (type.dtype == boolean && widest == 8) layout.elem = kir::Elem::mask64;
    return layout;
  }
  if (size > max_scalars) return std::nullopt;
  for (int64_t element = 0; element < size; ++element) layout.pieces.push_back({element, 0, 1});
  return layout;
}

void RegisterLayout::read_from(const Place& place, kir::Builder& builder, kir::Values& values) const {
  for (const Lanes& lanes : pieces) {
    const kir::Value value = read(builder, place, lanes);
    values.push_back(builder.type(value).elem == elem ? value : builder.convert(value, elem));
  }
}

void RegisterLayout::fill(Place& place, absl::Span<const kir::Value>& values) const {
  for (const Lanes& lanes : pieces) {
    place.pieces.push_back({lanes, values.front()});
    values.remove_prefix(1);
  }
}

}  // namespace gyre::compiler
