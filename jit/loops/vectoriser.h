// Rewrites loops by their vector plans.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <vector>

#include "jit/loops/range_tests.h"
#include "jit/loops/vector_plan.h"
#include "jit/passes/batcher.h"

namespace gyre::compiler {

struct LoopPlans {
  absl::flat_hash_map<const rt::Node*, VectorPlan> vectors;
  absl::flat_hash_map<const rt::Node*, RangeTests> scalars;
};

class Vectoriser final : public Batcher {
 public:
  // `enclosing` gets the trip of each new loop that stayed as it was around a vectorised one.
  Vectoriser(const rt::Graph& graph, const LoopPlans& plans, absl::flat_hash_set<rt::Value>& enclosing)
      : Batcher(graph), defined_(definitions(graph)), plans_(plans), enclosing_(enclosing) {}

 private:
  // A write to a shared array, with its operands but the first.
  struct Write {
    const rt::Node* node;
    rt::Values operands;
    rt::Value mask;
  };

  // vectorise_loops.cc
  rt::Values rewrite(const rt::Node& node) override;
  rt::Values vectorise(const LoopParts& loop);
  rt::Values test_ranges(const LoopParts& loop, const RangeTests& tests);
  rt::Value tests_pass(rt::Value trips);
  rt::Value all_hold(const Conditions& conditions, rt::Value so_far = rt::Value::none);
  rt::Values run_vectors(const LoopParts& loop, rt::Value trips, rt::Values state);
  rt::Values run_batch(const LoopParts& loop, rt::Value first, int64_t lanes, rt::Values state);
  rt::Values run_blocks(const LoopParts& loop, rt::Value blocks, rt::Values state);
  rt::Values split_into_parts(const rt::Values& state, int64_t lanes);
  rt::Values join_parts(const rt::Values& before, rt::Values parts);
  rt::Value winning_lane(const PlannedContest& planned, const rt::Values& parts);
  rt::Value combine_lanes(rt::Op op, rt::Value parts);

  // vector_lanes.cc
  void run_lanes(const LoopParts& loop, rt::Value first, int64_t lanes, const rt::Values& parts);
  rt::Values rewrite_in_lanes(const rt::Node& node);
  rt::Values flatten_branch(const rt::Node& node);
  rt::Values rewrite_check(const rt::Node& node);
  rt::Values batch_with(const rt::Node& node, const rt::Values& operands);
  rt::Values rewrite_access(const rt::Node& node);
  rt::Value lane_index(rt::Value old, int64_t size);
  rt::Value in_lanes(const Index& index, const Shape& shape, DType dtype);
  void write(const Write& pending);
  rt::Value current(const LoopArray& array);
  rt::Values finish_lanes(const LoopParts& loop);
  bool is_masked() const { return active_ != rt::Value::none; }

  ValueMap<const rt::Node*> defined_;
  const LoopPlans& plans_;
  absl::flat_hash_set<rt::Value>& enclosing_;
  int vectorised_ = 0;
  const RangeTests* passed_ = nullptr;  // while the version that they guard is written

  // Of the loop in hand.
  const VectorPlan* plan_ = nullptr;
  absl::flat_hash_map<rt::Value, const LoopArray*> array_of_;  // by old version
  rt::Value trip_ = rt::Value::none;                           // old
  rt::Value first_ = rt::Value::none;                          // the trip of lane 0
  rt::Values state_;                                           // the carries; arrays as they are written
  absl::flat_hash_set<rt::Value> empty_parts_;                 // accumulators with nothing in them yet
  rt::Value failed_ = rt::Value::none;                         // whether a check of the block has, in some lane
  std::vector<Write> waiting_;                                 // until that is known
};

}  // namespace gyre::compiler
