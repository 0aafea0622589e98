#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "jit/analysis/base_survey.h"
#include "jit/analysis/domain.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "runtime/kernels/long_sums.h"

namespace gyre::compiler {
namespace {

// Boxes that cover the rest of the shape around a box with steps of 1.
std::vector<Box> boxes_around(const Box& hole, const Shape& shape) {
  std::vector<Box> boxes;
  Box box = whole_box(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t end = hole[axis].start + hole[axis].count;
    for (const rt::Run side : {rt::Run{0, hole[axis].start, 1}, rt::Run{end, shape[axis] - end, 1}}) {
      box[axis] = side;
      if (shape_of_box(box).elements() != 0) boxes.push_back(box);
    }
    box[axis] = hole[axis];
  }
  return boxes;
}

class Decomposer final : public Rewriter {
 public:
  Decomposer(const rt::Graph& graph, const CompileOptions& options) : Rewriter(graph), options_(options) {}

  using Rule = Value (Decomposer::*)(const Node&);

  // Null for an op that stays.
  static Rule rule_for(Op op) {
    // clang-format off
    switch (op) {
      case Op::concatenate: return &Decomposer::concatenate;
      case Op::pad: return &Decomposer::pad;
      case Op::update_slice: return &Decomposer::update_slice;
      case Op::cumsum: return &Decomposer::running_sums;
      case Op::scatter_add: return &Decomposer::scatter_add;
      case Op::argmin: case Op::argmax: return &Decomposer::narrow_arg_reduction;
      default: return nullptr;
    }
    // clang-format on
  }

 private:
  Values rewrite(const Node& node) override {
    if (!node.regions.empty() || rt::has_effect(node)) return copy(node);
    const rt::Type& type = source.type(node.result());
    if (type.shape.elements() == 0) return {uninitialized(type)};
    if (const Rule rule = rule_for(node.op)) return {(this->*rule)(node)};
    if (!(is_reducing(node.op) || takes_lines(node.op)) || source.shape(node.operands[0]).elements() != 0)
      return copy(node);
    return {filled(node.op == Op::reduce_prod || node.op == Op::reduce_min ? 1 : 0, type)};
  }

  struct Parts {
    Values values;
    std::vector<Box> places;

    void add(Value value, const Box& place) {
      if (shape_of_box(place).elements() == 0) return;
      values.push_back(value);
      places.push_back(place);
    }
  };

  Value assemble(Parts parts, const Shape& shape) {
    if (parts.values.size() == 1) return parts.values.front();
    return add(Op::assemble, parts.values, rt::Assembly{shape, std::move(parts.places)});
  }

  Value concatenate(const Node& node) {
    const int axis = node.get<rt::Axis>().axis;
    Parts parts;
    int64_t start = 0;
    for (const Value operand : node.operands) {
      Box place = whole_box(source.shape(operand));
      place[axis].start = std::exchange(start, start + place[axis].count);
      parts.add(mapped(operand), place);
    }
    return assemble(std::move(parts), source.shape(node.result()));
  }

  Value pad(const Node& node) {
    const Shape& shape = source.shape(node.result());
    Box middle = whole_box(source.shape(node.operands[0]));
    for (int axis = 0; axis < shape.rank(); ++axis) middle[axis].start = node.get<rt::Padding>().before[axis];
    Parts parts;
    parts.add(mapped(node.operands[0]), middle);
    for (const Box& box : boxes_around(middle, shape)) {
      parts.add(broadcast(mapped(node.operands[1]), shape_of_box(box)), box);
    }
    return assemble(std::move(parts), shape);
  }

  // If most of the base is replaced but cannot be overwritten, as when a stencil reads its own neighbours, it is
  // cheaper to write a new tensor and copy the rest. A tiny tensor then stays in registers, too.
  Value update_slice(const Node& node) {
    constexpr int64_t tiny = 16;
    const Shape& shape = source.shape(node.result());
    const Value base = mapped(node.operands[0]);
    const Box box = resolve(node.get<rt::Window>(), shape);
    const int64_t updated = shape_of_box(box).elements();
    if (updated == 0) return base;
    const bool dense = std::ranges::all_of(box, [](const rt::Run& run) { return run.step == 1; });
    if (!dense || (2 * updated < shape.elements() && shape.elements() > tiny)) return copy(node).front();
    if (updated < shape.elements() && shape.elements() > options_.thresholds.traded_elements &&
        !has_short_rows(shape)) {
      if (!bases_) bases_.emplace(source, options_);
      if (bases_->may_overwrite(node)) return copy(node).front();
    }

    Parts parts;
    parts.add(broadcast(mapped(node.operands[1]), shape_of_box(box)), box);
    for (const Box& rest : boxes_around(box, shape)) parts.add(slice(base, rest), rest);
    return assemble(std::move(parts), shape);
  }

  Value running_sums(const Node& node) { return cumsum(mapped(node.operands[0]), node.get<rt::Axis>().axis); }

  // A loop along axis 0, mapped over the axes in front of it.
  Value cumsum(Value operand, int axis) {
    const rt::Type type = type_of(operand);
    const rt::Type rest{type.shape.slice(axis + 1),
                        rt::is_running_sum_widened(type.dtype, type.shape[axis]) ? f64 : type.dtype};
    if (axis != 0) {
      std::vector<rt::Region> regions;
      const rt::Type each{type.shape.slice(axis), type.dtype};
      const Value rows = reshape(operand, Shape{type.shape.slice(0, axis).elements()} + each.shape);
      regions.push_back(make_region({each}, [&](ValueSpan in) { return Values{cumsum(in[0], 0)}; }));
      return reshape(add_control(Op::map, {rows}, rt::Label{}, std::move(regions)).front(), type.shape);
    }
    const auto step = [&](Value index, const Values& before) {
      const Value total = add(Op::add, {before[0], cast(row(operand, index), rest.dtype)});
      return Values{total, cast(total, type.dtype)};
    };
    const Value count = integer(type.shape[0], i64);
    return counted_loop(count, {filled(0, rest)}, step).back();
  }

  Value scatter_add(const Node& node) {
    const auto& [shape, dtype] = source.type(node.result());
    const Shape window = window_of(source, node);
    const int axis = node.get<rt::Indexing>().axis, indexed = static_cast<int>(node.operands.size()) - 2;
    const Shape common = window.slice(axis, window.rank() - (shape.rank() - axis - indexed));
    if (!rt::is_scattered_sum_widened(dtype, common.elements(), window.elements(), shape.elements())) {
      return copy(node).front();
    }
    Values operands = mapped(node.operands);
    for (const size_t i : {0, 1}) operands[i] = cast(operands[i], f64);
    return cast(add(node.op, operands, node.attributes), dtype);
  }

  // Positions as wide as the values fill the same lanes.
  Value narrow_arg_reduction(const Node& node) {
    const rt::Type& operand = source.type(node.operands[0]);
    const uint32_t axes = node.get<rt::Reduction>().axes;
    const bool narrow =
        size_of(operand.dtype) <= 4 && operand.shape[std::countr_zero(axes)] <= std::numeric_limits<int32_t>::max();
    Value values = mapped(node.operands[0]);
    if (operand.dtype == boolean) values = cast(values, i32);
    return cast(add(node.op, {values}, rt::Reduction{axes, narrow ? i32 : i64}), source.dtype(node.result()));
  }

  const CompileOptions& options_;
  std::optional<BaseSurvey> bases_;  // made when first wanted
};

}  // namespace

rt::Graph decompose(rt::Graph graph, const CompileOptions& options) {
  const auto is_compound = [](const Node& node) { return Decomposer::rule_for(node.op) != nullptr; };
  const auto is_empty = [](const rt::Type& type) { return std::ranges::count(type.shape, 0) != 0; };
  if (!any_node(graph.body, is_compound) && std::ranges::none_of(graph.types, is_empty)) return graph;
  return Decomposer(graph, options).run();
}

}  // namespace gyre::compiler
