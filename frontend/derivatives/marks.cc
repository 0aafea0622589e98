// stop_gradient, checkpoint and custom rules. Outside a trace no derivative is being taken, so they only call.
#include "frontend/derivatives/recording.h"
#include "runtime/graph/splicer.h"

namespace gyre {
namespace frontend {
namespace {

rt::Node marked(Trace& trace, rt::Op op, const OpCall& call, flat::Fn fn, const Tensors& arguments) {
  rt::Node node{.op = op, .where = call.where};
  node.regions.push_back(record_region(trace, call, {}, [&](const Tensors&) { return fn(arguments); }));
  return node;
}

Tensors with_rule(rt::Op op, flat::Fn fn, flat::Rule rule, const Tensors& arguments, rt::Location where) {
  Trace* trace = this_thread.trace;
  if (trace == nullptr) return fn(arguments);
  const OpCall call{rt::info(op).name, where};
  rt::Node node = marked(*trace, op, call, fn, arguments);
  node.operands = values_in(*trace, arguments, where);

  const bool is_forward = op == rt::Op::custom_jvp;
  const std::vector<Spec> inputs = types_of(*trace, node.operands), outputs = types_of(*trace, node.regions[0].results);
  const std::vector<Spec>& given = is_forward ? inputs : outputs;
  std::vector<Spec> parameters = outputs;
  for (const Spec& type : given) parameters.push_back(rt::tangent_type(type));
  node.regions.push_back(record_region(*trace, call, parameters, [&](const Tensors& all) {
    const Tensors results(all.begin(), all.begin() + std::ssize(outputs));
    Tensors changes;
    for (size_t i = 0; i < given.size(); ++i)
      changes.push_back(to_tensor(call(all[outputs.size() + i]), given[i].dtype));
    const rt::Values values = as_changes(*trace, call, is_forward ? "tangent" : "cotangent",
                                         is_forward ? outputs : inputs, rule(arguments, results, changes));
    return tensors_in(*trace, values, where);
  }));
  return tensors_in(*trace, trace->builder().add(std::move(node)), where);
}

}  // namespace
}  // namespace frontend

Tensor stop_gradient(const Operand& x) {
  Tensor tensor = to_tensor(x);
  frontend::Trace* trace = frontend::this_thread.trace;
  if (trace == nullptr || !tensor.is_traced()) return tensor;
  rt::Node node{.op = Op::stop_gradient, .where = x.where()};
  node.regions.push_back({.results = {trace->value_of(tensor, x.where())}});
  return trace->tensor_of(trace->builder().add(std::move(node)).front(), x.where());
}

flat::Tensors flat::checkpoint(Fn fn, const Tensors& arguments, std::source_location where) {
  frontend::Trace* trace = frontend::this_thread.trace;
  if (trace == nullptr) return fn(arguments);
  rt::Node node = frontend::marked(*trace, Op::checkpoint, {"checkpoint", where}, fn, arguments);
  return frontend::tensors_in(*trace, trace->builder().add(std::move(node)), where);
}

flat::Tensors flat::custom_jvp(Fn fn, Rule rule, const Tensors& arguments, std::source_location where) {
  return frontend::with_rule(Op::custom_jvp, fn, rule, arguments, where);
}

flat::Tensors flat::custom_vjp(Fn fn, Rule rule, const Tensors& arguments, std::source_location where) {
  return frontend::with_rule(Op::custom_vjp, fn, rule, arguments, where);
}

}  // namespace gyre
