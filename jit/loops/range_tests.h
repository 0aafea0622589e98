// Checks of a scalar loop that one test ahead of it can replace.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "jit/analysis/dependences.h"

namespace gyre::compiler {

struct RangeTests {
  Conditions conditions;
  absl::flat_hash_map<const rt::Node*, Index> indices;  // what each such check gives if they hold
  int64_t most_trips = INT64_MAX;                       // likewise
};

// For an innermost loop. Empty if no check of it follows the trip.
std::optional<RangeTests> plan_range_tests(const rt::Graph& graph, std::optional<IndexFacts>& facts,
                                           const LoopParts& loop);

}  // namespace gyre::compiler
