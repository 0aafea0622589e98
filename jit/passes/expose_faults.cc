#include <limits>
#include <string>
#include <utility>

#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"

namespace gyre::compiler {
namespace {

using rt::Bounds;

class FaultExposer final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Values rewrite(const Node& node) override {
    switch (node.op) {
      case Op::gather:
      case Op::scatter:
      case Op::scatter_add:
        return {rewrite_indexing(node)};
      case Op::floor_div:
      case Op::mod:
        return is_integer(source.dtype(node.result())) ? Values{rewrite_division(node)} : copy(node);
      case Op::while_loop:
        return rewrite_loop(node);
      default:
        return copy(node);
    }
  }

  Values rewrite_loop(const Node& node) {
    const std::string outer = loop_;
    if (const std::string& name = node.get<rt::Loop>().name; !name.empty()) loop_ = name;
    Values results = copy(node);
    loop_ = outer;
    return results;
  }

  Value rewrite_division(const Node& node) {
    const Value divisor = add(Op::check_divisor, {mapped(node.operands[1])}, rt::Origin{node.op, loop_});
    return add(node.op, {mapped(node.operands[0]), divisor});
  }

  Value rewrite_indexing(const Node& node) {
    const auto [first_axis, bounds] = node.get<rt::Indexing>();
    const bool gathers = node.op == Op::gather;
    const size_t first_index = gathers ? 1 : 2;
    const Shape& data = source.shape(node.operands[0]);
    Values operands = mapped(node.operands);
    if (bounds == Bounds::proven) return copy(node).front();

    bool has_indices = true;
    for (size_t i = first_index; i < operands.size(); ++i) has_indices &= shape_of(operands[i]).elements() != 0;
    const bool moves_nothing = !has_indices || data.elements() == 0;

    // A scatter that drops updates keeps its mode, since no clamped index can stand for "nowhere".
    const bool drops = bounds == Bounds::zero && !gathers;

    Value in_range = Value::none;
    for (size_t i = first_index; i < operands.size() && has_indices; ++i) {
      const int axis = first_axis + static_cast<int>(i - first_index);
      const int64_t size = data[axis];
      Value& index = operands[i];
      if (size > std::numeric_limits<int32_t>::max()) index = cast(index, i64);
      // An empty axis has no position to clamp to.
      if (bounds == Bounds::raise || (bounds == Bounds::clamp && size == 0)) {
        index = add(Op::check_index, {index}, rt::IndexCheck{size, axis, {node.op, loop_}});
        if (moves_nothing) add_control(Op::keep, {index}, {}, {});
        continue;
      }
      if (drops) continue;
      const Value wrapped = wrap(index, size);
      index = clamp(wrapped, size);
      if (bounds != Bounds::zero) continue;
      const Value kept = add(Op::equal, {index, wrapped});
      in_range = in_range == Value::none ? kept : add(Op::bit_and, {in_range, kept});
    }

    const rt::Type& type = source.type(node.result());
    if (moves_nothing) return gathers ? filled(0, type) : operands[0];
    const Value result = add(node.op, operands, rt::Indexing{first_axis, drops ? Bounds::zero : Bounds::proven});
    if (in_range == Value::none) return result;

    Shape mask_shape = shape_of(in_range);
    for (int axis = first_axis + static_cast<int>(operands.size() - 1); axis < data.rank(); ++axis) {
      mask_shape.push_back(1);
    }
    return add(Op::select, {reshape(in_range, mask_shape), result, integer(0, type.dtype)});
  }

  std::string loop_;
};

}  // namespace

rt::Graph expose_faults(rt::Graph graph, const CompileOptions& /*options*/) {
  const auto may_fault = [](const Node& node) {
    return std::holds_alternative<rt::Indexing>(node.attributes) || node.op == Op::floor_div || node.op == Op::mod;
  };
  if (!any_node(graph.body, may_fault)) return graph;
  return FaultExposer(graph).run();
}

}  // namespace gyre::compiler
