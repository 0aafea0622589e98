// Whether two accesses in a loop can meet at one element.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jit/analysis/accesses.h"

namespace gyre::compiler {

// Indices of values from before a loop, all of which are not negative.
using Conditions = absl::InlinedVector<Index, 3>;

// What is not yet known, of all that keeps the indices from `low` to `high` in [0, size) on every trip. Both follow the
// trip at one pace. Empty if they surely leave that range.
std::optional<Conditions> stay_in_range(const IndexFacts& facts, const LoopParts& loop, const Index& low,
                                        const Index& high, int64_t size);

// What it takes for two accesses not to meet.
struct Separation {
  bool is_proven = false;
  std::vector<Conditions> tests;    // otherwise any one of these will do, and with none they may well meet
  std::optional<int64_t> distance;  // in trips, if they are known to meet that far apart
};

// Keeps `later` on any trip clear of `earlier` on the trips before it, going back at most `reach` of them.
Separation separate_trips(const IndexFacts& facts, const LoopParts& loop, const Subscripts& later,
                          const Subscripts& earlier, std::optional<int64_t> reach = std::nullopt);

// Whether they surely share no element within one trip. Both lie in `where`, or in regions inside it.
bool are_apart(const IndexFacts& facts, const Subscripts& a, const Subscripts& b, const rt::Region& where);

// Whether both name the same single element, or the same window.
bool coincide(const Subscripts& a, const Subscripts& b);

// Whether surely no trip touches an element of the array that another writes.
bool trips_are_apart(const rt::Graph& graph, const IndexFacts& facts, const LoopParts& loop, const LoopArray& array);

}  // namespace gyre::compiler
