#include "jit/program/lower.h"

#include <utility>

#include "jit/program/lowering.h"

namespace gyre::compiler {
namespace {

void emit_step(const Lowering& lowering, const Step& step, const StepPlan& planned) {
  Storage& storage = lowering.storage;
  if (step.kind == Step::Kind::kernel) {
    storage.make_moves(planned);
    return storage.compute(step.domain, step.statements);
  }
  const rt::Node& node = *step.node;
  if (node.op == rt::Op::while_loop) return lower_loop(lowering, node, planned);
  if (node.op == rt::Op::switch_case) return lower_branch(lowering, node, planned);
  storage.make_moves(planned);
  if (step.kind == Step::Kind::alias) return storage.put_with(node.result(), node.operands[0]);
  if (node.op == rt::Op::sort) return lower_sort(lowering, node);
  if (node.op == rt::Op::routine) return lower_routine(lowering, node);
  lower_effect(lowering, node);
}

}  // namespace

void lower_step(const Lowering& lowering, const Step& step, const StepPlan& planned) {
  emit_step(lowering, step, planned);
  lowering.storage.free(planned.freed);
}

void lower_region(const Lowering& lowering, const rt::Region& region, absl::FunctionRef<void()> read_results) {
  const StepPlan* planned = lowering.plan.steps_of(region).data();
  for (const Step& step : lowering.schedule.regions.at(&region).steps) lower_step(lowering, step, *planned++);
  read_results();
  lowering.storage.make_moves(*planned);
  lowering.storage.free(planned->freed);
}

Lowered lower(const rt::Graph& graph, const Schedule& schedule, const BufferPlan& plan, const CompileOptions& options) {
  Emission emission(options);
  Storage storage(graph, schedule, plan, emission);
  for (const rt::Value parameter : graph.body.parameters) storage.put_in_buffer(parameter);
  Pacing pacing(graph, schedule, plan);
  lower_region({graph, schedule, plan, emission, emission.builder, storage, pacing}, graph.body, [] {});
  emission.data.scratch_bytes = emission.scratch_bytes();
  return {std::move(emission.builder).finish(), std::move(emission.data)};
}

}  // namespace gyre::compiler
