// value_and_grad, jvp and vjp.
#include <gyre/creation.h>

#include <algorithm>
#include <memory>

#include "frontend/derivatives/eager_values.h"
#include "frontend/derivatives/recording.h"
#include "runtime/derivatives/derivatives.h"
#include "runtime/graph/specialise.h"
#include "runtime/graph/splicer.h"

namespace gyre {
namespace frontend {
namespace {

std::pair<Tensors, Tensors> cut_at(const Tensors& all, size_t first_count) {
  const auto middle = all.begin() + static_cast<ptrdiff_t>(first_count);
  return {{all.begin(), middle}, {middle, all.end()}};
}

// A program whose way forward has been added to a trace, with the way back that uses its values.
struct Linearised {
  rt::Values results;
  std::vector<Spec> argument_types, result_types;  // of the results that are differentiated
  rt::Region backward;
};

Linearised linearise(Trace& trace, const OpCall& call, flat::Fn fn, const Tensors& arguments, const size_t& auxiliary) {
  const rt::Values at = values_in(trace, arguments, call.where);
  rt::Region program = record_program(trace, call, at, fn);
  if (auxiliary > program.results.size()) call.fail<ValueError>("the function has fewer than {} results", auxiliary);
  const size_t differentiated = program.results.size() - auxiliary;
  rt::GraphBuilder& builder = trace.builder();
  const rt::Reversal both = rt::reverse(builder, std::move(program), differentiated, /*may_discard=*/true);

  rt::Splicer splicer(builder);
  Linearised linearised{splicer.splice(both.forward, at), types_of(trace, at)};
  linearised.result_types = types_of(trace, rt::ValueSpan(linearised.results).first(differentiated));
  OpenRegion region(trace);
  rt::Values cotangents;
  for (const Spec& type : types_of(trace, both.backward.parameters)) cotangents.push_back(builder.parameter(type));
  linearised.backward = region.close(splicer.splice(both.backward, cotangents));
  return linearised;
}

flat::Pullback traced_pullback(Trace& trace, const OpCall& call, Linearised linearised) {
  // Usable for as long as the values of the way forward are.
  const Content witness(Symbol{.type = {}, .scope = trace.scope(), .where = call.where});
  return [call, witness, kept = std::make_shared<const Linearised>(std::move(linearised))](const Tensors& cotangents) {
    Trace* now = this_thread.trace;
    if (now == nullptr || !now->can_use(witness)) {
      call.fail<TraceError>("its pullback is called outside the function, loop body or branch that made it");
    }
    const rt::Values changes = as_changes(*now, call, "cotangent", kept->result_types, cotangents);
    return from_changes(*now, rt::Splicer(now->builder()).splice(kept->backward, changes), kept->argument_types,
                        call.where);
  };
}

// The way back as a graph of its own, which takes the cotangents and then what the way forward left.
struct KeptRun {
  Recording backward;
  rt::Arrays residuals;
  std::vector<Spec> argument_types, result_types;

  Tensors pull_back(Trace& trace, const OpCall& call, const Tensors& cotangents) const {
    rt::Values arguments = as_changes(trace, call, "cotangent", result_types, cotangents);
    for (const rt::Array& residual : residuals) arguments.push_back(trace.value_of(from_array(residual), call.where));
    std::vector<rt::Slot> variables, lists;
    for (const auto& [state, is_written] : backward.externals.variables)
      variables.push_back(trace.slot_of(state, false));
    for (const std::shared_ptr<ListState>& list : backward.externals.lists) lists.push_back(trace.slot_of(list));
    return from_changes(trace, rt::inline_graph(trace.builder(), backward.graph, arguments, variables, lists),
                        argument_types, call.where);
  }
};

std::pair<Tensors, flat::Pullback> eager_vjp(const OpCall& call, flat::Fn fn, const Tensors& arguments,
                                             const size_t& auxiliary) {
  rt::Arrays inputs;
  for (const Tensor& argument : arguments) inputs.push_back(owned(to_array(argument, call.where)));
  Linearised linearised;
  rt::Values residuals;
  Recording forward = [&] {
    Trace trace{std::string(call.name)};
    const EagerValues values(trace, inputs);
    linearised = linearise(trace, call, fn, tensors_in(trace, values.parameters(), call.where), auxiliary);
    residuals = rt::captures({.op = rt::Op::checkpoint, .regions = {linearised.backward}});
    rt::Values results = linearised.results;
    results.insert(results.end(), residuals.begin(), residuals.end());
    return trace.finish(std::move(results));
  }();
  // The tapes outlive the run.
  for (size_t i = 0; i < forward.graph.lists.size(); ++i) {
    std::shared_ptr<ListState>& list = forward.externals.lists[i];
    if (list == nullptr) list = std::make_shared<ListState>(forward.graph.lists[i]);
  }
  const rt::Arrays outputs = run_recording(forward, inputs);

  const auto* first_residual = outputs.begin() + linearised.results.size();
  Tensors results;
  std::transform(outputs.begin(), first_residual, std::back_inserter(results), from_array);
  for (size_t i = 0; i < linearised.result_types.size(); ++i) linearised.result_types[i] = outputs[i].type();
  forward.graph.body = std::move(linearised.backward);
  forward.graph.body.parameters.insert(forward.graph.body.parameters.end(), residuals.begin(), residuals.end());
  const auto kept = std::make_shared<const KeptRun>(std::move(forward), rt::Arrays(first_residual, outputs.end()),
                                                    linearised.argument_types, linearised.result_types);
  return {results, [call, kept](const Tensors& cotangents) {
            return in_some_trace(call, cotangents, [&](Trace& trace, const Tensors& traced) {
              return kept->pull_back(trace, call, traced);
            });
          }};
}

}  // namespace
}  // namespace frontend

std::pair<flat::Tensors, flat::Tensors> flat::value_and_grad(Fn fn, const Tensors& arguments,
                                                             std::source_location where) {
  const OpCall call{"grad", where};
  const Tensors all = frontend::in_some_trace(call, arguments, [&](frontend::Trace& trace, const Tensors& traced) {
    const rt::Values at = frontend::values_in(trace, traced, call.where);
    rt::Region program = frontend::record_program(trace, call, at, fn);
    if (program.results.empty()) call.fail<ValueError>("the function has no result");
    const Spec loss = trace.builder().type(program.results.front());
    if (!is_float(loss.dtype)) call.fail<DTypeError>("only a float has a gradient, and the result is {}", loss);
    if (loss.shape.rank() != 0) {
      call.fail<ShapeError>("only a scalar has a gradient, and the result is {}; sum it, or use jacobian or vjp", loss);
    }
    const rt::Reversal both = rt::reverse(trace.builder(), std::move(program), 1, /*may_discard=*/false);
    rt::Splicer splicer(trace.builder());
    Tensors results = frontend::tensors_in(trace, splicer.splice(both.forward, at), call.where);
    const rt::Value one = trace.value_of(ones({}, rt::tangent_type(loss).dtype), call.where);
    for (const Tensor& gradient : frontend::from_changes(trace, splicer.splice(both.backward, {one}),
                                                         frontend::types_of(trace, at), call.where)) {
      results.push_back(gradient);
    }
    return results;
  });
  return frontend::cut_at(all, all.size() - arguments.size());
}

std::pair<flat::Tensors, flat::Tensors> flat::jvp(Fn fn, const Tensors& arguments, const Tensors& tangents,
                                                  std::source_location where) {
  const OpCall call{"jvp", where};
  Tensors inputs = arguments;
  for (const Tensor& tangent : tangents) inputs.push_back(tangent);
  const Tensors all = frontend::in_some_trace(call, inputs, [&](frontend::Trace& trace, const Tensors& traced) {
    const auto [primals, directions] = frontend::cut_at(traced, arguments.size());
    const rt::Values at = frontend::values_in(trace, primals, call.where);
    const rt::Region program = frontend::record_program(trace, call, at, fn);
    const rt::Values changes = frontend::as_changes(trace, call, "tangent", frontend::types_of(trace, at), directions);
    const rt::Values both = rt::push_forward(trace.builder(), program, at, changes);
    std::vector<Spec> types = frontend::types_of(trace, both);
    std::copy_n(types.begin(), program.results.size(), types.begin() + std::ssize(program.results));
    return frontend::from_changes(trace, both, types, call.where);
  });
  return frontend::cut_at(all, all.size() / 2);
}

std::pair<flat::Tensors, flat::Pullback> flat::vjp(Fn fn, const Tensors& arguments, const size_t& auxiliary,
                                                   std::source_location where) {
  const OpCall call{"vjp", where};
  frontend::Trace* trace = frontend::this_thread.trace;
  if (trace == nullptr) return frontend::eager_vjp(call, fn, arguments, auxiliary);
  frontend::Linearised linearised = frontend::linearise(*trace, call, fn, arguments, auxiliary);
  Tensors results = frontend::tensors_in(*trace, linearised.results, call.where);
  return {std::move(results), frontend::traced_pullback(*trace, call, std::move(linearised))};
}

}  // namespace gyre
