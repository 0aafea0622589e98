#include <fmt/format.h>
#include <gyre/functional.h>

#include "frontend/control/host_locals.h"
#include "frontend/control/loop_recorder.h"
#include "frontend/control/scalars.h"
#include "frontend/control/sealed.h"
#include "frontend/control/sweep.h"
#include "runtime/faults.h"
#include "runtime/threads/stop.h"

namespace gyre {
namespace frontend {
namespace {

rt::Values values_of(Trace& trace, Tree tree, rt::Location where) {
  rt::Values values;
  for (const Tensor* leaf : leaves_of(tree)) values.push_back(trace.value_of(*leaf, where));
  return values;
}

void fill_with(Tree result, Trace& trace, const rt::Values& values, rt::Location where) {
  const Leaves leaves = leaves_of(result);
  for (size_t i = 0; i < leaves.size(); ++i) assign(*leaves[i], trace.content_of(values[i], where));
}

// while_loop and for_loop.
struct StateLoop {
  std::string_view construct;
  Tree state;
  Tensor count;  // undefined if the condition alone decides
  std::optional<Callback<Tensor()>> condition;
  Callback<void(const Tensor& trip)> body;
  const StateLoopOptions& options;
  rt::Location where;

  void run() const {
    const rt::LoopScope named(options.name);
    const ExitScope no_exits;
    const Tensor limit = trip_limit(construct, count, options.max_iterations, where);
    const Mold mold = state_mold();
    if (Trace* trace = this_thread.trace) {
      const HostLocals locals(construct, where);
      return Repetition::run(*trace, construct, limit, [&](Repetition& each) {
        record(*trace, each, limit, mold);
        locals.check({state});
      });
    }
    for (int64_t trip = 0, trips = *known_value(limit); trip < trips; ++trip) {
      rt::poll_stop(where);
      if (condition && known_value(holds()) == 0) break;
      body(trip);
      mold.check(state);
    }
  }

  Tensor holds() const { return as_predicate(construct, {(*condition)(), where}); }

  Mold state_mold() const {
    Mold mold(state, {construct, "state", "the body must keep the type of the state, but changes",
                      "Start with the types that the body gives, or let shapes change with shape_invariants", where});
    const auto& invariants = options.shape_invariants;
    if (!invariants.empty() && invariants.size() != mold.types().size()) {
      throw ValueError(rt::error_message(construct,
                                         fmt::format("the state has {} tensors but there are {} shape invariants; give "
                                                     "std::nullopt for a tensor that keeps its shape",
                                                     mold.types().size(), invariants.size()),
                                         where));
    }
    for (size_t i = 0; i < invariants.size(); ++i) {
      if (invariants[i]) mold.loosen(i, *invariants[i]);
    }
    return mold;
  }

  void record(Trace& trace, Repetition& repetition, const Tensor& limit, const Mold& mold) const {
    const auto& invariants = options.shape_invariants;
    LoopRecorder loop(trace, repetition, {options.name}, where);
    Leaves leaves = leaves_of(state);
    for (size_t i = 0; i < leaves.size(); ++i) {
      *leaves[i] = loop.add_carry(*leaves[i], mold.types()[i], invariants.empty() ? std::nullopt : invariants[i]);
    }
    const auto trip = [&] {
      if (condition) loop.end_condition(trace.value_of(holds(), where));
      body(loop.index());
    };
    run_sealed({construct, true, where}, trip, state);
    mold.check(state);
    std::vector<Content> outputs = loop.finish(trace.value_of(limit, where), values_of(trace, state, where));
    leaves = leaves_of(state);
    for (size_t i = 0; i < leaves.size(); ++i) assign(*leaves[i], std::move(outputs[i]));
  }
};

// Calls `step` with `rows` holding one row of each of its tensors, and leaves the stacks in the tree that it gives.
void sweep_rows(std::string_view construct, Tree carry, Tree rows, std::string_view rows_name, Callback<Tree()> step,
                const SweepOptions& options) {
  const rt::Location where = options.where;
  const Tensor count = leading_size(construct, rows, rows_name, where);
  const Tensors whole = tensors_of(rows);
  const Leaves row_leaves = leaves_of(rows);
  const Mold carry_mold(carry, {construct, "carry", "the step must keep the type of the carry, but changes",
                                "Start with the types that the step gives", where});
  const HostLocals locals(construct, where);
  std::optional<Mold> output_mold;
  std::optional<Tree> output;

  const auto run_step = [&](const Tensor& index, const Tensors& carries) {
    refill(carry, carries);
    for (size_t i = 0; i < whole.size(); ++i) *row_leaves[i] = row_of(whole[i], index, where);
    run_sealed({construct, true, where}, [&] { output = step(); }, carry);
    locals.check({carry, rows, *output});
    carry_mold.check(carry);
    if (!output_mold) {
      output_mold.emplace(*output, Mold::Wording{construct, "output", "outputs that differ in type cannot be stacked",
                                                 "Pad them to one shape and dtype", where});
    }
    output_mold->check(*output);
    return Swept{tensors_of(carry), tensors_of(*output)};
  };
  const Swept swept = sweep(count, tensors_of(carry), run_step, options);
  refill(carry, swept.carries);
  refill(*output, swept.rows);
}

}  // namespace
}  // namespace frontend

void detail::while_loop(Tree state, Callback<Tensor()> condition, Callback<void()> body,
                        const StateLoopOptions& options, std::source_location where) {
  const auto trip = [&](const Tensor&) { body(); };
  frontend::StateLoop{"while_loop", state, {}, condition, trip, options, where}.run();
}

void detail::for_loop(const Operand& start, const Operand& stop, Tree state, Callback<void(const Tensor&)> body,
                      const StateLoopOptions& options) {
  const frontend::IntegerRange range("for_loop", start, stop, 1);
  const auto trip = [&](const Tensor& index) { body(range.at(index)); };
  frontend::StateLoop{"for_loop", state, range.count(), std::nullopt, trip, options, start.where()}.run();
}

void detail::scan(Tree carry, Tree rows, Callback<Tree()> step, const ScanOptions& options,
                  std::source_location where) {
  frontend::sweep_rows("scan", carry, rows, "xs", step,
                       {.construct = "scan", .name = options.name, .reverse = options.reverse, .where = where});
}

void detail::cond(const Operand& predicate, Callback<Tree(bool)> branch, const NameOption& options) {
  const frontend::ExitScope no_exits;
  const rt::Location where = predicate.where();
  const Tensor selector = frontend::as_predicate("cond", predicate);
  if (const std::optional<int64_t> known = frontend::known_value(selector)) {
    branch(*known != 0);
    return;
  }

  frontend::Trace& trace = *frontend::this_thread.trace;
  const frontend::HostLocals locals("cond", where);
  rt::Node node{rt::Op::switch_case, {trace.value_of(selector, where)}, rt::Label{options.name}, where};
  node.regions.resize(2);
  const auto record = [&](bool which) {
    frontend::OpenRegion region(trace);
    std::optional<Tree> result;
    frontend::run_sealed({"cond", false, where}, [&] { result = branch(which); });
    locals.check({*result});
    node.regions[which ? 1 : 0] = region.close(frontend::values_of(trace, *result, where));
    return *result;
  };
  const frontend::Mold mold(record(true),
                            {"cond", "result", "the true branch and then the false one give different types",
                             "Make them agree, with astype or broadcast_to", where});
  const Tree result = record(false);
  mold.check(result);
  frontend::fill_with(result, trace, trace.builder().add(std::move(node)), where);
}

void detail::vmap(Tree rows, Callback<Tree()> body, const NameOption& options, std::source_location where) {
  frontend::Trace* trace = frontend::this_thread.trace;
  if (trace == nullptr) {
    return frontend::sweep_rows("vmap", Tree(Nothing{}), rows, "args", body,
                                {.construct = "vmap", .name = options.name, .where = where});
  }
  const rt::LoopScope named(options.name);
  const frontend::ExitScope no_exits;
  const Tensor count = frontend::leading_size("vmap", rows, "args", where);
  const rt::Values operands = frontend::values_of(*trace, rows, where);
  const frontend::HostLocals locals("vmap", where);
  frontend::Repetition::run(*trace, "vmap", count, [&](frontend::Repetition& repetition) {
    rt::Node node{rt::Op::map, operands, rt::Label{options.name}, where};
    frontend::OpenRegion region(*trace);
    const frontend::Leaves leaves = frontend::leaves_of(rows);
    for (size_t i = 0; i < leaves.size(); ++i) {
      const Spec whole = trace->builder().type(operands[i]);
      *leaves[i] = trace->tensor_of(trace->builder().parameter({whole.shape.slice(1), whole.dtype}), where);
    }
    std::optional<Tree> result;
    frontend::run_sealed({"vmap", true, where}, [&] { result = body(); });
    locals.check({rows, *result});
    node.regions.push_back(region.close(frontend::values_of(*trace, *result, where)));
    frontend::fill_with(*result, *trace, repetition.add(std::move(node), 0), where);
  });
}

}  // namespace gyre
