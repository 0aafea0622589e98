#include "jit/analysis/base_survey.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "jit/analysis/boxes.h"
#include "jit/analysis/domain.h"

namespace gyre::compiler {
namespace {

bool is_always_stored(const Node& node) {
  return is_update(node.op) || takes_whole_values(node) || node.op == Op::concatenate || node.op == Op::pad ||
         node.op == Op::assemble || node.op == Op::cumsum;
}

bool are_equal_or_apart(const Box& a, const Box& b) {
  const auto lies_before = [](const rt::Run& first, const rt::Run& second) {
    return first.step > 0 && second.step > 0 && first.start + (first.count - 1) * first.step < second.start;
  };
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (lies_before(a[axis], b[axis]) || lies_before(b[axis], a[axis])) return true;
  }
  return a == b;
}

}  // namespace

BaseSurvey::BaseSurvey(const rt::Graph& graph, const CompileOptions& options)
    : graph_(graph), defined_(definitions(graph)), facts_(graph) {
  for (const SharedBuffer shared : options.shared_buffers)
    facts_[graph.body.parameters[shared.input]].scope = &graph.body;
  survey(graph.body, &graph.body);
}

// Nothing in a map has a scope: its values are batched first.
void BaseSurvey::survey(const rt::Region& region, const rt::Region* scope) {
  for (const Node& node : region.nodes) {
    for (const Value operand : node.operands) facts_[operand].last_user = &node;
    for (const rt::Region& inner : node.regions) {
      const bool is_loop = node.op == Op::while_loop && scope != nullptr;
      const rt::Region* own = is_loop ? &inner : node.op == Op::map ? nullptr : scope;
      for (const Value parameter : inner.parameters) facts_[parameter].scope = own;
      survey(inner, own);
    }
    if (!is_always_stored(node) && node.op != Op::uninitialized) continue;
    for (const Value result : node.results) facts_[result].scope = scope;
  }
  for (const Value result : region.results) facts_[result].last_user = nullptr;
}

bool BaseSurvey::may_overwrite(const Node& update) const {
  const Facts& base = facts_[update.operands[0]];
  return base.last_user == &update && base.scope != nullptr && base.scope == facts_[update.result()].scope &&
         !reads_other_elements(update);
}

bool BaseSurvey::reads_other_elements(const Node& update) const {
  const Value base = update.operands[0];
  const auto box_of = [&](const Node& node) { return resolve(node.get<rt::Window>(), graph_.shape(base)); };
  absl::flat_hash_set<Value> seen;
  for (std::vector<Value> waiting = {update.operands[1]}; !waiting.empty();) {
    const Value value = waiting.back();
    waiting.pop_back();
    if (value == base) return true;
    const Node* node = defined_[value];
    // What is older than the base cannot read it, and a scalar is computed ahead.
    if (value < base || node == nullptr || is_always_stored(*node) || graph_.shape(value).elements() == 1) continue;
    if (!seen.insert(value).second) continue;
    if (node->op == Op::slice && node->operands[0] == base && are_equal_or_apart(box_of(*node), box_of(update)))
      continue;
    waiting.insert(waiting.end(), node->operands.begin(), node->operands.end());
  }
  return false;
}

}  // namespace gyre::compiler
