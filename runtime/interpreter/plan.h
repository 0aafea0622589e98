// A graph as the steps that the interpreter takes, with the point at which each value dies.
#pragma once

#include <absl/types/span.h>

#include <functional>
#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/memory/state.h"

namespace gyre::rt {

// Stands in for a run of nodes: takes the outer values that they use, and gives those of theirs that are used later.
using Routine = std::function<Arrays(ArraySpan inputs, const State& state)>;

struct NodeRun {
  absl::Span<const Node> nodes;
  ValueSpan inputs;
  ValueSpan outputs;
  bool repeats;  // it lies inside a loop or a map that the interpreter drives
};

// Hands each maximal run of the nodes that `takes` accepts to someone else, regions and all.
struct Delegation {
  std::function<bool(const Node&)> takes;
  std::function<Routine(const NodeRun&)> prepare;
};

struct Step;

struct RegionPlan {
  const Region* region = nullptr;
  std::vector<Step> steps;
  Values last_used_by_results;  // the region's to release, once its results are taken
};

// One node, or else one routine.
struct Step {
  const Node* node = nullptr;
  Routine routine;
  Values inputs;
  Values outputs;
  Values consumed;  // inputs with no later use, released before the step so that it may find them unique
  Values dead;      // released after it
  std::vector<RegionPlan> regions;
};

// The plan points into the region, which uses no value from outside.
RegionPlan make_plan(const Region& region, const Delegation& delegation = {});

}  // namespace gyre::rt
