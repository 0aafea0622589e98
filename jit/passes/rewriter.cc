#include "jit/passes/rewriter.h"

#include <numeric>
#include <utility>

namespace gyre::compiler {

using rt::Node;
using rt::Op;
using rt::Region;
using rt::Value;
using rt::Values;
using rt::ValueSpan;

Rewriter::Rewriter(const rt::Graph& graph) : source(graph), builder(graph.name), mapping_(graph, Value::none) {
  for (const rt::Type& type : graph.variables) builder.add_variable(type);
  for (const rt::Type& type : graph.lists) builder.add_list(type);
}

rt::Graph Rewriter::run() && {
  Values parameters;
  for (const Value old : source.body.parameters) parameters.push_back(builder.parameter(source.type(old)));
  Values results = inline_region(source.body, parameters);
  return std::move(builder).finish(std::move(results));
}

Values Rewriter::mapped(ValueSpan old) const {
  Values values;
  for (const Value value : old) values.push_back(mapping_[value]);
  return values;
}

Values Rewriter::copy(const Node& node) {
  if (node.op == Op::constant) return {builder.constant(node.get<rt::Literal>().array)};
  if (is_speculable(node) || is_check(node.op)) return {add(node.op, mapped(node.operands), node.attributes)};
  std::vector<Region> regions;
  for (const Region& region : node.regions) {
    std::vector<rt::Type> types;
    for (const Value parameter : region.parameters) types.push_back(source.type(parameter));
    regions.push_back(make_region(types, [&](ValueSpan parameters) { return inline_region(region, parameters); }));
  }
  return add_control(node.op, mapped(node.operands), node.attributes, std::move(regions));
}

Values Rewriter::inline_region(const Region& region, ValueSpan arguments) {
  const rt::Location outer = where_;
  for (size_t i = 0; i < arguments.size(); ++i) mapping_[region.parameters[i]] = arguments[i];
  for (const Node& node : region.nodes) {
    where_ = node.where;
    const Values results = rewrite(node);
    for (size_t i = 0; i < node.results.size(); ++i) mapping_[node.results[i]] = results[i];
  }
  where_ = outer;
  return mapped(region.results);
}

Region Rewriter::make_region(absl::Span<const rt::Type> parameters, absl::FunctionRef<Values(ValueSpan)> fill) {
  builder.open_region();
  Values values;
  for (const rt::Type& type : parameters) values.push_back(builder.parameter(type));
  return builder.close_region(fill(values));
}

Values Rewriter::add_control(Op op, Values operands, rt::Attributes attributes, std::vector<Region> regions) {
  return builder.add(Node{op, std::move(operands), std::move(attributes), where_, std::move(regions), {}});
}

Value Rewriter::add(Op op, ValueSpan operands, rt::Attributes attributes) {
  return builder.add(op, operands, std::move(attributes), where_);
}

Value Rewriter::integer(int64_t number, DType dtype) {
  if (dtype == i32) return builder.constant(rt::Array::scalar(static_cast<int32_t>(number)));
  return cast(builder.constant(rt::Array::scalar(number)), dtype);
}

Value Rewriter::filled(int64_t number, const rt::Type& type) {
  return broadcast(integer(number, type.dtype), type.shape);
}

Value Rewriter::uninitialized(const rt::Type& type) {
  return add(Op::uninitialized, {}, rt::NewType::of(type.dtype, type.shape));
}

Value Rewriter::cast(Value value, DType dtype) {
  return builder.type(value).dtype == dtype ? value : add(Op::cast, {value}, rt::NewType::of(dtype, {}));
}

Value Rewriter::reshape(Value value, const Shape& shape) {
  const rt::Type& type = builder.type(value);
  return type.shape == shape ? value : add(Op::reshape, {value}, rt::NewType::of(type.dtype, shape));
}

Value Rewriter::broadcast(Value value, const Shape& shape) {
  const rt::Type& type = builder.type(value);
  return type.shape == shape ? value : add(Op::broadcast, {value}, rt::NewType::of(type.dtype, shape));
}

Value Rewriter::slice(Value value, const rt::PerAxis<rt::Run>& box) {
  rt::Window window;
  for (const rt::Run& run : box) window.ranges.push_back(rt::Range::of(run));
  return add(Op::slice, {value}, std::move(window));
}

Value Rewriter::move_axis(Value value, int from, int to) {
  if (from == to) return value;
  rt::PerAxis<int> axes(static_cast<size_t>(builder.type(value).shape.rank()));
  std::iota(axes.begin(), axes.end(), 0);
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return add(Op::transpose, {value}, rt::Permutation{std::move(axes)});
}

Value Rewriter::row(Value value, Value index) {
  return add(Op::gather, {value, index}, rt::Indexing{0, rt::Bounds::proven});
}

rt::PerAxis<rt::Run> whole_box(const Shape& shape) {
  rt::PerAxis<rt::Run> box;
  for (const int64_t size : shape) box.push_back({0, size, 1});
  return box;
}

Shape shape_of_box(const rt::PerAxis<rt::Run>& box) {
  Shape shape;
  for (const rt::Run& run : box) shape.push_back(run.count);
  return shape;
}

rt::PerAxis<rt::Run> resolve(const rt::Window& window, const Shape& shape) {
  rt::PerAxis<rt::Run> box;
  for (int axis = 0; axis < shape.rank(); ++axis) box.push_back(window.ranges[axis].resolve(shape[axis]));
  return box;
}

}  // namespace gyre::compiler
