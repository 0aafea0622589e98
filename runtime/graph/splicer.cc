#include "runtime/graph/splicer.h"

#include <utility>

#include "runtime/faults.h"
#include "runtime/log.h"

namespace gyre::rt {

Values Splicer::splice(const Region& region, ValueSpan arguments) {
  bind(region.parameters, arguments);
  for (const Node& node : region.nodes) bind(node.results, copy(node));
  return copies_of(region.results);
}

void Splicer::bind(ValueSpan originals, ValueSpan copies) {
  ensure(originals.size() == copies.size(), "the wrong number of values");
  for (size_t i = 0; i < copies.size(); ++i) {
    const size_t at = index_of(originals[i]);
    if (at >= copies_.size()) copies_.resize(2 * at + 64, Value::none);
    copies_[at] = copies[i];
  }
}

Value Splicer::copy_of(Value original) const {
  const size_t at = index_of(original);
  return at < copies_.size() && copies_[at] != Value::none ? copies_[at] : original;
}

Values Splicer::copies_of(ValueSpan originals) const {
  Values copies;
  for (const Value value : originals) copies.push_back(copy_of(value));
  return copies;
}

Values Splicer::copy(const Node& original) {
  return add_with_regions({original.op, copies_of(original.operands), original.attributes, original.where}, original);
}

Values Splicer::add_with_regions(Node node, const Node& original) {
  for (const Region& region : original.regions) {
    const LoopScope scope(node.op == Op::while_loop ? std::string_view(original.get<Loop>().name) : "");
    builder.open_region();
    Values arguments;
    for (const Type& type : parameter_types(node)) arguments.push_back(builder.parameter(type));
    node.regions.push_back(builder.close_region(splice(region, arguments)));
  }
  return builder.add(std::move(node));
}

Types Splicer::parameter_types(const Node& node) const {
  Types types;
  if (node.op == Op::switch_case || (is_derivative_mark(node.op) && node.regions.empty())) return types;
  if (is_derivative_mark(node.op)) {
    const Values& results = node.regions.front().results;
    for (const Value result : results) types.push_back(builder.type(result));
    for (const Value value : node.op == Op::custom_jvp ? node.operands : results) {
      types.push_back(tangent_type(builder.type(value)));
    }
    return types;
  }
  for (const Value operand : node.operands) types.push_back(builder.type(operand));
  if (node.op == Op::map) {
    for (Type& type : types) type.shape = type.shape.slice(1);
    return types;
  }
  const auto& invariants = node.get<Loop>().invariants;
  for (size_t i = 0; i < invariants.size(); ++i) {
    if (invariants[i]) types[i + 1].shape = *invariants[i];
  }
  return types;
}

Type tangent_type(Type type) {
  if (is_float(type.dtype) && type.dtype != f64) type.dtype = f32;
  return type;
}

}  // namespace gyre::rt
