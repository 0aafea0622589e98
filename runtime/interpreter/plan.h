// A graph as the steps that the interpreter takes, with the point at which each value dies.
#pragma once

#include <optional>
#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/interpreter/gathered_product.h"

namespace gyre::rt {

struct PlannedNode;

struct RegionPlan {
  const Region* region = nullptr;
  std::vector<PlannedNode> steps;
  Values last_used_by_results;  // the region's to release, once its results are taken
};

struct PlannedNode {
  const Node* node = nullptr;
  Values consumed;  // operands with no later use, released before the step so that it may find them unique
  Values dead;      // released after it
  std::vector<RegionPlan> regions;
  Values operands;
  std::optional<GatheredProduct> gathered;  // the node, with two before it that have no steps of their own
};

// The plan points into the region, which uses no value from outside.
RegionPlan make_plan(const Region& region);

}  // namespace gyre::rt
