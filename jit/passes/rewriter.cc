#include "jit/passes/rewriter.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace gyre::compiler {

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
    // A pass may give a carry another type, by way of its initial value.
    for (size_t i = 1; i < types.size() && node.op == Op::while_loop; ++i) types[i] = type_of(mapped(node.operands[i]));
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

Values Rewriter::counted_loop(Value trips, const Values& initial, TripBody body, rt::Loop attributes) {
  std::vector<rt::Type> types = {{{}, i64}};
  for (const Value value : initial) types.push_back(type_of(value));
  std::vector<rt::Region> regions;
  regions.push_back(make_region(types, [&](ValueSpan all) { return body(all[0], {all.begin() + 1, all.end()}); }));
  Values operands = initial;
  operands.insert(operands.begin(), trips);
  return add_control(Op::while_loop, operands, std::move(attributes), std::move(regions));
}

Values Rewriter::loop_like(const Node& model, Value trips, const Values& initial, TripBody body) {
  return counted_loop(trips, initial, body, {model.get<rt::Loop>().name, model.get<rt::Loop>().reverse, {}});
}

Values Rewriter::some_trips(const LoopParts& loop, Value first, Value count, const Values& initial) {
  return loop_like(loop.node, count, initial, [&](Value trip, Values arguments) {
    arguments.insert(arguments.begin(), add(Op::add, {trip, first}));
    return inline_region(loop.body, arguments);
  });
}

// The oldest terms come first, so that their sum can leave a loop, and then the constant, which an address absorbs.
Value Rewriter::evaluate(const Index& index, const Shape& shape) {
  Value sum = Value::none;
  const auto include = [&](Value term, int64_t factor) {
    if (factor == -1 && sum != Value::none) return void(sum = add(Op::sub, {sum, term}));
    if (factor != 1) term = add(Op::mul, {term, integer(factor, i64)});
    sum = sum == Value::none ? term : add(Op::add, {sum, term});
  };
  auto terms = index.values;
  std::ranges::sort(terms, {}, [&](const Term& term) { return mapped(value_of(term)); });
  for (const Term& term : terms) include(cast(reshape(mapped(value_of(term)), {}), i64), term.stride);
  if (index.constant != 0 || index.is_constant()) include(integer(index.constant, i64), 1);
  for (const auto [axis, stride] : index.axes) {
    Shape along{shape[axis]};
    while (along.rank() < shape.rank() - axis) along.push_back(1);
    include(reshape(add(Op::iota, {}, rt::NewType::of(i64, {shape[axis]})), along), stride);
  }
  return sum;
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

Value Rewriter::slice(Value value, const Box& box) {
  rt::Window window;
  for (const rt::Run& run : box) window.ranges.push_back(rt::Range::of(run));
  return add(Op::slice, {value}, std::move(window));
}

Value Rewriter::transpose(Value value, const rt::PerAxis<int>& order) {
  return std::ranges::is_sorted(order) ? value : add(Op::transpose, {value}, rt::Permutation{order});
}

Value Rewriter::move_axis(Value value, int from, int to) {
  return transpose(value, moving(builder.type(value).shape.rank(), from, to));
}

Value Rewriter::wrap(Value index, int64_t size) {
  const DType dtype = type_of(index).dtype;
  const Value negative = add(Op::less, {index, integer(0, dtype)});
  return add(Op::select, {negative, add(Op::add, {index, integer(size, dtype)}), index});
}

Value Rewriter::clamp(Value index, int64_t size) {
  const DType dtype = type_of(index).dtype;
  return add(Op::min, {add(Op::max, {index, integer(0, dtype)}), integer(size - 1, dtype)});
}

Value Rewriter::row(Value value, Value index) {
  return add(Op::gather, {value, index}, rt::Indexing{0, rt::Bounds::proven});
}

Value Rewriter::join_rows(Value front, Value back) {
  Box front_place = whole_box(shape_of(front)), back_place = whole_box(shape_of(back));
  back_place[0].start = front_place[0].count;
  const Shape shape = Shape{front_place[0].count + back_place[0].count} + shape_of(front).slice(1);
  return add(Op::assemble, {front, back}, rt::Assembly{shape, {front_place, back_place}});
}

Value Rewriter::rows_of_blocks(Value stack, int64_t count) {
  const Shape blocks = shape_of(stack);
  const int64_t stacked = blocks[0] * blocks[1], tail = count % blocks[1];
  const Value rows = reshape(stack, Shape{stacked} + blocks.slice(2));
  if (tail == 0) return rows;
  Box front = whole_box(shape_of(rows)), back = front;
  front[0].count = count - tail;
  back[0] = {stacked - tail, tail, 1};
  const Value head = slice(rows, front);
  return join_rows(head, slice(rows, back));
}

}  // namespace gyre::compiler
