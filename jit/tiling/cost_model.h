// Estimates, in instructions, of what a nest takes with a given choice of vector axes.
#pragma once

#include <vector>

#include "jit/tiling/tiling.h"

namespace gyre::compiler {

// The work for one register of results, in one reduction loop or outside them all.
struct BodyCost {
  double arithmetic = 0;
  double loads = 0;
  int accumulators = 0;
  bool has_long_chains = false;  // an elementary function, or a load whose address is computed

  double total() const { return arithmetic + loads; }
};

class CostModel {
 public:
  CostModel(const Nest& nest, Emission& emission);

  // The most lanes that fit the widest value which would be a vector along the axis.
  int lanes_along(int axis) const;
  double whole_nest(const Tiling& tiling) const;
  // Of a reduction loop, or for -1 of the rest.
  BodyCost body(int loop, const Tiling& tiling) const;
  // Whether some load in a reduction depends on `axis` but not on `other`, so that a tile across both reuses it.
  bool is_reused_across(int axis, int other) const;
  // Whether some load strides far along `axis`, and takes neighbours along `other`.
  bool transposes(int axis, int other) const;

 private:
  void mark(ExprId id, bool by_lane);
  double one(ExprId id, const Tiling& tiling) const;
  double one_load(const Expr& load, int axis, int lanes) const;
  double accumulation_cost(const Expr& reduction) const;
  int loop_of(const Expr& expr) const;

  const Nest& nest_;
  Emission& emission_;
  const Costs& costs_;
  std::vector<ExprId> used_;
  std::vector<uint8_t> forms_;
};

}  // namespace gyre::compiler
