#include "jit/analysis/lengths.h"

#include <algorithm>
#include <utility>

namespace gyre::compiler {

ValueLengths::ValueLengths(const rt::Graph& graph, const ValueMap<const Node*>& defined) : graph_(graph) {
  for_each_node(graph.body, [&](const Node& node) {
    if (node.op != Op::resize && lengths_.empty()) return;
    if (takes_whole_values(node) || is_update(node.op)) return;
    Lengths lengths = infer(node, defined);
    if (std::ranges::any_of(lengths, &Length::exists)) lengths_.emplace(node.result(), std::move(lengths));
  });
}

void ValueLengths::inherit(Lengths& lengths, int end, Value value, int first, int last) const {
  const Lengths& own = (*this)[value];
  for (int axis = std::min(last, static_cast<int>(own.size())); axis-- > first;) {
    if (!lengths[--end].exists()) lengths[end] = own[axis];
  }
}

Lengths ValueLengths::infer(const Node& node, const ValueMap<const Node*>& defined) const {
  const Shape& to = graph_.shape(node.result());
  Lengths lengths(to.rank());
  if (is_elementwise(node.op) || node.op == Op::broadcast) {
    for (const Value operand : node.operands) inherit(lengths, to.rank(), operand);
    return lengths;
  }
  if (node.operands.empty()) return lengths;
  const Value x = node.operands[0];
  const Shape& from = graph_.shape(x);
  Lengths own = (*this)[x];
  own.resize(from.rank());
  switch (node.op) {
    case Op::resize: {
      // Checked or not it is one length, so that kernels on either side of a check may fuse.
      Value length = node.operands[1];
      while (defined[length] != nullptr && defined[length]->op == Op::require) length = defined[length]->operands[0];
      const auto [axis, bound, typical] = node.get<rt::Resize>();
      own[axis] = typical == 0 ? Length{} : Length{length, typical};
      return own;
    }
    case Op::transpose:
      std::ranges::transform(node.get<rt::Permutation>().axes, lengths.begin(), [&](int axis) { return own[axis]; });
      return lengths;
    case Op::slice:
      return own;
    case Op::reshape:
      for (int axis = 0; axis < from.rank(); ++axis) {
        for (int now = 0; own[axis].exists() && now < to.rank(); ++now) {
          if (to[now] == from[axis] && to.slice(0, now).elements() == from.slice(0, axis).elements())
            lengths[now] = own[axis];
        }
      }
      return lengths;
    case Op::gather: {
      const int first = node.get<rt::Indexing>().axis, end = first + static_cast<int>(node.operands.size()) - 1;
      inherit(lengths, first, x, 0, first);
      inherit(lengths, to.rank(), x, end);
      for (const Value index : rt::ValueSpan(node.operands).subspan(1))
        inherit(lengths, to.rank() - (from.rank() - end), index);
      return lengths;
    }
    case Op::matmul: {
      const Value right = node.operands[1];
      const int columns = graph_.shape(right).rank() - 1;
      inherit(lengths, to.rank() - 1, x, 0, from.rank() - 1);
      inherit(lengths, to.rank() - 2, right, 0, columns - 1);
      inherit(lengths, to.rank(), right, columns);
      return lengths;
    }
    default:
      if (const auto* reduction = std::get_if<rt::Reduction>(&node.attributes)) {
        for (int axis = 0, kept = 0; axis < from.rank(); ++axis) {
          if (!reduction->reduces(axis)) lengths[kept++] = own[axis];
        }
      }
      return lengths;
  }
}

Lengths ValueLengths::of_window(const Node& update, int rank) const {
  if (lengths_.empty()) return {};
  Lengths lengths(rank);
  inherit(lengths, rank, update.operands[1]);
  if (update.op == Op::update_slice) return lengths;
  const rt::ValueSpan indices = rt::ValueSpan(update.operands).subspan(2);
  const int trailing =
      graph_.shape(update.result()).rank() - update.get<rt::Indexing>().axis - static_cast<int>(indices.size());
  for (const Value index : indices) inherit(lengths, rank - trailing, index);
  return lengths;
}

bool ValueLengths::loses_length(const Node& reshape) const {
  const auto count = [&](Value value) { return std::ranges::count_if((*this)[value], &Length::exists); };
  return count(reshape.result()) < count(reshape.operands[0]);
}

}  // namespace gyre::compiler
