// Where a stored value lives while the code runs, and how its elements are read and written.
#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "jit/emission/arena.h"
#include "jit/kernel/builder.h"
#include "runtime/memory/array.h"

namespace gyre::compiler {

// No larger tensor is kept in registers.
inline constexpr int64_t max_register_elements = 64;

// The row-major elements first, first + stride, ...: one for each lane.
struct Lanes {
  int64_t first = 0;
  int64_t stride = 0;
  int count = 1;
};

struct Piece {
  Lanes lanes;
  kir::Value value;
};

// A run of elements with no shape. It is in memory, in registers, or both.
struct Place {
  DType dtype = f32;
  int64_t size = 0;
  int depth = 0;  // the builder's, where it was last written; it is invariant in any loop further in
  std::optional<kir::Address> address;
  absl::InlinedVector<Piece, 4> pieces;  // which may overlap
  const rt::Array* literal = nullptr;    // the contents, if they are constant
  bool writable = true;
  std::unique_ptr<Arena::Slot> slot;

  bool in_registers() const { return !pieces.empty(); }
  int64_t bytes() const { return size * static_cast<int64_t>(size_of(dtype)); }
  // The piece that is exactly these lanes, if there is one.
  const Piece* find(const Lanes& lanes) const;
};

using PlacePtr = std::shared_ptr<Place>;

kir::Type register_type(DType dtype, int lanes = 1);
// An element's bits as a register holds them.
uint64_t register_bits(const rt::Array& array, int64_t element);

kir::Address advanced(kir::Address address, int64_t elements, DType dtype);

// A value with exactly this many lanes and, unless it is a mask, the dtype's own element type.
kir::Value conform(kir::Builder& builder, kir::Value value, DType dtype, int lanes);

// Whether such lanes are better picked out of whole vectors than loaded one by one.
inline bool is_dense_stride(int64_t stride, int lanes) {
  return stride != 0 && stride >= -1 && stride <= std::min(3, lanes / 2);
}
// Lanes that lie `stride` elements apart.
kir::Value load_lanes(kir::Builder& builder, DType dtype, const kir::Address& from, int64_t stride, int lanes);
void store_lanes(kir::Builder& builder, DType dtype, const kir::Address& to, int64_t stride, kir::Value value);
// Lane i of the k columns goes to elements k * i and on, by way of whole vectors.
void store_interleaved(kir::Builder& builder, DType dtype, const kir::Address& to,
                       absl::Span<const kir::Value> columns);
// One lane from each address.
kir::Value load_scattered(kir::Builder& builder, DType dtype, absl::Span<const kir::Address> from);
kir::Value load_gathered(kir::Builder& builder, DType dtype, const kir::Address& from, kir::Value indices);

// Takes the lanes from wherever is cheapest: the literal, the registers or memory.
kir::Value read(kir::Builder& builder, const Place& place, const Lanes& lanes);

}  // namespace gyre::compiler
