// matmul(reshape(windows), filters) would store every window, because the reshape merges axes. As a sum over those
// axes, the product reads the windows where they lie.
#include <algorithm>
#include <optional>

#include "jit/analysis/affine.h"
#include "jit/analysis/domain.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

using Definitions = ValueMap<const Node*>;

// The axes of the windows that a product contracts, less those of size 1, if there are several.
std::optional<Shape> taps_of(const rt::Graph& graph, const Definitions& defined, const Node& product) {
  const Node* merged = product.op == Op::matmul ? defined[product.operands[0]] : nullptr;
  if (merged == nullptr || merged->op != Op::reshape) return std::nullopt;
  const Node* gather = defined[merged->operands[0]];
  if (gather == nullptr || gather->op != Op::gather) return std::nullopt;
  const Shape& rows = graph.shape(merged->result());
  const Shape all = Domain::of(graph.shape(gather->result())).extents,
              positions = Domain::of(rows.slice(0, rows.rank() - 1)).extents;
  const bool fits =
      all.rank() > positions.rank() + 1 && all.slice(0, positions.rank()) == positions &&
      positions.elements() * graph.shape(product.result())[-1] == graph.shape(product.result()).elements();
  return fits ? std::optional(all.slice(positions.rank())) : std::nullopt;
}

class WindowSlider final : public Rewriter {
 public:
  WindowSlider(const rt::Graph& graph, const Definitions& defined, const CompileOptions& options)
      : Rewriter(graph), defined_(defined), affine_(AffineValues::of(graph)), options_(options) {}

 private:
  rt::Values rewrite(const Node& node) override {
    const std::optional<Shape> taps = taps_of(source, defined_, node);
    if (!taps) return copy(node);
    const Node& gather = *defined_[defined_[node.operands[0]]->operands[0]];
    const auto slides = [&](Value index) { return affine_[index].has_value(); };
    if (!std::ranges::all_of(rt::ValueSpan(gather.operands).subspan(1), slides)) return copy(node);
    remark(options_, node, "reads its windows where they lie, with no copy");
    const Value windows = mapped(gather.result());
    const Shape& result = source.shape(node.result());
    // Axes of size 1 go, to make room. The filters have none for the product's rows.
    const Shape filters = source.shape(node.operands[1]).slice(0, source.shape(node.operands[1]).rank() - 2) + Shape{1};
    Shape batch;
    for (int back = result.rank() - 1; back > 0; --back) {
      if (result[-back - 1] != 1) batch.push_back(back <= filters.rank() ? filters[-back] : 1);
    }
    const Value total =
        contract(reshape(windows, Domain::of(shape_of(windows)).extents), mapped(node.operands[1]), batch);
    return {reshape(total, result)};
  }

  // [positions..., taps...] and the elements of [batch..., taps..., filters] give [positions..., filters].
  Value contract(Value windows, Value filters, const Shape& batch) {
    const Shape shape = shape_of(windows);
    const int first = batch.rank();
    const int64_t each = shape_of(filters).elements() / batch.elements();
    if (shape.rank() < max_rank) {
      const Shape taps = shape.slice(first);
      filters = reshape(filters, batch + taps + Shape{each / taps.elements()});
      const Value terms = add(Op::mul, {reshape(windows, shape + Shape{1}), filters});
      return add(Op::reduce_sum, {terms}, rt::Reduction{(1U << shape.rank()) - (1U << first)});
    }
    // There is no room for another axis, so the first of the taps is written out.
    filters = reshape(filters, {batch.elements(), shape[first], each / shape[first]});
    Value total = Value::none;
    for (int64_t tap = 0; tap < shape[first]; ++tap) {
      const auto plane_of = [&](Value whole, int axis) {
        return add(Op::gather, {whole, integer(tap, i64)}, rt::Indexing{axis, rt::Bounds::proven});
      };
      const Value plane = contract(plane_of(windows, first), plane_of(filters, 1), batch);
      total = tap == 0 ? plane : add(Op::add, {total, plane});
    }
    return total;
  }

  const Definitions& defined_;
  AffineValues affine_;
  const CompileOptions& options_;
};

}  // namespace

rt::Graph slide_windows(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::fusion) || !contains(graph.body, Op::matmul)) return graph;
  const Definitions defined = definitions(graph);
  if (!any_node(graph.body, [&](const Node& node) { return taps_of(graph, defined, node).has_value(); })) return graph;
  return eliminate_dead(WindowSlider(graph, defined, options).run(), options);
}

}  // namespace gyre::compiler
