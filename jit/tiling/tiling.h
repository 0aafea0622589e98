// How a nest is cut into register tiles, and the cost model that decides it.
#pragma once

#include <array>

#include "jit/emission/emission.h"
#include "jit/nest/nest.h"

namespace gyre::compiler {

inline constexpr int max_pieces = 15;  // along one axis of a tile; a tail may take one more

// A tile takes `pieces` registers of `lanes` positions each along an axis.
struct AxisTile {
  int lanes = 1;
  int pieces = 1;

  int64_t step() const { return int64_t{lanes} * pieces; }
};

// An axis that is walked in parts: see blocks.h.
struct Cut {
  int axis;
  int64_t unit;    // a whole number of tiles, which divides the size
  int64_t size;    // of a part
  int64_t joined;  // the most that a block takes, where one thread has several parts in a row

  int64_t parts(const Nest& nest) const;
};

struct Tiling {
  std::array<AxisTile, max_axes> axes = {};
  AxisList order;                         // of the outer loops, outermost first
  int vector_axis = -1;                   // if an outer axis has lanes; otherwise each reduction loop may have its own
  absl::InlinedVector<int, 2> chains;     // independent accumulators for each result, in each reduction loop
  int batch = 1;                          // how many of a tile's registers are computed together, op by op
  double cost = 0;                        // of the whole nest, in instructions
  int row_axis = -1;                      // along which a tile shares the vectors that its reductions load
  absl::InlinedVector<Cut, 2> cuts = {};  // of outer axes, outermost first
  std::optional<Cut> depth_cut = {};

  bool has_blocks() const { return !cuts.empty() || depth_cut; }
  // The first outer axis that needs a loop. With none, the results can stay in registers.
  std::optional<int> first_looped(const Nest& nest) const;
};

Tiling choose_tiling(const Nest& nest, Emission& emission);

}  // namespace gyre::compiler
