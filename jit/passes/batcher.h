// Rewrites the body of a map or a loop to work on many elements or trips at once.
#pragma once

#include <optional>

#include "jit/analysis/intervals.h"
#include "jit/analysis/variation.h"
#include "jit/passes/rewriter.h"

namespace gyre::compiler {

// A value that differs between elements is "varying", and gains a leading axis with one position for each lane.
// Control flow that varies runs for all lanes under a mask of the active ones, which checks obey. At least one lane is
// always active, so whatever does not vary needs no mask.
class Batcher : public Rewriter {
 public:
  explicit Batcher(const rt::Graph& graph) : Rewriter(graph), uses_(use_counts(graph)) {}

 protected:
  // The body's results for arguments with `lanes` positions along axis 0. `varying_` must describe the body.
  rt::Values inline_batched(const rt::Region& body, rt::ValueSpan arguments, int64_t lanes);

  bool is_batching() const { return lanes_ != 0; }
  // What rewrite() must give while is_batching().
  rt::Values batch(const rt::Node& node);

  rt::Type batched_type(rt::Value old) const;
  // The new value with a lane axis, whether or not it varies.
  rt::Value with_lanes(rt::Value old);
  // Unit axes after the lane axis, so that a varying value broadcasts against `rank` axes as it did before.
  rt::Value aligned(rt::Value old, int rank);
  rt::Value aligned_mask(rt::Value mask, int rank);
  rt::Value narrowed(rt::Value mask);
  rt::Value any_lane(rt::Value mask);
  // Where each arm of a branch is the one selected.
  rt::Values arm_masks(rt::Value selector, size_t arms);

  Variation varying_;
  int64_t lanes_ = 0;
  rt::Value active_ = rt::Value::none;  // none while all lanes are

 private:
  rt::Value batch_elementwise(const rt::Node& node);
  rt::Value batch_rearrangement(const rt::Node& node);
  rt::Value batch_indexing(const rt::Node& node);
  rt::Value batch_matmul(const rt::Node& node);

  rt::Values results_like(const rt::Region& region, rt::ValueSpan like);
  rt::Values inline_masked(const rt::Region& region, rt::ValueSpan arguments, rt::Value mask);
  rt::Values batch_branch(const rt::Node& node);
  rt::Values batch_uniform_loop(const LoopParts& loop);
  rt::Values batch_countdown(const LoopParts& loop);
  rt::Values batch_divergent_loop(const LoopParts& loop);

  ValueMap<int> uses_;
  std::optional<ValueMap<Interval>> intervals_;  // found when first wanted
};

}  // namespace gyre::compiler
