// Bounds on the integers of a graph.
#pragma once

#include <cstdint>

#include "jit/analysis/queries.h"

namespace gyre::compiler {

// Holds every element of a value, on every trip and in every branch.
struct Interval {
  int64_t low = 0;
  int64_t high = 0;

  bool within(int64_t first, int64_t last) const { return first <= low && high <= last; }
};

// An op that may overflow gives the whole range of its dtype. So where a sum or product has a narrower interval than
// that, it is exact, and addresses may be computed from its terms at any width.
ValueMap<Interval> integer_intervals(const rt::Graph& graph);

}  // namespace gyre::compiler
