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

struct Tiling {
  std::array<AxisTile, max_axes> axes = {};
  AxisList order;                      // of the outer loops, outermost first
  int vector_axis = -1;                // if an outer axis has lanes; otherwise each reduction loop may have its own
  absl::InlinedVector<int, 2> chains;  // independent accumulators for each result, in each reduction loop
  int batch = 1;                       // how many of a tile's registers are computed together, op by op
  double cost = 0;                     // of the whole nest, in instructions

  // The first outer axis that needs a loop. With none, the results can stay in registers.
  std::optional<int> first_looped(const Nest& nest) const;
};

Tiling choose_tiling(const Nest& nest, Emission& emission);

}  // namespace gyre::compiler
