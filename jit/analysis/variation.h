// Which values differ between the lanes, when a region runs for many elements or trips at once.
#pragma once

#include <absl/container/flat_hash_set.h>

#include "jit/analysis/queries.h"

namespace gyre::compiler {

class Variation {
 public:
  Variation() = default;
  // The region has no maps inside. `shared` values are arrays that all lanes work on together, whatever they write.
  Variation(const rt::Region& region, rt::ValueSpan varying, rt::ValueSpan shared = {});

  bool operator[](rt::Value value) const { return varying_.contains(value); }
  bool any(rt::ValueSpan values) const;
  // Whether the lanes may leave the loop on different trips.
  bool diverges(const LoopParts& loop) const;
  // Whether the node uses a list that the region clears, and that each lane so has for itself.
  bool is_on_own_list(const rt::Node& node) const;
  // Whether they may part ways at any loop or branch.
  bool is_divergent() const { return is_divergent_; }

 private:
  void spread(const rt::Region& region);
  void spread_through_loop(const LoopParts& loop);
  void mark(rt::Value value);

  absl::flat_hash_set<rt::Value> varying_;
  absl::flat_hash_set<rt::Value> shared_;
  absl::flat_hash_set<int> own_lists_;
  bool is_divergent_ = false;
};

}  // namespace gyre::compiler
