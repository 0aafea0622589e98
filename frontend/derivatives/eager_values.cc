#include "frontend/derivatives/eager_values.h"

#include <algorithm>
#include <utility>

#include "runtime/faults.h"
#include "runtime/format.h"
#include "runtime/graph/specialise.h"
#include "runtime/interpreter/interpreter.h"

namespace gyre::frontend {
namespace {

constinit thread_local EagerValues* innermost_eager_values = nullptr;

// The whole program runs again at the end, so what runs now may fail, but not print or use state.
bool may_run_twice(const rt::Node& node) {
  if (rt::info(node.op).kind == rt::OpKind::effect) return node.op == rt::Op::check;
  return std::ranges::all_of(node.regions,
                             [](const rt::Region& region) { return std::ranges::all_of(region.nodes, may_run_twice); });
}

}  // namespace

EagerValues::EagerValues(Trace& trace, rt::ArraySpan inputs) : trace_(trace), outer_(innermost_eager_values) {
  for (const rt::Array& input : inputs)
    known_[parameters_.emplace_back(trace.builder().parameter(input.type()))] = input;
  regions_.push_back({0});
  innermost_eager_values = this;
}

EagerValues::~EagerValues() { innermost_eager_values = outer_; }

EagerValues* EagerValues::of(const Trace& trace) {
  EagerValues* values = innermost_eager_values;
  return values != nullptr && &values->trace_ == &trace ? values : nullptr;
}

EagerValues::Followed::Followed(Trace& trace, rt::ValueSpan arguments) : values_(of(trace)) {
  if (values_ != nullptr) values_->regions_.push_back({trace.builder().depth(), {arguments.begin(), arguments.end()}});
}

EagerValues::Followed::~Followed() {
  if (values_ != nullptr) values_->regions_.pop_back();
}

rt::Array EagerValues::read(const Trace& trace, rt::Value value, rt::Location where) {
  EagerValues* values = of(trace);
  if (values == nullptr) return {};
  for (Progress& progress : values->regions_) values->catch_up(progress);
  rt::Array array = values->known(value);
  if (array && values->differentiated_.contains(value)) {
    throw TraceError(rt::error_message(
        "derivative",
        fmt::format("this {} has a derivative, which a number on the host would lose. Compare the tensor and read that "
                    "boolean, or read its stop_gradient",
                    array.type()),
        where));
  }
  return array;
}

rt::Array EagerValues::known(rt::Value value) const {
  if (const rt::Array* constant = trace_.builder().constant_of(value)) return *constant;
  const auto found = known_.find(value);
  return found == known_.end() ? rt::Array() : found->second;
}

void EagerValues::catch_up(Progress& progress) {
  const rt::Region& region = trace_.builder().region_at(progress.depth);
  for (size_t i = 0; i < progress.arguments.size(); ++i) {
    rt::Array argument = known(progress.arguments[i]);
    known_[region.parameters[i]] = std::move(argument);
    differentiated_.insert(region.parameters[i]);
  }
  for (; progress.nodes < region.nodes.size(); ++progress.nodes) run(region.nodes[progress.nodes]);
}

void EagerValues::run(const rt::Node& node) {
  if (node.op == rt::Op::constant || !may_run_twice(node)) return;
  rt::Values inputs = rt::captures(node), arguments;
  inputs.insert(inputs.end(), node.operands.begin(), node.operands.end());
  rt::GraphBuilder builder(trace_.builder().graph().name);
  bool has_derivative = false;
  for (const rt::Value input : inputs) {
    rt::Array array = known(input);
    if (!array) return;
    arguments.push_back(builder.constant(std::move(array)));
    has_derivative |= differentiated_.contains(input) && node.op != rt::Op::stop_gradient;
  }
  const rt::Arrays results =
      rt::interpret(rt::specialise_region(std::move(builder), {}, {inputs, {node}, node.results}, arguments), {});
  for (size_t i = 0; i < results.size(); ++i) {
    known_[node.results[i]] = results[i];
    if (has_derivative && is_float(results[i].dtype())) differentiated_.insert(node.results[i]);
  }
}

}  // namespace gyre::frontend
