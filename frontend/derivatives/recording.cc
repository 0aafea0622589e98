#include "frontend/derivatives/recording.h"

#include <absl/cleanup/cleanup.h>

#include "frontend/control/sealed.h"
#include "frontend/derivatives/eager_values.h"
#include "runtime/graph/specialise.h"
#include "runtime/graph/splicer.h"
#include "runtime/interpreter/interpreter.h"

namespace gyre {
namespace frontend {

namespace {

constinit thread_local int derivatives_being_taken = 0;

// Outside jit, the user's part of the stack begins here.
[[gnu::noinline]] Tensors call_with_locals_watched(Trace& trace, flat::Fn fn, const Tensors& arguments) {
  const void* outer = trace.watcher().stack_top();
  const absl::Cleanup restore = [&] { trace.watcher().set_stack_top(outer); };
  if (outer == nullptr) trace.watcher().set_stack_top(__builtin_dwarf_cfa());
  return fn(arguments);
}

}  // namespace

bool is_differentiating() { return is_tracing() && derivatives_being_taken > 0; }

rt::Values values_in(Trace& trace, const Tensors& tensors, rt::Location where) {
  rt::Values values;
  for (const Tensor& tensor : tensors) values.push_back(trace.value_of(tensor, where));
  return values;
}

Tensors tensors_in(Trace& trace, rt::ValueSpan values, rt::Location where) {
  Tensors tensors;
  tensors.reserve(values.size());
  for (const rt::Value value : values) tensors.push_back(trace.tensor_of(value, where));
  return tensors;
}

std::vector<Spec> types_of(Trace& trace, rt::ValueSpan values) {
  std::vector<Spec> types;
  for (const rt::Value value : values) types.push_back(trace.builder().type(value));
  return types;
}

rt::Region record_region(Trace& trace, const OpCall& call, absl::Span<const Spec> parameters, flat::Fn fn,
                         rt::ValueSpan differentiated) {
  const ExitScope no_exits;
  OpenRegion region(trace);
  rt::Values values;
  for (const Spec& type : parameters) values.push_back(trace.builder().parameter(type));
  const EagerValues::Followed followed(trace, differentiated);
  const Tensors arguments = tensors_in(trace, values, call.where);
  run_sealed({call.name, false, call.where},
             [&] { values = values_in(trace, call_with_locals_watched(trace, fn, arguments), call.where); });
  return region.close(std::move(values));
}

rt::Region record_program(Trace& trace, const OpCall& call, rt::ValueSpan arguments, flat::Fn fn) {
  const std::vector<Spec> types = types_of(trace, arguments);
  for (size_t i = 0; i < types.size(); ++i) {
    if (is_float(types[i].dtype)) continue;
    call.fail<DTypeError>(
        "only floats have derivatives, but tensor {} of the argument is {}; convert it with astype, "
        "or pass it as a later argument",
        i, types[i]);
  }
  ++derivatives_being_taken;
  const absl::Cleanup done = [] { --derivatives_being_taken; };
  return record_region(trace, call, types, fn, arguments);
}

rt::Values as_changes(Trace& trace, const OpCall& call, std::string_view role, absl::Span<const Spec> types,
                      const Tensors& changes) {
  if (changes.size() != types.size())
    call.fail<ValueError>("{} {}s are needed, not {}", types.size(), role, changes.size());
  Mismatches mismatches;
  for (size_t i = 0; i < types.size(); ++i) {
    if (!is_float(types[i].dtype)) continue;
    mismatches.compare(types[i], changes[i].spec(), [&] { return fmt::format("{} {}", role, i); });
  }
  mismatches.raise(call.name, fmt::format("a value and then its {} have different types", role),
                   "Make them agree, with astype or broadcast_to", call.where);
  rt::Values values;
  for (size_t i = 0; i < types.size(); ++i) {
    values.push_back(trace.value_of(to_tensor(call(changes[i]), rt::tangent_type(types[i]).dtype), call.where));
  }
  return values;
}

Tensors from_changes(Trace& trace, rt::ValueSpan changes, absl::Span<const Spec> types, rt::Location where) {
  Tensors tensors = tensors_in(trace, changes, where);
  for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = to_tensor({tensors[i], where}, types[i].dtype);
  return tensors;
}

rt::Arrays run_recording(const Recording& recording, rt::ArraySpan inputs) {
  std::vector<Spec> types;
  for (const rt::Array& input : inputs) types.push_back(input.type());
  const rt::Graph graph = rt::specialise(recording.graph, types);
  const StateLease lease(recording.externals, graph.lists);
  return rt::interpret(graph, inputs, lease.state());
}

Tensors in_some_trace(const OpCall& call, const Tensors& inputs, Traced work) {
  if (Trace* trace = this_thread.trace) return work(*trace, inputs);
  rt::Arrays arrays;
  for (const Tensor& input : inputs) arrays.push_back(to_array(input, call.where));
  const Recording recording = [&] {
    Trace trace{std::string(call.name)};
    const EagerValues values(trace, arrays);
    return trace.finish(values_in(trace, work(trace, tensors_in(trace, values.parameters(), call.where)), call.where));
  }();
  Tensors results;
  for (rt::Array& array : run_recording(recording, arrays)) results.push_back(from_array(std::move(array)));
  return results;
}

}  // namespace frontend

flat::Tensors detail::flatten_tree(Tree tree) { return frontend::tensors_of(tree); }

void detail::refill_tree(Tree tree, std::span<const Tensor> tensors) {
  frontend::refill(tree, {tensors.data(), tensors.size()});
}

}  // namespace gyre
