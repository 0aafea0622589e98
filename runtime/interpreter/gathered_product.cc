#include "runtime/interpreter/gathered_product.h"

#include <algorithm>
#include <cstring>

#include "runtime/interpreter/evaluate.h"

namespace gyre::rt {
namespace {

class BandMultiplier {
 public:
  BandMultiplier(const GatheredProduct& nodes, const Array& matrix, int index_end, char* result)
      : nodes_(nodes), matrix_(matrix), index_end_(index_end), next_(result) {}

  // As many windows as stay in the cache, and enough for a product's tiles.
  static int64_t most_rows(int64_t depth) { return std::max<int64_t>(256, (1 << 18) / std::max<int64_t>(depth, 1)); }

  // Halves the positions until they are few.
  void run(ArraySpan operands, Shape positions) {
    const int64_t depth = matrix_.shape()[0];
    if (positions.elements() <= most_rows(depth)) {
      const Array windows = evaluate(Op::gather, operands, nodes_.gather->attributes, nodes_.gather->where);
      const Array band =
          evaluate(Op::matmul, {windows.reshaped({positions.elements(), depth}), matrix_}, {}, nodes_.product->where);
      std::memcpy(next_, band.data(), band.bytes());
      next_ += band.bytes();
      return;
    }
    int axis = 0;
    while (positions[axis] == 1) ++axis;
    const int64_t all = positions[axis];
    for (const Run& half : {Run{0, all / 2, 1}, Run{all / 2, all - all / 2, 1}}) {
      positions[axis] = half.count;
      run(narrowed(operands, axis, half), positions);
    }
  }

 private:
  // The operands that give a run along one axis of the gather's result.
  Arrays narrowed(ArraySpan operands, int axis, const Run& run) const {
    Arrays parts(operands.begin(), operands.end());
    const bool is_indexed = axis >= nodes_.gather->get<Indexing>().axis;
    for (size_t i = is_indexed ? 1 : 0; i < (is_indexed ? parts.size() : 1); ++i) {
      const Shape shape = parts[i].shape();
      const int own = is_indexed ? axis - index_end_ + shape.rank() : axis;
      if (own < 0 || shape[own] == 1) continue;
      Window window{PerAxis<Range>(static_cast<size_t>(shape.rank()))};
      window.ranges[own] = Range::of(run);
      parts[i] = evaluate(Op::slice, {parts[i]}, window);
    }
    return parts;
  }

  const GatheredProduct& nodes_;
  const Array& matrix_;
  int index_end_;  // of the gather's axes that come from its indices
  char* next_;
};

}  // namespace

Array GatheredProduct::evaluate(const Graph& graph, ArraySpan operands) const {
  const Array& matrix = operands.back();
  operands.remove_suffix(1);
  const Shape &windows = graph.shape(gather->result()), &rows = graph.shape(reshape->result());
  const Shape positions = rows.slice(0, rows.rank() - 1);
  const int index_end = windows.rank() - (operands[0].shape().rank() - static_cast<int>(operands.size() - 1)) +
                        gather->get<Indexing>().axis;
  const bool has_bands = windows.is_known() && rows.is_known() && matrix.shape().rank() == 2 &&
                         graph.shape(product->operands[1]).is_known() && positions.rank() <= index_end &&
                         windows.slice(0, positions.rank()) == positions &&
                         positions.elements() > BandMultiplier::most_rows(rows[-1]);
  if (has_bands) {
    Array result = Array::allocate(graph.type(product->result()));
    BandMultiplier(*this, matrix, index_end, result.mutable_data<char>()).run(operands, positions);
    return result;
  }
  const auto perform = [](const Node* node, ArraySpan inputs) {
    return rt::evaluate(node->op, inputs, node->attributes, node->where);
  };
  return perform(product, {perform(reshape, {perform(gather, operands)}), matrix});
}

}  // namespace gyre::rt
