#include "jit/analysis/domain.h"

#include <algorithm>

#include "jit/analysis/queries.h"

#include "runtime/graph/type_rules.h"

namespace gyre::compiler {

Domain Domain::of(const Shape& shape, uint32_t reduced_axes, const Lengths& lengths) {
  Domain domain;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    domain.reduced |= (reduced_axes >> axis & 1U) << domain.extents.rank();
    domain.extents.push_back(shape[axis]);
    if (!lengths.empty()) domain.lengths.push_back(lengths[axis]);
  }
  if (std::ranges::none_of(domain.lengths, &Length::exists)) domain.lengths.clear();
  return domain;
}

Domain Domain::outer() const {
  Shape shape = extents;
  for (int axis = 0; axis < extents.rank(); ++axis) {
    if ((reduced >> axis & 1U) != 0) shape[axis] = 1;
  }
  return of(shape, 0, lengths);
}

Shape window_of(const rt::Graph& graph, const rt::Node& update) {
  return rt::result_types(graph, read_of_window(update), nullptr).front().shape;
}

bool is_reducing(Op op) { return rt::info(op).kind == rt::OpKind::reduction; }

std::optional<Op> combining_op(Op reduction) {
  if (reduction == Op::reduce_sum) return Op::add;
  if (reduction == Op::reduce_prod) return Op::mul;
  if (reduction == Op::reduce_min) return Op::min;
  return reduction == Op::reduce_max ? std::optional(Op::max) : std::nullopt;
}

int64_t reduced_count(const rt::Graph& graph, const rt::Node& node) {
  const Shape& operand = graph.shape(node.operands[0]);
  return node.op == Op::matmul ? operand[-1] : operand.elements() / graph.shape(node.result()).elements();
}

bool is_long_reduction(const rt::Graph& graph, const rt::Node& node) {
  if (!is_reducing(node.op)) return false;
  const int64_t max_written_out = node.op == Op::argmin || node.op == Op::argmax ? 1 : 4;
  return reduced_count(graph, node) > max_written_out;
}

bool keeps_position(const rt::Graph& graph, const rt::Node& node, size_t operand) {
  const Shape& from = graph.shape(node.operands[operand]);
  const Shape& to = graph.shape(node.result());
  if (node.op == Op::reshape) return Domain::of(from) == Domain::of(to);
  if (node.op == Op::resize) return operand == 0 && node.operands.size() == 2 && from == to;
  const bool is_index = node.op == Op::gather && operand > 0;
  return (is_elementwise(node.op) || node.op == Op::broadcast || is_index) && from.elements() == to.elements();
}

bool only_splits_axes(const Shape& from, const Shape& to) {
  if (from.elements() == 0) return true;
  int next = 0;
  for (const int64_t size : from) {
    int64_t covered = 1;
    while (covered < size) covered *= to[next++];
    if (covered != size) return false;
  }
  return true;
}

}  // namespace gyre::compiler
