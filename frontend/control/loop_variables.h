// The variables of an imperative loop: those that its options name, and those that watching its body finds.
#pragma once

#include <gyre/imperative.h>

#include <optional>
#include <string_view>
#include <vector>

#include "frontend/control/loop_recorder.h"
#include "frontend/tensor/tree.h"
#include "runtime/location.h"

namespace gyre::frontend {

struct LoopSite {
  std::string_view construct;
  const LoopOptions& options;
  rt::Location where;
};

// Applies the options to a loop whose trips run on the host.
class HostVariables {
 public:
  explicit HostVariables(const LoopSite& site);

  void end_trip() const;
  void end_loop() const;

 private:
  void check_invariants() const;

  const LoopSite& site_;
  std::vector<Content> excluded_;  // their values before the loop
};

// Makes carries of the variables of a loop that is being recorded, from construction until finish().
class TracedVariables {
 public:
  TracedVariables(Trace& trace, LoopRecorder& loop, const LoopSite& site);

  const Watch& watch() const { return watch_; }

  // Finishes the loop, and gives the variables their final values.
  void finish(rt::Value limit);

 private:
  struct Carry {
    Tensor* tensor;
    Spec type;
    Content value;  // at the start of a trip, and once the body is recorded at its end
  };

  std::vector<size_t> add_named_carries();
  int64_t follow_named_carries();
  bool infer_carry(Tensor& tensor, const Content& stand_in, const Content& next);
  Renaming infer_carries();

  Trace& trace_;
  LoopRecorder& loop_;
  const LoopSite& site_;
  std::vector<Carry> carries_;
  std::vector<size_t> named_carries_;  // the carry of each tensor that the options name, in order
  std::vector<std::pair<Tensor*, Content>> undefined_;
  Watch watch_;
};

}  // namespace gyre::frontend
