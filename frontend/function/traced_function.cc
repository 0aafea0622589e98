#include "frontend/function/traced_function.h"

#include <fmt/format.h>

#include <algorithm>

#include "frontend/function/captured_tensors.h"
#include "frontend/trace/rewrite.h"
#include "runtime/faults.h"
#include "runtime/graph/specialise.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/threads/float_mode.h"

namespace gyre::frontend {
namespace {

// Evaluates just the part of the graph that a new variable's initial value needs. That happens once, so it is not
// worth compiling.
void initialise(const NewVariable& variable, const Recording& recording, Tree arguments) {
  rt::Graph graph = slice_for(recording.graph, {variable.initial});
  rt::Arrays inputs;
  std::vector<Spec> types;
  if (!uses_parameters(graph)) graph.body.parameters.clear();
  for (size_t i = 0; i < graph.body.parameters.size(); ++i) {
    const Content argument = detail::Access::get(*leaves_of(arguments)[i]);
    if (!argument.is_concrete()) {
      throw TraceError(rt::error_message(
          graph.name,
          "a Variable's initial value depends on an argument; call the function once before concrete(specs)", {}));
    }
    inputs.push_back(argument.array());
    types.push_back(argument.type());
  }
  if (std::ranges::any_of(graph.body.nodes,
                          [](const rt::Node& n) { return n.op != rt::Op::read_variable && rt::has_effect(n); })) {
    throw TraceError(rt::error_message(
        graph.name,
        "a Variable's initial value comes from a TensorArray, or a loop or branch with effects; create it outside",
        {}));
  }

  std::vector<rt::VariableCell> snapshots;
  for (const auto& [state, is_written] : recording.externals.variables) {
    const std::lock_guard lock(state->mutex);
    snapshots.push_back(state->cell);
  }
  std::vector<rt::VariableCell*> cells;
  cells.reserve(snapshots.size());
  for (rt::VariableCell& snapshot : snapshots) cells.push_back(&snapshot);
  graph.lists.clear();
  rt::Array value = owned(rt::interpret(rt::specialise(graph, types), inputs, {.variables = cells}).front());
  const std::lock_guard lock(variable.state->mutex);
  variable.state->cell.value = std::move(value);
}

}  // namespace

HostCall::HostCall(const std::string& name) {
  if (this_thread.call_depth == max_call_depth) {
    throw LimitError(rt::error_message(
        name,
        fmt::format("jitted functions call one another more than {} deep. A trace follows both sides of a branch, so "
                    "recursion that a tensor ends never ends there; write it as a loop",
                    max_call_depth),
        {}));
  }
  ++this_thread.call_depth;
}

TraceOutcome trace_function(const std::string& name, const detail::Call& call, const std::vector<Spec>& types,
                            bool may_create_variables) {
  const HostCall level(name);
  const rt::FloatMode mode = rt::FloatMode::for_compiling();
  Trace trace(name, may_create_variables);
  CapturedTensors captured(trace);
  const detail::OwnedTree result = call.trace([&](Tree arguments) {
    const Leaves leaves = leaves_of(arguments);
    for (size_t i = 0; i < leaves.size(); ++i) {
      detail::Access::exchange(*leaves[i], trace.content_of(trace.builder().parameter(types[i]), {}));
    }
  });

  captured.finish(name, result.tree);

  rt::Values results;
  for (Tensor* leaf : leaves_of(result.tree)) results.push_back(trace.value_of(std::exchange(*leaf, {}), {}));
  const std::vector<NewVariable> created = std::move(trace.new_variables());
  Recording recording = trace.finish(std::move(results));
  for (const NewVariable& variable : created) {
    if (variable.initial != rt::Value::none) initialise(variable, recording, call.arguments);
  }
  return {std::make_shared<TracedFunction>(std::move(recording), structure_of(call.arguments), result.object),
          !created.empty()};
}

}  // namespace gyre::frontend
