// Cuts a nest into blocks whose operands stay in the cache.
//
// In a product's terms, the vector axis runs along the *columns*, a reduction along the *depth*, and the loads that the
// *rows* of a tile share are its *panels*. A block takes as much of the panels as the cache holds, and many rows stream
// past that. Where the depth is cut too, the sums so far wait in scratch memory, and the last block finishes them.
#pragma once

#include <array>
#include <optional>

#include "jit/tiling/tiling.h"

namespace gyre::compiler {

// The part of an axis that the block in hand covers. Along an axis of fixed extent it is at least a unit long.
struct Span {
  kir::Value first, end;
  kir::Value is_last;
  int64_t unit;  // divides `first`, and is a whole number of tiles
  int64_t most;  // positions
};
using Spans = std::array<std::optional<Span>, max_axes>;

// The sums of the blocks so far along the depth: a place for each reduction.
struct PartialSums {
  int depth_axis;
  Index index;
  absl::InlinedVector<PlacePtr, 2> places;
};

// Fills in the tiling's cuts, if it has use for any, and the order of its loops.
void choose_blocks(const Nest& nest, Tiling& tiling, Emission& emission);
void emit_in_blocks(Nest& nest, const Tiling& tiling, Emission& emission);

// The most positions along an axis that one block has.
int64_t most_in_block(const Nest& nest, const Spans& spans, int axis);
// Makes a place that holds only a block begin at this position of an axis, so that it takes the nest's own indices.
void start_at(kir::Builder& builder, Place& place, kir::Value first, int64_t stride);

}  // namespace gyre::compiler
