#include "jit/analysis/coordinates.h"

#include "jit/analysis/accesses.h"
#include "jit/analysis/boxes.h"

namespace gyre::compiler {

Coordinates along_axes(const Shape& shape, absl::Span<const int> axes) {
  Coordinates at;
  size_t next = 0;
  for (const int64_t size : shape) at.push_back(size == 1 ? Index{} : Index::along(axes[next++]));
  return at;
}

Coordinates broadcast_from(absl::Span<const Index> at, const Shape& operand) {
  Coordinates own(at.end() - operand.rank(), at.end());
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (operand[axis] == 1) own[axis] = {};
  }
  return own;
}

Coordinates within_box(const Coordinates& at, const Box& box) {
  Coordinates outer(at.size());
  for (size_t axis = 0; axis < at.size(); ++axis) {
    outer[axis].constant = box[axis].start;
    outer[axis].add(at[axis], box[axis].step);
  }
  return outer;
}

Coordinates through_view(const rt::Graph& graph, const Node& view, const Coordinates& at) {
  const Shape& from = graph.shape(view.operands[0]);
  if (view.op == Op::broadcast) return broadcast_from(at, from);
  if (view.op == Op::slice) return within_box(at, resolve(view.get<rt::Window>(), from));
  Coordinates own(static_cast<size_t>(from.rank()));
  if (view.op == Op::transpose) {
    for (size_t axis = 0; axis < at.size(); ++axis) own[view.get<rt::Permutation>().axes[axis]] = at[axis];
    return own;
  }
  const Shape& to = graph.shape(view.result());
  for (int axis = 0, next = 0; axis < from.rank(); ++axis) {
    for (int64_t stride = from[axis]; stride > 1; ++next) own[axis].add(at[next], stride /= to[next]);
  }
  return own;
}

Coordinates through_indices(const rt::Graph& graph, const Node& node, const Coordinates& at, IndexReader position) {
  const int axis = node.get<rt::Indexing>().axis;
  const ValueSpan indices = indices_of(node);
  const size_t trailing = static_cast<size_t>(graph.shape(node.operands[0]).rank() - axis) - indices.size();
  const auto index_at = absl::MakeConstSpan(at).subspan(axis, at.size() - trailing - axis);
  Coordinates own(at.begin(), at.begin() + axis);
  for (const Value index : indices) {
    own.push_back(position(index, broadcast_from(index_at, graph.shape(index)), static_cast<int>(own.size())));
  }
  own.insert(own.end(), at.end() - trailing, at.end());
  return own;
}

Coordinates of_term(const rt::Graph& graph, const Node& node, size_t operand, const Coordinates& at,
                    const Coordinates& reduced) {
  const Shape& shape = graph.shape(node.operands[operand]);
  if (node.op == Op::matmul) {
    Coordinates own = at;
    own[at.size() - 1 - operand] = reduced[0];
    return broadcast_from(own, shape);
  }
  Coordinates own;
  const Index* next_kept = at.data();
  const Index* next_reduced = reduced.data();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    own.push_back(node.get<rt::Reduction>().reduces(axis) ? *next_reduced++ : *next_kept++);
  }
  return own;
}

uint32_t reduced_axes_of(const rt::Graph& graph, const Node& node) {
  return node.op == Op::matmul ? 1U << (graph.shape(node.operands[0]).rank() - 1) : node.get<rt::Reduction>().axes;
}

}  // namespace gyre::compiler
