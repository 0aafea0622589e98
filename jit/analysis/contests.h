// Carries that keep the best term so far, with whatever came with it:
//
//   if (allowed && term < best) { best = term; at = i; }
//
// Each lane may hold a contest of its own. The winner is then the best of their winners, or of equals the earliest.
#pragma once

#include <optional>
#include <vector>

#include "jit/analysis/queries.h"

namespace gyre::compiler {

struct Contest {
  size_t best;                    // the carry that is compared
  rt::Op reduction;               // reduce_min or reduce_max
  std::vector<size_t> followers;  // the carries that change when it does
  rt::Values prizes;              // what each of those becomes
};

// Only those whose comparison is strict, and whose carries are scalars that the body reads for nothing else. A plain
// minimum or maximum is an accumulator instead.
std::vector<Contest> contests_of(const rt::Graph& graph, const ValueMap<const rt::Node*>& defined,
                                 const LoopParts& loop);

}  // namespace gyre::compiler
