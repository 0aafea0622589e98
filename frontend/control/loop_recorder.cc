#include "frontend/control/loop_recorder.h"

#include <algorithm>

namespace gyre::frontend {

LoopRecorder::LoopRecorder(Trace& trace, Repetition& repetition, rt::Loop attributes, rt::Location where)
    : trace_(trace),
      repetition_(repetition),
      attributes_(std::move(attributes)),
      where_(where),
      region_(trace),
      parameters_{trace.fresh_value({{}, i64})} {}

void LoopRecorder::add_carry(rt::Value initial, rt::Value parameter, const std::optional<Shape>& invariant) {
  initial_.push_back(initial);
  parameters_.push_back(parameter);
  attributes_.invariants.push_back(invariant);
}

Tensor LoopRecorder::add_carry(const Tensor& initial, const Spec& type, const std::optional<Shape>& invariant) {
  add_carry(trace_.value_of(initial, where_), trace_.fresh_value(type), invariant);
  return trace_.tensor_of(parameters_.back(), where_);
}

void LoopRecorder::end_condition(rt::Value holds) {
  const rt::Array* constant = trace_.builder().constant_of(holds);
  const bool always_holds = constant != nullptr && rt::to_integer(*constant) != 0;
  rt::Region condition = region_.cut({holds});
  if (!always_holds || std::ranges::any_of(condition.nodes, rt::has_effect)) condition_ = std::move(condition);
}

void LoopRecorder::guard_condition(rt::Value running) {
  OpenRegion region(trace_);
  rt::Values holds = {running};
  if (condition_) {
    rt::Node choice{.op = rt::Op::switch_case, .operands = {running}, .attributes = rt::Label{}, .where = where_};
    choice.regions.push_back({.results = {trace_.truth(false)}});
    choice.regions.push_back(std::move(*condition_));
    holds = trace_.builder().add(std::move(choice));
  }
  condition_ = region.close(holds);
}

std::vector<Content> LoopRecorder::finish(rt::Value limit, rt::Values results, const Renaming& renaming) {
  end_user_carries();
  if (running_) {
    add_carry(trace_.truth(true), trace_.fresh_value({{}, boolean}));
    results.push_back(*running_);
    guard_condition(parameters_.back());
  }
  if (std::ranges::none_of(attributes_.invariants, [](const auto& shape) { return shape.has_value(); })) {
    attributes_.invariants.clear();
  }

  rt::Node node{.op = rt::Op::while_loop, .operands = {limit}, .attributes = std::move(attributes_), .where = where_};
  node.operands.insert(node.operands.end(), initial_.begin(), initial_.end());
  rt::Region& body = node.regions.emplace_back(region_.close(std::move(results)));
  body.parameters = parameters_;
  rename_uses(body, renaming);

  if (condition_) {
    Renaming own = renaming;
    for (const rt::Value shared : parameters_) {
      const Spec type = trace_.builder().type(shared);
      condition_->parameters.push_back(own[shared] = trace_.fresh_value(type));
    }
    rename_uses(*condition_, own);
    node.regions.push_back(std::move(*condition_));
  }

  std::vector<Content> outputs;
  for (const rt::Value value : repetition_.add(std::move(node), user_carries_))
    outputs.push_back(trace_.content_of(value, where_));
  if (running_) outputs.pop_back();
  return outputs;
}

}  // namespace gyre::frontend
