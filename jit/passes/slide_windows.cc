// matmul(reshape(windows), filters) would store every window, because the reshape merges axes. As a sum over those
// axes, the product reads the windows where they lie.
//
// The input comes with its channels last, so vectors run along the filters, or along a window where those are few.
// Where neither fills them, the input and the result get a plane for each channel, and vectors run along its rows.
#include <algorithm>
#include <bit>
#include <optional>

#include "jit/analysis/affine.h"
#include "jit/analysis/domain.h"
#include "jit/analysis/lengths.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

using Definitions = ValueMap<const Node*>;

// A product's left operand, behind the nodes that give its rows their run-time lengths.
struct Rows {
  Value value;
  std::vector<const Node*> resizes = {};
};

Rows rows_of(const rt::Graph& graph, const Definitions& defined, const Node& product) {
  Rows rows{product.operands[0]};
  for (const Node* node = defined[rows.value]; node != nullptr && node->op == Op::resize; node = defined[rows.value]) {
    const Shape& shape = graph.shape(rows.value);
    const int axis = node->get<rt::Resize>().axis;
    if (node->operands.size() != 2 || axis == shape.rank() - 1 || shape[axis] == 1 ||
        graph.shape(node->operands[0]) != shape)
      break;
    rows.resizes.push_back(node);
    rows.value = node->operands[0];
  }
  return rows;
}

// The axes of the windows that a product contracts, less those of size 1, if there are several or they overlap.
std::optional<Shape> taps_of(const rt::Graph& graph, const Definitions& defined, const Node& product) {
  const Node* merged = product.op == Op::matmul ? defined[rows_of(graph, defined, product).value] : nullptr;
  if (merged == nullptr || merged->op != Op::reshape) return std::nullopt;
  const Node* gather = defined[merged->operands[0]];
  if (gather == nullptr || gather->op != Op::gather) return std::nullopt;
  const Shape& rows = graph.shape(merged->result());
  const Shape all = Domain::of(graph.shape(gather->result())).extents,
              positions = Domain::of(rows.slice(0, rows.rank() - 1)).extents;
  const bool overlap = all.elements() > graph.shape(gather->operands[0]).elements();
  const bool fits =
      all.rank() > positions.rank() + (overlap ? 0 : 1) && all.slice(0, positions.rank()) == positions &&
      positions.elements() * graph.shape(product.result())[-1] == graph.shape(product.result()).elements();
  return fits ? std::optional(all.slice(positions.rank())) : std::nullopt;
}

class WindowSlider final : public Rewriter {
 public:
  WindowSlider(const rt::Graph& graph, const Definitions& defined, const CompileOptions& options)
      : Rewriter(graph),
        defined_(defined),
        affine_(AffineValues::of(graph)),
        lengths_(graph, defined),
        options_(options) {}

 private:
  // How a sum over planes differs: where its filters' axis goes among the positions, and whether it has channels.
  struct Planes {
    int filter_axis;
    bool has_channels;
  };

  rt::Values rewrite(const Node& node) override {
    const std::optional<Shape> taps = taps_of(source, defined_, node);
    if (!taps) return copy(node);
    const Rows rows = rows_of(source, defined_, node);
    if (!rows.resizes.empty() && !lengths_[node.operands[1]].empty()) return copy(node);
    const Node& gather = *defined_[defined_[rows.value]->operands[0]];
    const auto slides = [&](Value index) { return affine_[index].has_value(); };
    if (!std::ranges::all_of(rt::ValueSpan(gather.operands).subspan(1), slides)) return copy(node);
    remark(options_, node, "reads its windows where they lie, with no copy");
    const Shape& result = source.shape(node.result());
    // Axes of size 1 go, to make room. The filters have none for the product's rows.
    const Shape filters = source.shape(node.operands[1]).slice(0, source.shape(node.operands[1]).rank() - 2) + Shape{1};
    Shape batch;
    for (int back = result.rank() - 1; back > 0; --back) {
      if (result[-back - 1] != 1) batch.push_back(back <= filters.rank() ? filters[-back] : 1);
    }
    const Shape windows = Domain::of(source.shape(gather.result())).extents;
    if (!rows.resizes.empty() || !gains_from_planes(gather, result, *taps)) {
      const Value all = with_lengths_of(rows, reshape(mapped(gather.result()), windows));
      return {reshape(contract(all, mapped(node.operands[1]), batch, {}), result)};
    }

    remark(options_, node, "has too few filters to fill vectors, and works on the rows of each channel");
    const int leading = gather.get<rt::Indexing>().axis;
    rt::Values operands = mapped(gather.operands);
    operands[0] = in_planes(gather.operands[0], leading);
    const Planes planes{Domain::of(result.slice(0, leading)).extents.rank(), source.shape(gather.operands[0])[-1] > 1};
    const Value total = contract(reshape(add(Op::gather, operands, gather.attributes), windows),
                                 mapped(node.operands[1]), batch, planes);
    const rt::PerAxis<int> order = moving(result.rank(), result.rank() - 1, leading);
    return {transpose(reshape(total, permuted(result, order)), inverse(order))};
  }

  // The windows have no axes of size 1.
  Value with_lengths_of(const Rows& rows, Value windows) {
    for (const Node* node : rows.resizes) {
      rt::Resize resize = node->get<rt::Resize>();
      resize.axis = Domain::of(source.shape(rows.value).slice(0, resize.axis)).extents.rank();
      windows = add(Op::resize, {windows, mapped(node->operands[1])}, resize);
    }
    return windows;
  }

  // Compares the vector instructions for one position, in each of the three ways.
  bool gains_from_planes(const Node& gather, const Shape& result, const Shape& taps) const {
    constexpr double clear_gain = 0.8, lanes_to_sum = 12, transposed_element = 1.5;
    const Shape& data = source.shape(gather.operands[0]);
    const int leading = gather.get<rt::Indexing>().axis, indexed = static_cast<int>(gather.operands.size()) - 1;
    if (!options_.enables(Optimization::layout) || !lengths_[gather.operands[0]].empty()) return false;
    if (leading + indexed + 1 != data.rank() || result.rank() < leading + 2 ||
        result.slice(0, leading) != data.slice(0, leading))
      return false;
    int along = result.rank() - 2, line = data.rank() - 2;
    while (along > leading && result[along] == 1) --along;
    while (line > leading && data[line] == 1) --line;
    const int common = source.shape(gather.result()).rank() - leading - 1;
    if (source.shape(gather.result()).slice(0, result.rank() - 1) != result.slice(0, result.rank() - 1)) return false;
    const Index index = *affine_.broadcast(gather.operands[1 + line - leading], common);
    if (index.stride_of(along - leading) != 1) return false;

    const int64_t lanes = options_.target.lanes_of(source.dtype(gather.result()));
    const auto vectors = [&](int64_t count) {
      const int64_t narrowed = count < lanes && !std::has_single_bit(static_cast<uint64_t>(count)) ? 1 : 0;
      const int64_t all = (count + lanes - 1) / lanes + narrowed;
      return static_cast<double>(all);
    };
    const auto terms = static_cast<double>(taps.elements()), filters = static_cast<double>(result[-1]);
    const bool is_dilated = std::ranges::any_of(index.axes, [](const Term& term) { return term.stride > 1; });
    const int64_t run = taps[-1] * (data[-1] > 1 && taps.rank() > 1 && !is_dilated ? taps[-2] : 1);
    // A load that few filters share is the limit, and the more so where it straddles two cache lines.
    const double by_filters = terms * vectors(result[-1]);
    const double by_windows = filters * (1.5 * terms / static_cast<double>(run) * vectors(run) + lanes_to_sum);
    const double by_rows = terms * std::max(filters, 2.0) * vectors(result[along]) / static_cast<double>(result[along]);
    const double transposing = data[-1] >= lanes ? transposed_element * static_cast<double>(data[-1]) : 0;
    return by_rows + transposing < clear_gain * std::min(by_filters, by_windows);
  }

  // The same value, from memory in which its last axis comes after the leading ones.
  Value in_planes(Value old, int leading) {
    const Shape& shape = source.shape(old);
    const rt::PerAxis<int> order = moving(shape.rank(), shape.rank() - 1, leading);
    const Node* made = defined_[old];
    const bool is_so_already = made != nullptr && made->op == Op::transpose && defined_[made->operands[0]] == nullptr &&
                               made->get<rt::Permutation>().axes == inverse(order);
    if (is_so_already) return mapped(old);
    const bool has_parts = made != nullptr && made->op == Op::assemble;
    rt::Values parts = has_parts ? mapped(made->operands) : rt::Values{mapped(old)};
    rt::Assembly assembly{permuted(shape, order),
                          has_parts ? made->get<rt::Assembly>().places : std::vector{whole_box(shape)}};
    for (Value& part : parts) part = transpose(part, order);
    for (Box& place : assembly.places) place = permuted(place, order);
    return transpose(add(Op::assemble, parts, std::move(assembly)), inverse(order));
  }

  // [positions..., taps...] and the elements of [batch..., taps..., filters] give [positions..., filters].
  Value contract(Value windows, Value filters, const Shape& batch, const std::optional<Planes>& planes) {
    const Shape shape = shape_of(windows);
    const int first = batch.rank(), rank = shape.rank();
    const int64_t each = shape_of(filters).elements() / batch.elements();
    if (rank < max_rank) {
      const Shape taps = shape.slice(first);
      rt::PerAxis<int> order = moving(rank + 1, rank, planes ? planes->filter_axis : first);
      if (planes && planes->has_channels) std::rotate(order.begin() + first + 1, order.end() - 1, order.end());
      filters = reshape(filters, batch + taps + Shape{each / taps.elements()});
      const Value terms =
          add(Op::mul, {transpose(reshape(windows, shape + Shape{1}), order), transpose(filters, order)});
      return add(Op::reduce_sum, {terms}, rt::Reduction{(2U << rank) - (2U << first)});
    }
    // There is no room for another axis, so the first of the taps is written out.
    filters = reshape(filters, {batch.elements(), shape[first], each / shape[first]});
    Value total = Value::none;
    for (int64_t tap = 0; tap < shape[first]; ++tap) {
      const auto layer_of = [&](Value whole, int axis) {
        return add(Op::gather, {whole, integer(tap, i64)}, rt::Indexing{axis, rt::Bounds::proven});
      };
      const Value layer = contract(layer_of(windows, first), layer_of(filters, 1), batch, planes);
      total = tap == 0 ? layer : add(Op::add, {total, layer});
    }
    return total;
  }

  const Definitions& defined_;
  AffineValues affine_;
  ValueLengths lengths_;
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
