#include "runtime/derivatives/activity.h"

#include <algorithm>
#include <utility>

#include "runtime/faults.h"

namespace gyre::rt {
namespace {

void refuse_hidden_input(const Node& custom, const Vertices& varied, const Vertices& useful) {
  if (std::ranges::none_of(custom.results, [&](Value result) { return useful.contains(vertex_of(result)); })) return;
  for (const Value captured : captures(custom)) {
    if (!varied.contains(vertex_of(captured)) || std::ranges::count(custom.operands, captured) != 0) continue;
    throw TraceError(error_message(
        info(custom.op).name,
        "the function captures a tensor that is being differentiated, of which its rule knows nothing. Pass that "
        "tensor as an argument, or wrap it in stop_gradient",
        custom.where));
  }
}

void refuse_writes(const Region& condition, const Vertices& useful) {
  for (const Node& node : condition.nodes) {
    for (const Region& inner : node.regions) refuse_writes(inner, useful);
    const std::optional<Store> store = Store::of(node);
    if (!store || !node.results.empty() || !useful.contains(vertex_of(*store))) continue;
    throw TraceError(error_message(
        "derivative",
        "a loop's condition writes to a Variable or TensorArray that the result depends on; write in the body",
        node.where));
  }
}

// The operands of a function with a rule of its own, for which the rule may give a cotangent of zero.
Values discarded_by_rule(const GraphBuilder& builder, const Node& custom) {
  if (custom.op == Op::custom_vjp) return custom.operands;
  const Region& rule = custom.regions[1];
  const Values tangents(rule.parameters.begin() + std::ssize(custom.results), rule.parameters.end());
  Flow flow(builder, rule);
  const Vertices active = flow.downstream_of(tangents), discarded = std::move(flow).discarded(active, rule.results);
  Values operands;
  for (size_t i = 0; i < tangents.size(); ++i) {
    if (discarded.contains(vertex_of(tangents[i]))) operands.push_back(custom.operands[i]);
  }
  return operands;
}

}  // namespace

Activity::Activity(const GraphBuilder& builder, const Region& program, ValueSpan results, bool may_discard_results) {
  Flow flow(builder, program);
  if (may_discard_results) flow.discard(results);
  const Vertices varied = flow.downstream_of(program.parameters), useful = flow.upstream_of(results);
  for (const Node* custom : flow.customs) {
    refuse_hidden_input(*custom, varied, useful);
    flow.discard(discarded_by_rule(builder, *custom));
  }
  for (const Node* loop : flow.conditional_loops) {
    refuse_writes(loop->regions[1], useful);
    // The condition may refuse what the last trip made.
    for (size_t i = 0; i < loop->results.size(); ++i) {
      if (!useful.contains(vertex_of(loop->results[i]))) flow.discard({loop->regions[0].results[i]});
    }
  }

  for (const Vertex vertex : varied) {
    if (useful.contains(vertex)) active_.insert(vertex);
  }
  std::ranges::copy_if(flow.stores, std::back_inserter(stores_), [&](Store store) { return is_active(store); });
  discarded_ = std::move(flow).discarded(active_, may_discard_results ? ValueSpan() : results);
}

bool Activity::involves(const Node& node) const {
  if (std::ranges::any_of(node.results, [&](Value result) { return is_active(result); })) return true;
  if (stores_.empty()) return false;
  if (const std::optional<Store> store = Store::of(node)) return node.results.empty() && is_active(*store);
  return std::ranges::any_of(node.regions, [&](const Region& region) {
    return std::ranges::any_of(region.nodes, [&](const Node& inner) { return involves(inner); });
  });
}

Values Activity::active_captures(const Node& node) const {
  Values values;
  std::ranges::copy_if(captures(node), std::back_inserter(values), [&](Value value) { return is_active(value); });
  return values;
}

}  // namespace gyre::rt
