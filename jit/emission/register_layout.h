// The fixed arrangement in registers that a small tensor takes where control flow joins.
#pragma once

#include <optional>

#include "jit/emission/place.h"
#include "runtime/graph/graph.h"

namespace gyre::compiler {

// The bytes in a vector, along an axis of a tensor that is small enough for registers.
int bytes_along_short_axis(int64_t extent, size_t widest, int vector_bytes);

struct RegisterLayout {
  DType dtype;
  kir::Elem elem;
  absl::InlinedVector<Lanes, 4> pieces;

  // `widest` is the size of the widest element that is computed beside this tensor, which bounds the lanes of all.
  // Empty if the tensor belongs in memory.
  static std::optional<RegisterLayout> of(const rt::Type& type, size_t widest, int vector_bytes);

  void read_from(const Place& place, kir::Builder& builder, kir::Values& values) const;
  // Takes its values from the front of the span.
  void fill(Place& place, absl::Span<const kir::Value>& values) const;
};

}  // namespace gyre::compiler
