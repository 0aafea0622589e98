// A region releases the values that it owns: its own, and for a branch also the outer ones that die at its switch.
// That is what lets a branch update a loop's carry in place. One backward walk finds each last use.
#include "runtime/interpreter/plan.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace gyre::rt {
namespace {

using ValueSet = absl::flat_hash_set<Value>;

// If the node is such a product, and nothing but constants lies between its three nodes or reads the first two later.
std::optional<GatheredProduct> as_gathered_product(const Region& region, const Node& product, const ValueSet& live) {
  const auto maker_of = [&](const Node& reader, Op op) -> const Node* {
    const Node* node = &reader;
    do {
      if (node == region.nodes.data()) return nullptr;
    } while ((--node)->op == Op::constant);
    return node->op == op && node->result() == reader.operands[0] && !live.contains(node->result()) ? node : nullptr;
  };
  const Node* reshape = product.op == Op::matmul ? maker_of(product, Op::reshape) : nullptr;
  const Node* gather = reshape != nullptr && reshape->operands.size() == 1 ? maker_of(*reshape, Op::gather) : nullptr;
  if (gather == nullptr || product.operands[1] == reshape->result() || product.operands[1] == gather->result())
    return std::nullopt;
  return GatheredProduct{gather, reshape, &product};
}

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
  GatheredProduct latest = {};
  for (auto node = region.nodes.rbegin(); node != region.nodes.rend(); ++node) {
    if (&*node == latest.gather || &*node == latest.reshape) continue;
    PlannedNode& step = plan.steps.emplace_back(
        PlannedNode{.node = &*node, .operands = node->operands, .gathered = as_gathered_product(region, *node, live)});
    if (step.gathered) {
      latest = *step.gathered;
      step.operands = latest.gather->operands;
      step.operands.push_back(node->operands[1]);
    }
    note_last_uses(captures(*node), step.dead);
    for (const Region& inner : node->regions) {
      step.regions.push_back(plan_region(inner, node->op == Op::switch_case ? ValueSpan(step.dead) : ValueSpan()));
    }
    note_last_uses(node->results, step.dead);
    note_last_uses(step.operands, step.consumed);
  }
  std::ranges::reverse(plan.steps);
  note_last_uses(region.parameters, plan.last_used_by_results);
  return plan;
}

}  // namespace

RegionPlan make_plan(const Region& region) { return plan_region(region, {}); }

}  // namespace gyre::rt
