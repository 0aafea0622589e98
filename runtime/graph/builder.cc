#include "runtime/graph/builder.h"

#include <gyre/error.h>

#include <algorithm>
#include <utility>

#include "runtime/faults.h"
#include "runtime/format.h"
#include "runtime/graph/type_rules.h"
#include "runtime/interpreter/evaluate.h"
#include "runtime/log.h"
#include "runtime/threads/float_mode.h"

namespace gyre::rt {
namespace {

// Folding reads no more than this of an operand, so that building takes no longer for larger tensors.
constexpr int64_t max_folded_operand = 1024;

}  // namespace

GraphBuilder::GraphBuilder(std::string name) : open_(1) {
  constexpr size_t typical_values = 64;
  graph_.name = std::move(name);
  graph_.types.reserve(typical_values);
  constants_.reserve(typical_values);
}

const Array* GraphBuilder::constant_of(Value value) const {
  const Array& array = constants_[index_of(value)];
  return array ? &array : nullptr;
}

Slot GraphBuilder::add_variable(Type type) {
  graph_.variables.push_back(type);
  return {static_cast<int>(graph_.variables.size()) - 1};
}

Slot GraphBuilder::add_list(Type element) {
  byte_size(element);  // refuses a partial shape
  graph_.lists.push_back(element);
  return {static_cast<int>(graph_.lists.size()) - 1};
}

Value GraphBuilder::parameter(Type type) {
  if (std::ranges::any_of(type.shape, [](int64_t size) { return size < any_dim; })) {
    throw ShapeError(fmt::format("{} has a negative size; use any_dim for one that is unknown", type));
  }
  if (!within_size_limit(type))
    throw LimitError(fmt::format("{} is past the limit of {} bytes", type, max_array_bytes));
  return open_.back().parameters.emplace_back(define(type));
}

Value GraphBuilder::constant(Array array) { return add(Op::constant, {}, Literal{std::move(array)}); }

Value GraphBuilder::add(Op op, ValueSpan operands, Attributes attributes, Location where) {
  const Values results = add(Node{op, Values(operands.begin(), operands.end()), std::move(attributes), where});
  return results.empty() ? Value::none : results.front();
}

Values GraphBuilder::add(Node node) { return add_at(depth(), std::move(node)); }

Values GraphBuilder::add_at(int depth, Node node) {
  for (const Value operand : node.operands) ensure(index_of(operand) < graph_.types.size(), "an undefined operand");
  if (node.op == Op::range) {
    if (const Value positions = known_range(depth, node); positions != Value::none) return {positions};
  }
  const Types types = result_types(graph_, node, node.operands.empty() ? nullptr : constant_of(node.operands[0]));
  if (node.op != Op::constant && types.size() == 1) {
    resolve_extents(node, types[0]);
    if (Array folded = fold(node, types[0])) node = Node{Op::constant, {}, Literal{std::move(folded)}, node.where};
  }
  node.results.clear();
  for (const Type& type : types) node.results.push_back(define(type));
  if (node.op == Op::constant) constants_.back() = node.get<Literal>().array;

  std::vector<Node>& nodes = open_[static_cast<size_t>(depth)].nodes;
  if (nodes.empty()) nodes.reserve(16);
  return nodes.emplace_back(std::move(node)).results;
}

void GraphBuilder::open_region() {
  if (depth() == max_region_depth) {
    throw LimitError(fmt::format("'{}' nests loops and branches more than {} deep; write recursion as a loop",
                                 graph_.name, max_region_depth));
  }
  open_.emplace_back();
}

Region GraphBuilder::close_region(Values results) {
  ensure(depth() > 0, "no region is open");
  Region region = std::move(open_.back());
  open_.pop_back();
  region.results = std::move(results);
  return region;
}

Graph GraphBuilder::finish(Values results) && {
  ensure(depth() == 0, "a region is still open");
  graph_.body = std::move(open_.front());
  graph_.body.results = std::move(results);
  return std::move(graph_);
}

Value GraphBuilder::define(const Type& type) {
  if (graph_.types.size() == max_graph_values) {
    throw LimitError(
        fmt::format("'{}' has more than {} values; a C++ loop unrolls when traced, so use for_loop or scan",
                    graph_.name, max_graph_values));
  }
  graph_.types.push_back(type);
  constants_.emplace_back();
  return static_cast<Value>(graph_.types.size() - 1);
}

// A size that will be refused belongs to the run, which may never reach this node.
Value GraphBuilder::known_range(int depth, const Node& node) {
  if (!std::ranges::all_of(node.operands, [&](Value operand) { return constant_of(operand) != nullptr; })) {
    return Value::none;
  }
  const auto operand = [&](size_t i) { return to_integer(*constant_of(node.operands[i])); };
  const auto [dtype, step] = node.get<Progression>();
  const int64_t size = operand(0);
  if (size < 0 || size > int64_t{1} << 31 || step == 0) return Value::none;
  const Run run = Range{operand(1), operand(2), step}.resolve(size);
  const Value all = add_at(depth, {Op::iota, {}, NewType::of(dtype, {size}), node.where}).front();
  if (run == Run{0, size, 1}) return all;
  return add_at(depth, {Op::slice, {all}, Window{{Range::of(run)}}, node.where}).front();
}

Array GraphBuilder::fold(const Node& node, const Type& result) const {
  if (node.op == Op::dim) {
    const int64_t size = type(node.operands[0]).shape[node.get<Axis>().axis];
    return size == any_dim ? Array() : Array::scalar(size);
  }
  // An iota stays one, because the compiler can see through it.
  const OpKind kind = info(node.op).kind;
  if (kind == OpKind::source || kind == OpKind::control || kind == OpKind::effect) return {};
  if (node.op == Op::resize || node.op == Op::require) return {};  // only compiled code gives them a meaning

  const bool picks = node.op == Op::slice || node.op == Op::gather;
  for (const Value& operand : node.operands) {
    const Array* array = constant_of(operand);
    if (array == nullptr) return {};
    if (array->size() > max_folded_operand && !(picks && &operand == node.operands.data())) return {};
  }
  if (result.shape.elements() > max_folded_elements) return {};
  Arrays operands;
  for (const Value operand : node.operands) operands.push_back(*constant_of(operand));
  // In code that never runs, the conditions around an index can prove anything.
  Attributes attributes = node.attributes;
  if (auto* indexing = std::get_if<Indexing>(&attributes); indexing != nullptr && indexing->bounds == Bounds::proven) {
    indexing->bounds = Bounds::clamp;
  }
  try {
    const FloatMode mode = FloatMode::for_compiling();
    return evaluate(node.op, operands, attributes);
  } catch (const IndexError&) {
    return {};  // the fault belongs to the run, which may never reach this node
  } catch (const ZeroDivisionError&) {
    return {};
  }
}

void GraphBuilder::resolve_extents(Node& node, const Type& result) const {
  auto* new_type = std::get_if<NewType>(&node.attributes);
  if (new_type == nullptr || node.op == Op::cast) return;
  new_type->dtype = result.dtype;
  bool borrows = false;
  for (int axis = 0; axis < result.shape.rank(); ++axis) {
    Extent& extent = new_type->extents[static_cast<size_t>(axis)];
    if (result.shape[axis] != any_dim) extent = {result.shape[axis]};
    borrows |= extent.operand >= 0;
  }
  if (!borrows) node.operands.resize(info(node.op).operands);
}

}  // namespace gyre::rt
