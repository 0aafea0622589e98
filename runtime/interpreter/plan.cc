// A region releases the values that it owns: its own, and for a branch also the outer ones that die at its switch.
// That is what lets a branch update a loop's carry in place. One backward walk finds each last use.
#include "runtime/interpreter/plan.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace gyre::rt {
namespace {

using ValueSet = absl::flat_hash_set<Value>;

Step routine_step(absl::Span<const Node> nodes, const ValueSet& live, const Delegation& delegation, bool repeats) {
  Step step;
  ValueSet seen;
  for (const Node& node : nodes) {
    for (const Values& used : {node.operands, captures(node)}) {
      for (const Value value : used) {
        if (seen.insert(value).second) step.inputs.push_back(value);
      }
    }
    for (const Value result : node.results) {
      seen.insert(result);
      if (live.contains(result)) step.outputs.push_back(result);
    }
  }
  step.routine = delegation.prepare({nodes, step.inputs, step.outputs, repeats});
  return step;
}

RegionPlan plan_region(const Region& region, ValueSpan inherited, const Delegation& delegation, bool repeats) {
  ValueSet owned(inherited.begin(), inherited.end()), live;
  owned.insert(region.parameters.begin(), region.parameters.end());
  for (const Node& node : region.nodes) owned.insert(node.results.begin(), node.results.end());
  const auto note_last_uses = [&](ValueSpan used, Values& dying) {
    for (const Value value : used) {
      if (live.insert(value).second && owned.contains(value)) dying.push_back(value);
    }
  };
  const auto delegated = [&](size_t i) { return delegation.takes && delegation.takes(region.nodes[i]); };

  RegionPlan plan{&region};
  note_last_uses(region.results, plan.last_used_by_results);
  for (size_t end = region.nodes.size(); end > 0;) {
    size_t begin = end;
    while (begin > 0 && delegated(begin - 1)) --begin;
    Step step;
    if (begin < end) {
      step = routine_step({&region.nodes[begin], end - begin}, live, delegation, repeats);
    } else {
      const Node& node = region.nodes[--begin];
      step = {.node = &node, .inputs = node.operands, .outputs = node.results};
      note_last_uses(captures(node), step.dead);
      const bool branches = node.op == Op::switch_case;
      for (const Region& inner : node.regions) {
        step.regions.push_back(
            plan_region(inner, branches ? ValueSpan(step.dead) : ValueSpan(), delegation, repeats || !branches));
      }
      note_last_uses(step.outputs, step.dead);
    }
    note_last_uses(step.inputs, step.consumed);
    plan.steps.push_back(std::move(step));
    end = begin;
  }
  std::ranges::reverse(plan.steps);
  note_last_uses(region.parameters, plan.last_used_by_results);
  return plan;
}

}  // namespace

RegionPlan make_plan(const Region& region, const Delegation& delegation) {
  return plan_region(region, {}, delegation, false);
}

}  // namespace gyre::rt
