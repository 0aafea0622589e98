// The rules of the ops that make or compute elements.
#include "runtime/graph/type_rules.h"

#include <algorithm>
#include <bit>

#include "runtime/graph/rule.h"

namespace gyre::rt {
namespace {

void require_boolean(const Rule& rule, size_t operand) {
  if (rule.dtype(operand) != boolean) {
    rule.fail<DTypeError>("the condition is {}, not boolean; compare it, as in x != 0", rule.dtype(operand));
  }
}

DType elementwise_dtype(const Rule& rule) {
  switch (rule.op) {
    case Op::cast:
      return rule.get<NewType>().dtype;
    case Op::equal:
    case Op::not_equal:
    case Op::less:
    case Op::less_equal:
      rule.shared_dtype(0, 2);
      return boolean;
    case Op::select:
      require_boolean(rule, 0);
      return rule.shared_dtype(1, 3);
    case Op::require:
      require_boolean(rule, 1);
      return rule.shared_dtype(0, 1);
    case Op::check_index:
    case Op::check_divisor:
      if (rule.operands.size() > 1) require_boolean(rule, 1);
      return rule.shared_dtype(0, 1);
    default:
      return rule.shared_dtype(0, rule.operands.size());
  }
}

Type reduced(const Rule& rule) {
  const auto& reduction = rule.get<Reduction>();
  const DType dtype = rule.shared_dtype(0, 1);
  const bool finds_index = rule.op == Op::argmin || rule.op == Op::argmax;
  const bool has_identity = rule.op == Op::reduce_sum || rule.op == Op::reduce_prod || dtype == boolean;
  if (reduction.axes != 0) rule.require_axis(static_cast<int>(std::bit_width(reduction.axes)) - 1);
  if (finds_index && !std::has_single_bit(reduction.axes)) rule.fail<InternalError>("takes exactly one axis");
  Shape shape;
  for (int axis = 0; axis < rule.shape(0).rank(); ++axis) {
    if (!reduction.reduces(axis)) {
      shape.push_back(rule.shape(0)[axis]);
    } else if (rule.shape(0)[axis] == 0 && !has_identity) {
      rule.fail<ShapeError>("axis {} of shape {} is empty, so it has no extreme", axis, rule.shape(0));
    }
  }
  return {shape, finds_index ? reduction.index_dtype : dtype};
}

Shape multiplied(const Rule& rule) {
  const Shape &a = rule.shape(0), &b = rule.shape(1);
  if (a.rank() < 2 || b.rank() < 2) rule.fail<ShapeError>("shapes {} and {} must have two axes or more", a, b);
  if (!may_equal(a[-1], b[-2])) {
    rule.fail<ShapeError>("shapes {} and {} do not fit: {} columns against {} rows", a, b, a[-1], b[-2]);
  }
  const std::optional<Shape> batch = broadcast_shapes(a.slice(0, a.rank() - 2), b.slice(0, b.rank() - 2));
  if (!batch) rule.fail<ShapeError>("the leading axes of {} and {} do not broadcast", a, b);
  return *batch + Shape{a[-2], b[-1]};
}

Type sorted(const Rule& rule) {
  const auto& sorting = rule.get<Sorting>();
  const DType dtype = rule.shared_dtype(0, 1);
  Shape shape = rule.shape(0);
  const Shape& first = rule.shape(1);
  if (rule.dtype(1) != i64 || first.rank() >= shape.rank() || first != shape.slice(0, first.rank())) {
    rule.fail<InternalError>("ranks {} do not fit the lines of {}", *rule.operands[1], shape);
  }
  if (sorting.count != any_dim) shape[-1] = sorting.count;
  return {shape, sorting.gives_positions ? i64 : dtype};
}

Type routine_result(const Rule& rule) {
  Shape shape = rule.shape(0);
  if (rule.dtype(0) != f64 || shape.rank() == 0 || !shape.is_known()) {
    rule.fail<InternalError>("{} has no lines of f64", *rule.operands[0]);
  }
  shape[-1] = rule.get<Routine>().length;
  return {shape, f64};
}

Type apply_rule(const Rule& rule) {
  if (info(rule.op).kind == OpKind::elementwise) return {rule.broadcast_operands(0), elementwise_dtype(rule)};
  if (info(rule.op).kind == OpKind::rearrangement) return rearranged(rule);
  switch (rule.op) {
    case Op::constant:
      return rule.get<Literal>().array.type();
    case Op::iota:
      rule.require_domain(rule.get<NewType>().dtype);
      if (rule.get<NewType>().extents.size() != 1) rule.fail<InternalError>("takes exactly one size");
      [[fallthrough]];
    case Op::uninitialized:
      return {rule.new_shape(), rule.get<NewType>().dtype};
    case Op::dim:
      rule.require_axis(rule.get<Axis>().axis);
      return {{}, i64};
    case Op::range:
      rule.require_domain(rule.get<Progression>().dtype);
      if (rule.get<Progression>().step == 0) rule.fail<ValueError>("the step is zero");
      return {{any_dim}, rule.get<Progression>().dtype};
    case Op::nonzero:
      require_boolean(rule, 0);
      if (rule.shape(0).rank() != 1) rule.fail<InternalError>("takes a vector");
      return {{any_dim}, i64};
    case Op::cumsum:
      rule.require_axis(rule.get<Axis>().axis);
      return {rule.shape(0), rule.shared_dtype(0, 1)};
    case Op::matmul:
      return {multiplied(rule), rule.shared_dtype(0, 2)};
    case Op::sort:
      return sorted(rule);
    case Op::routine:
      return routine_result(rule);
    default:
      if (info(rule.op).kind != OpKind::reduction) rule.fail<InternalError>("is not a function of its operands alone");
      return reduced(rule);
  }
}

}  // namespace

Type result_type(Op op, TypeSpan operands, const Attributes& attributes, Location where) {
  const Rule rule{op, operands, attributes, where};
  rule.require_operand_count();
  Type result = apply_rule(rule);
  rule.require_size_limit(result);
  return result;
}

void require_range_size(int64_t size, DType dtype, Location where) {
  const Attributes none;
  const Rule rule{Op::range, {}, none, where};
  if (size < 0) rule.fail<ShapeError>("a size of {} is negative", size);
  if (dtype == i32 && size > int64_t{1} << 31) rule.fail<ShapeError>("{} positions do not fit i32; use i64", size);
}

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  Shape shape = a.rank() >= b.rank() ? a : b;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    if (a[axis] == 1 || b[axis] == 1) {
      shape[axis] = a[axis] == 1 ? b[axis] : a[axis];
    } else if (may_equal(a[axis], b[axis])) {
      shape[axis] = std::max(a[axis], b[axis]);
    } else {
      return std::nullopt;
    }
  }
  return shape;
}

bool compatible(const Shape& a, const Shape& b) { return std::ranges::equal(a, b, may_equal); }

}  // namespace gyre::rt
