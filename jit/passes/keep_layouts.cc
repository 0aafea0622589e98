// A stored value is row-major. So the transpose of a computed value, such as a convolution's result with its channels
// moved back to the front, would be made in full at the next op that needs memory, and undone by the next layer.
// This moves each such transpose down past whatever can as well be done ahead of it, until it cancels or must be made.
#include <algorithm>
#include <bit>
#include <optional>

#include "jit/analysis/domain.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

// A tensor's axes in the order that memory has them.
using AxisOrder = rt::PerAxis<int>;

AxisOrder long_axes(const Shape& shape, AxisOrder order) {
  order.erase(std::remove_if(order.begin(), order.end(), [&](int axis) { return shape[axis] == 1; }), order.end());
  return order;
}

// Whether work in this order fills vectors as well as in the tensor's own.
bool has_long_rows(const Shape& shape, const AxisOrder& order, int64_t enough) {
  const AxisOrder axes = long_axes(shape, order);
  return !axes.empty() && shape[axes.back()] >= std::min(enough, shape[std::ranges::max(axes)]);
}

struct LayoutSurvey {
  explicit LayoutSurvey(const rt::Graph& graph) : is_computed(graph), is_placed(graph) {
    constexpr int64_t large = 256;  // a smaller tensor may be in registers, which have their own layouts
    for_each_node(graph.body, [&](const Node& node) {
      if (node.results.size() != 1 || node.operands.empty() || !node.regions.empty()) return;
      if (node.op == Op::gather || node.op == Op::transpose) is_placed[node.operands[0]] = true;
      if (graph.shape(node.result()).elements() < large) return;
      const bool descends = std::ranges::any_of(node.operands, [&](Value each) { return is_computed[each]; });
      is_computed[node.result()] =
          node.op == Op::assemble || is_long_reduction(graph, node) || (descends && node.op != Op::gather);
      has_work |= node.op == Op::transpose && descends;
    });
  }

  ValueMap<bool> is_computed;  // comes of something that needs a kernel of its own
  ValueMap<bool> is_placed;    // has a reader that may have chosen its layout
  bool has_work = false;
};

class LayoutKeeper final : public Rewriter {
 public:
  LayoutKeeper(const rt::Graph& graph, const LayoutSurvey& survey, const CompileOptions& options)
      : Rewriter(graph), survey_(survey), options_(options), defined_(definitions(graph)), laid_(graph) {}

 private:
  // A new value that holds an old one with its axes in another order.
  struct Laid {
    Value base;
    AxisOrder order;
  };

  rt::Values rewrite(const Node& node) override {
    if (node.results.size() != 1 || node.operands.empty() || !is_followed(node)) return copy(node);
    const Shape& shape = source.shape(node.result());
    const std::optional<Laid> laid = shape.elements() == 0 ? std::nullopt : follow(node);
    if (!laid) return copy(node);
    if (std::ranges::is_sorted(long_axes(shape, laid->order))) return {reshape(laid->base, shape)};
    if (!is_view(node.op)) remark(options_, node, "keeps the order of axes that its operand has in memory");
    laid_[node.result()] = laid;
    return {transpose(laid->base, inverse(laid->order))};
  }

  static bool is_followed(const Node& node) {
    return node.regions.empty() && !rt::has_effect(node) && !is_check(node.op);
  }

  std::optional<Laid> follow(const Node& node) {
    if (is_elementwise(node.op)) return follow_elementwise(node);
    if (node.op == Op::assemble) return follow_assembly(node);
    if (node.op == Op::transpose) return follow_transpose(node);
    if (!laid_[node.operands[0]]) return std::nullopt;
    const Laid& from = *laid_[node.operands[0]];
    const AxisOrder place = inverse(from.order);
    const auto with = [&](rt::Attributes attributes) {
      rt::Values operands = mapped(node.operands);
      operands[0] = from.base;
      return add(node.op, operands, std::move(attributes));
    };
    if (node.op == Op::slice)
      return Laid{with(rt::Window{permuted(node.get<rt::Window>().ranges, from.order)}), from.order};
    if (node.op == Op::reshape) return follow_reshape(node, from);
    if (node.op == Op::resize) {
      rt::Resize resize = node.get<rt::Resize>();
      resize.axis = place[resize.axis];
      return Laid{with(resize), from.order};
    }
    AxisOrder order;
    if (node.op == Op::gather && node.operands.size() == 2) {
      const auto [along, bounds] = node.get<rt::Indexing>();
      const int added = source.shape(node.operands[1]).rank();
      for (const int axis : from.order) {
        if (axis != along) order.push_back(axis < along ? axis : axis + added - 1);
        for (int i = 0; axis == along && i < added; ++i) order.push_back(along + i);
      }
      return Laid{with(rt::Indexing{place[along], bounds}), order};
    }
    if (!std::holds_alternative<rt::Reduction>(node.attributes)) return std::nullopt;
    const rt::Reduction& reduction = node.get<rt::Reduction>();
    uint32_t axes = 0;
    for (const int axis : from.order) {
      if (reduction.reduces(axis)) axes |= 1U << place[axis];
      if (!reduction.reduces(axis)) order.push_back(axis - std::popcount(reduction.axes & ((1U << axis) - 1)));
    }
    return Laid{with(rt::Reduction{axes, reduction.index_dtype}), order};
  }

  std::optional<Laid> follow_transpose(const Node& node) {
    const Value operand = node.operands[0];
    const AxisOrder moved = inverse(node.get<rt::Permutation>().axes);
    if (const std::optional<Laid>& from = laid_[operand]) return Laid{from->base, permuted(moved, from->order)};
    const bool starts =
        survey_.is_computed[operand] && has_long_rows(source.shape(node.result()), moved, lanes(operand) / 2);
    return starts ? std::optional(Laid{mapped(operand), moved}) : std::nullopt;
  }

  // Only axes of size 1 may come and go.
  std::optional<Laid> follow_reshape(const Node& node, const Laid& from) {
    if (!keeps_position(source, node, 0)) return std::nullopt;
    const Shape &old_shape = source.shape(node.operands[0]), &shape = source.shape(node.result());
    AxisOrder order, long_ones;
    for (int axis = 0; axis < shape.rank(); ++axis) (shape[axis] == 1 ? order : long_ones).push_back(axis);
    for (const int axis : long_axes(old_shape, from.order))
      order.push_back(long_ones[Domain::of(old_shape.slice(0, axis)).extents.rank()]);
    return Laid{reshape(from.base, permuted(shape, order)), order};
  }

  std::optional<Laid> follow_elementwise(const Node& node) {
    const Shape& shape = source.shape(node.result());
    const std::optional<AxisOrder> order = common_order(node, [&](Value each) { return source.shape(each) == shape; });
    return order ? std::optional(Laid{add(node.op, in_order(node.operands, *order), node.attributes), *order})
                 : std::nullopt;
  }

  std::optional<Laid> follow_assembly(const Node& node) {
    const std::optional<AxisOrder> order = common_order(node, [](Value) { return true; });
    rt::Assembly assembly = node.get<rt::Assembly>();
    if (!order || survey_.is_placed[node.result()] || !has_long_rows(assembly.shape, *order, lanes(node.result())))
      return std::nullopt;
    assembly.shape = permuted(assembly.shape, *order);
    for (Box& place : assembly.places) place = permuted(place, *order);
    return Laid{add(node.op, in_order(node.operands, *order), std::move(assembly)), *order};
  }

  // That of the operands which count, if they all have it. A broadcast has any.
  std::optional<AxisOrder> common_order(const Node& node, absl::FunctionRef<bool(Value)> counts) const {
    std::optional<AxisOrder> order;
    for (const Value each : node.operands) {
      if (!counts(each) || (defined_[each] != nullptr && defined_[each]->op == Op::broadcast)) continue;
      if (!laid_[each] || (order && !has_order(each, *order))) return std::nullopt;
      if (!order) order = laid_[each]->order;
    }
    return order;
  }

  bool has_order(Value old, const AxisOrder& order) const {
    return laid_[old] && laid_[old]->order.size() == order.size() &&
           long_axes(source.shape(old), laid_[old]->order) == long_axes(source.shape(old), order);
  }

  rt::Values in_order(rt::ValueSpan operands, const AxisOrder& order) {
    rt::Values values;
    for (const Value old : operands) {
      Shape shape = source.shape(old);
      while (shape.rank() != 0 && shape.rank() < std::ssize(order)) shape = Shape{1} + shape;
      if (has_order(old, order)) {
        values.push_back(reshape(laid_[old]->base, permuted(shape, order)));
      } else {
        values.push_back(shape.rank() == 0 ? mapped(old) : transpose(reshape(mapped(old), shape), order));
      }
    }
    return values;
  }

  int64_t lanes(Value old) const { return options_.target.lanes_of(source.dtype(old)); }

  const LayoutSurvey& survey_;
  const CompileOptions& options_;
  ValueMap<const Node*> defined_;
  ValueMap<std::optional<Laid>> laid_;
};

}  // namespace

rt::Graph keep_layouts(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::layout) || !contains(graph.body, Op::transpose)) return graph;
  const LayoutSurvey survey(graph);
  return survey.has_work ? eliminate_dead(LayoutKeeper(graph, survey, options).run(), options) : graph;
}

}  // namespace gyre::compiler
