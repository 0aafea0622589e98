// The batching rule of each op without regions.
#include <algorithm>
#include <utility>

#include "jit/passes/batcher.h"
#include "runtime/log.h"

namespace gyre::compiler {
namespace {

// [lanes, 1, ..., 1, rest...], with `rank` axes after the first.
Shape with_unit_axes(const Shape& batched, int rank) {
  Shape shape{batched[0]};
  while (shape.rank() + batched.rank() - 2 < rank) shape.push_back(1);
  return shape + batched.slice(1);
}

}  // namespace

rt::Type Batcher::batched_type(Value old) const { return {Shape{lanes_} + source.shape(old), source.dtype(old)}; }

Value Batcher::with_lanes(Value old) {
  return varying_[old] ? mapped(old) : broadcast(mapped(old), batched_type(old).shape);
}

Value Batcher::aligned(Value old, int rank) { return varying_[old] ? aligned_mask(mapped(old), rank) : mapped(old); }

Value Batcher::aligned_mask(Value mask, int rank) { return reshape(mask, with_unit_axes(shape_of(mask), rank)); }

Values Batcher::batch(const Node& node) {
  if (node.op == Op::switch_case) return batch_branch(node);
  if (node.op == Op::while_loop) {
    const LoopParts loop(node);
    return varying_.diverges(loop) ? batch_divergent_loop(loop) : batch_uniform_loop(loop);
  }
  if (node.op == Op::keep || !varying_.any(node.operands)) return copy(node);
  if (is_elementwise(node.op)) return {batch_elementwise(node)};
  if (node.op == Op::matmul) return {batch_matmul(node)};
  if (node.op == Op::routine) return copy(node);
  if (node.op == Op::sort) {
    const Value first = node.operands[1];
    const bool is_shared = !varying_[first] && source.shape(first).rank() == 0;
    return {
        add(node.op, {with_lanes(node.operands[0]), is_shared ? mapped(first) : with_lanes(first)}, node.attributes)};
  }
  if (std::holds_alternative<rt::Indexing>(node.attributes)) return {batch_indexing(node)};
  if (const auto* reduction = std::get_if<rt::Reduction>(&node.attributes)) {
    return {add(node.op, mapped(node.operands), rt::Reduction{reduction->axes << 1U, reduction->index_dtype})};
  }
  return {batch_rearrangement(node)};
}

Value Batcher::batch_elementwise(const Node& node) {
  const int rank = source.shape(node.result()).rank();
  Values operands;
  for (const Value operand : node.operands) operands.push_back(aligned(operand, rank));
  if (is_check(node.op) && active_ != Value::none) {
    const Value active = aligned_mask(active_, rank);
    if (operands.size() == 1) {
      operands.push_back(active);
    } else {
      operands[1] = add(Op::bit_and, {operands[1], active});
    }
  }
  return add(node.op, operands, node.attributes);
}

Value Batcher::batch_rearrangement(const Node& node) {
  const Shape shape = batched_type(node.result()).shape;
  const int rank = shape.rank() - 1;
  const Value first = node.operands[0];
  switch (node.op) {
    case Op::broadcast:
      return broadcast(aligned(first, rank), shape);
    case Op::reshape:
      return reshape(mapped(first), shape);
    case Op::transpose: {
      rt::Permutation permutation{{0}};
      for (const int axis : node.get<rt::Permutation>().axes) permutation.axes.push_back(axis + 1);
      return add(node.op, {mapped(first)}, std::move(permutation));
    }
    case Op::slice:
    case Op::update_slice: {
      rt::Window window = node.get<rt::Window>();
      window.ranges.insert(window.ranges.begin(), rt::Range{});
      Values operands = {with_lanes(first)};
      if (node.op == Op::update_slice) operands.push_back(aligned(node.operands[1], rank));
      return add(node.op, operands, std::move(window));
    }
    case Op::resize: {
      rt::Resize resize = node.get<rt::Resize>();
      ++resize.axis;
      return add(node.op, mapped(node.operands), resize);
    }
    case Op::assemble: {
      rt::Assembly assembly{shape, node.get<rt::Assembly>().places};
      for (auto& place : assembly.places) place.insert(place.begin(), rt::Run{0, lanes_, 1});
      Values parts;
      for (const Value part : node.operands) parts.push_back(with_lanes(part));
      return add(node.op, parts, std::move(assembly));
    }
    default:
      rt::internal_error("an op has no batching rule");
  }
}

Value Batcher::batch_indexing(const Node& node) {
  const rt::Indexing indexing = node.get<rt::Indexing>();
  const bool gathers = node.op == Op::gather;
  const Value data = node.operands[0];
  const rt::ValueSpan indices = rt::ValueSpan(node.operands).subspan(gathers ? 1 : 2);
  int index_rank = 0;
  for (const Value index : indices) index_rank = std::max(index_rank, source.shape(index).rank());
  const int window_rank = source.shape(data).rank() - static_cast<int>(indices.size()) + index_rank;

  Values operands = {gathers ? mapped(data) : with_lanes(data)};
  if (!gathers) operands.push_back(aligned(node.operands[1], window_rank));
  if (!varying_.any(indices)) {
    for (const Value index : indices) operands.push_back(mapped(index));
    return add(node.op, operands, rt::Indexing{indexing.axis + 1, indexing.bounds});
  }

  // The lane becomes the first axis of the indices, and each lane indexes its own data.
  if (!gathers) {
    const Value updates = aligned_mask(with_lanes(node.operands[1]), window_rank);
    operands[1] = move_axis(updates, 0, indexing.axis);
  }
  if (!gathers || varying_[data]) {
    operands[0] = move_axis(operands[0], 0, indexing.axis);
    operands.push_back(aligned_mask(add(Op::iota, {}, rt::NewType::of(i64, {lanes_})), index_rank));
  }
  for (const Value index : indices) operands.push_back(aligned(index, index_rank));
  return move_axis(add(node.op, operands, indexing), indexing.axis, 0);
}

Value Batcher::batch_matmul(const Node& node) {
  const Shape shape = batched_type(node.result()).shape;
  const Value left = node.operands[0];
  const Value right = node.operands[1];
  // One matrix times a vector in each lane is a single product, with the lanes as its rows.
  if (shape.rank() == 3 && !varying_[left] && shape[2] == 1) {
    const Value rows = reshape(mapped(right), {lanes_, source.shape(right)[0]});
    return reshape(add(Op::matmul, {rows, move_axis(mapped(left), 0, 1)}), shape);
  }
  return add(Op::matmul, {aligned(left, shape.rank() - 1), aligned(right, shape.rank() - 1)});
}

}  // namespace gyre::compiler
