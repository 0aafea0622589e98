// A region releases the values that it owns: its own, and for a branch also the outer ones that die at its switch.
// That is what lets a branch update a loop's carry in place. One backward walk finds each last use.
#include "runtime/interpreter/plan.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace gyre::rt {
namespace {

using ValueSet = absl::flat_hash_set<Value>;

RegionPlan plan_region(const Region& region, ValueSpan inherited) {
  ValueSet owned(inherited.begin(), inherited.end()), live;
  owned.insert(region.parameters.begin(), region.parameters.end());
  for (const Node& node : region.nodes) owned.insert(node.results.begin(), node.results.end());
  const auto note_last_uses = [&](ValueSpan used, Values& dying) {
    for (const Value value : used) {
      if (live.insert(value).second && owned.contains(value)) dying.push_back(value);
    }
  };

  RegionPlan plan{&region};
  note_last_uses(region.results, plan.last_used_by_results);
  for (auto node = region.nodes.rbegin(); node != region.nodes.rend(); ++node) {
    PlannedNode& step = plan.steps.emplace_back(PlannedNode{.node = &*node});
    note_last_uses(captures(*node), step.dead);
    for (const Region& inner : node->regions) {
      step.regions.push_back(plan_region(inner, node->op == Op::switch_case ? ValueSpan(step.dead) : ValueSpan()));
    }
    note_last_uses(node->results, step.dead);
    note_last_uses(node->operands, step.consumed);
  }
  std::ranges::reverse(plan.steps);
  note_last_uses(region.parameters, plan.last_used_by_results);
  return plan;
}

}  // namespace

RegionPlan make_plan(const Region& region) { return plan_region(region, {}); }

}  // namespace gyre::rt
