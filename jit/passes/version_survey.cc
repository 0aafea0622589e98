#include "jit/passes/version_survey.h"

#include "jit/analysis/domain.h"

namespace gyre::compiler {

VersionSurvey::VersionSurvey(const rt::Graph& graph, const CompileOptions& options)
    : graph_(graph), options_(options), defined_(definitions(graph)), facts_(graph) {
  for (const Value parameter : graph.body.parameters) facts_[parameter].is_borrowed = true;
  for (const SharedBuffer pair : options.shared_buffers) facts_[graph.body.parameters[pair.input]].is_borrowed = false;
  visit(graph.body);
}

void VersionSurvey::visit(const rt::Region& region) {
  for (const Value parameter : region.parameters) facts_[parameter].loop_depth = loops_.size();
  for (const Node& node : region.nodes) visit(node);
  use(region.results);
}

void VersionSurvey::use(rt::ValueSpan values) {
  for (const Value value : values) {
    if (facts_[value].is_superseded) troubled_.insert(facts_[value].root);
  }
}

// Saving and restoring its window must cost less than a copy. One that may drop elements cannot be read back.
bool VersionSurvey::is_small_update(const Node& node) const {
  if (!is_update(node.op) || (node.op != Op::update_slice && node.get<rt::Indexing>().bounds != rt::Bounds::proven)) {
    return false;
  }
  const int64_t elements = graph_.shape(node.result()).elements();
  return elements > options_.thresholds.traded_elements && window_of(graph_, node).elements() * 4 <= elements;
}

void VersionSurvey::visit(const Node& node) {
  use(node.operands);
  for (const Value result : node.results) {
    facts_[result].loop_depth = loops_.size();
    facts_[result].is_borrowed = node.op == Op::constant || node.op == Op::read_variable || node.op == Op::broadcast ||
                                 node.op == Op::uninitialized;
  }
  if (is_small_update(node)) {
    const Value base = node.operands[0];
    Facts& facts = facts_[base];
    if (facts.root == Value::none) facts.root = base;
    facts_[node.result()].root = facts.root;
    if (!std::exchange(facts.is_superseded, true)) superseded_.push_back(base);
    if (defined_[base] != nullptr && facts.is_borrowed) return;  // as cheap to make again as to restore
    for (size_t loop = facts.loop_depth; loop < loops_.size(); ++loop) {
      updated_in_loops_.emplace(loops_[loop], base);
      troubled_.insert(facts.root);
    }
  } else if (node.op == Op::select && graph_.shape(node.operands[0]).rank() == 0) {
    const Value root = facts_[node.operands[1]].root;
    if (root == Value::none || root != facts_[node.operands[2]].root) return;
    facts_[node.result()].root = root;
    troubled_.insert(root);
  } else if (node.op == Op::while_loop) {
    loops_.push_back(node.results.empty() ? Value::none : node.results[0]);
    for (const rt::Region& region : node.regions) visit(region);
    loops_.pop_back();
  } else {
    for (const rt::Region& arm : node.regions) {
      const size_t before = superseded_.size();
      visit(arm);
      for (; superseded_.size() > before; superseded_.pop_back()) facts_[superseded_.back()].is_superseded = false;
    }
  }
}

}  // namespace gyre::compiler
