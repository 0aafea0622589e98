// Records one while_loop node. Every spelling of a loop comes through here.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "frontend/control/repetition.h"
#include "frontend/trace/rewrite.h"
#include "frontend/trace/trace.h"
#include "runtime/location.h"

namespace gyre::frontend {

// The loop's region is open from construction until finish(). The condition, if there is one, is recorded first and
// on the body's parameters; it gets its own at the end, when all the carries are known.
class LoopRecorder {
 public:
  LoopRecorder(Trace& trace, Repetition& repetition, rt::Loop attributes, rt::Location where);

  bool is_first_of_two() const { return repetition_.is_first_of_two(); }

  // The trip, an i64 scalar.
  Tensor index() { return trace_.tensor_of(parameters_.front(), where_); }

  // Carries may be added at any time. `parameter` comes from Trace::fresh_value.
  void add_carry(rt::Value initial, rt::Value parameter, const std::optional<Shape>& invariant = std::nullopt);
  // Adds a carry of the given type, and returns what the body sees of it.
  Tensor add_carry(const Tensor& initial, const Spec& type, const std::optional<Shape>& invariant = std::nullopt);

  // The carries that are added from now on are the construct's own, and not the user's.
  void end_user_carries() { user_carries_ = std::min(user_carries_, initial_.size()); }

  // What has been recorded so far is the condition.
  void end_condition(rt::Value holds);

  // Adds a last, hidden carry: once a trip leaves it false the loop ends, without a look at its condition.
  void end_unless(rt::Value running) { running_ = running; }

  // Takes the next value of each carry, then the rows to stack, and gives the final carries and the stacks.
  std::vector<Content> finish(rt::Value limit, rt::Values results, const Renaming& renaming = {});

 private:
  void guard_condition(rt::Value running);

  Trace& trace_;
  Repetition& repetition_;
  rt::Loop attributes_;
  rt::Location where_;
  OpenRegion region_;
  rt::Values parameters_;
  rt::Values initial_;
  size_t user_carries_ = SIZE_MAX;
  std::optional<rt::Region> condition_;
  std::optional<rt::Value> running_;
};

}  // namespace gyre::frontend
