// Whether a loop's trips may run side by side in the lanes of vectors, and how.
//
// Each statement of the body then runs for all the lanes before the next one starts. That changes the order of two
// accesses only where a later statement of an earlier trip meets an earlier statement of a later trip.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <optional>
#include <utility>
#include <vector>

#include "jit/analysis/contests.h"
#include "jit/analysis/dependences.h"
#include "jit/analysis/variation.h"
#include "jit/analysis/work.h"
#include "jit/target/options.h"

namespace gyre::compiler {

struct CarryRole {
  enum class Kind : uint8_t {
    array,        // shared by the lanes
    accumulator,  // each lane gathers a part, and `op` combines them
    contested,    // each lane has a winner of its own
    last,         // no trip reads it, so the last one's counts
  };
  Kind kind = Kind::last;
  rt::Op op = rt::Op::add;
};

struct PlannedContest {
  Contest contest;
  std::optional<size_t> clock;  // a follower that tells the trip, and so settles ties
  Index time = {};              // which a trip sets that to
};

struct VectorPlan {
  std::vector<CarryRole> carries;
  std::vector<PlannedContest> contests;
  std::vector<LoopArray> arrays;
  Variation varying;

  int64_t lanes = 0;
  // All the trips are one batch, which the nests tile and share out. Otherwise there is a loop of blocks.
  bool is_whole = false;
  bool is_mirrored = false;  // the last trip of a batch takes its first lane, so that falling indices rise

  // Tested ahead of the loop: of each entry, one set of conditions must hold. If not, the scalar loop does all the
  // work.
  std::vector<std::vector<Conditions>> tests;
  // The indices that are then in range in every lane, active or not, by their value and the size of their axis.
  absl::flat_hash_map<std::pair<rt::Value, int64_t>, Index> regular;
  absl::flat_hash_set<const rt::Node*> needless_checks;
  // Conversions of a regular integer that fits an i32, which take no vector of i64 to make.
  absl::flat_hash_map<const rt::Node*, Index> narrow_indices;
  // A block makes its checks before it writes anything. If one fails, the scalar loop takes over from the start of that
  // block, and so raises the same error after the same writes as it would have alone.
  bool replays = false;
  absl::flat_hash_set<const rt::Node*> distinct_writes;  // regular, and to other elements in each lane
  absl::flat_hash_set<const rt::Node*> total_writes;     // which replace their whole array

  const Index* regular_index(rt::Value value, int64_t size) const {
    const auto found = regular.find({value, size});
    return found == regular.end() ? nullptr : &found->second;
  }
};

// Whether each trip takes long columns, as in x[:, j]. Their elements lie apart, but those of its neighbours lie beside
// them, so vectors had better run across the trips.
bool picks_columns(const rt::Graph& graph, const LoopParts& loop);

// Empty, with a remark that says why, if the loop had better stay as it is. `facts` is filled if it is needed.
// `encloses` says that the body holds loops that were vectorised.
std::optional<VectorPlan> plan_vectors(const rt::Graph& graph, const ValueMap<const rt::Node*>& defined,
                                       std::optional<IndexFacts>& facts, const LoopParts& loop, bool encloses,
                                       const CompileOptions& options);

// What one trip costs, in instructions.
struct TripCost {
  double scalar = 0;
  double vector = 0;
  int lanes = 0;  // in one vector of its widest values
};
TripCost trip_cost(const rt::Graph& graph, const IndexFacts& facts, const LoopParts& loop, const VectorPlan& plan,
                   const Target& target);

}  // namespace gyre::compiler
