// What the allocator wants to know ahead of its one pass: where each value is used, how crowded each loop is, and
// which values had best share a carry's register.
#pragma once

#include <absl/types/span.h>

#include <array>
#include <limits>
#include <vector>

#include "jit/codegen/constraints.h"
#include "jit/kernel/function.h"

namespace gyre::kir {

constexpr int position_of(Value value) { return static_cast<int>(value); }

// The routine, a loop, or one arm of a branch. It holds the positions in (begin, end].
struct Region {
  bool is_loop = false;
  int parent = -1;
  int begin = -1, end = std::numeric_limits<int>::max();
  int resume = 0;  // control goes on behind this position: a first arm skips the second
  int loop = 0;    // the innermost loop that is or holds this region, or the routine
  int loop_depth = 0;
  int rarity = 0;  // how many rare arms are or hold it

  // Of a loop.
  int last_exit = 0;
  bool is_innermost = true;
  std::vector<Value> invariants;              // used inside and defined outside
  std::array<int, bank_count> pressure = {};  // the most values of its own that are live at once
  std::array<int, bank_count> crowding = {};  // the same, with the invariants of the loops inside it
};

class Liveness {
 public:
  static constexpr int dead = -1;
  // The distance of an invariant that this trip of a loop does not use again.
  static constexpr int next_trip = 1 << 27;

  Liveness(const Routine& routine, absl::Span<const Constraints> constraints);

  const Region& region(int index) const { return regions_[index]; }
  // The region in which control is once the instruction at `position` is done.
  int region_after(int position) const { return region_after_[position]; }

  // How far from `position` the value's next use is, on the way out of `region`. Positions must not go backwards.
  int distance(Value value, int position, int region);
  // What keeping an invariant in a register would save in each trip: 0 if only rare code uses it.
  int64_t benefit(Value value, const Region& loop);
  // No path uses the value behind this position.
  int end_of(Value value) const { return lifetimes_[index_of(value)].end; }
  // The carry that the value becomes, or is on its way to becoming.
  Value destiny(Value value) const { return lifetimes_[index_of(value)].destiny; }

 private:
  struct Use {
    int position;
    bool needs_register;
  };
  struct Lifetime {
    int next_use = 0, uses_end = 0;  // in uses_
    int last_use = 0, end = 0;
    Value destiny = Value::none;
  };

  void find_regions();
  void find_uses(absl::Span<const Constraints> constraints);
  std::vector<std::array<int, bank_count>> find_lifetimes();
  void find_pressure(const std::vector<std::array<int, bank_count>>& changes);
  void find_destinies(absl::Span<const Constraints> constraints);
  const Use* first_use_behind(Value value, int position);

  const Routine& routine_;
  std::vector<Region> regions_;
  std::vector<int> region_after_;
  std::vector<Lifetime> lifetimes_;
  std::vector<Use> uses_;
};

}  // namespace gyre::kir
