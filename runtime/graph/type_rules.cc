// The rules of the ops that are pure functions of their operands. An unknown size passes every test that some size
// would pass; the rule runs again once it is known.
#include "runtime/graph/type_rules.h"

#include <algorithm>
#include <bit>

#include "runtime/graph/rule.h"

namespace gyre::rt {
namespace {

bool may_equal(int64_t a, int64_t b) { return a == b || a == any_dim || b == any_dim; }

bool may_broadcast_to(const Shape& from, const Shape& to) {
  if (from.rank() > to.rank()) return false;
  for (int axis = -from.rank(); axis < 0; ++axis) {
    if (from[axis] != 1 && !may_equal(from[axis], to[axis])) return false;
  }
  return true;
}

void require_domain(const Rule& rule, DType dtype) {
  const auto require = [&](bool holds, const char* dtypes) {
    if (holds && is_arithmetic(dtype)) return;
    rule.fail<DTypeError>("takes {}, not {}; convert with astype", dtypes, dtype);
  };
  switch (info(rule.op).domain) {
    case Domain::any:
      return;
    case Domain::arithmetic:
      return require(true, "f32, f64, i32, i64 or boolean");
    case Domain::numbers:
      return require(dtype != boolean, "f32, f64, i32 or i64");
    case Domain::floats:
      return require(is_float(dtype), "f32 or f64");
    case Domain::integers:
      return require(is_integer(dtype), "i32 or i64");
    case Domain::bits:
      return require(!is_float(dtype), "i32, i64 or boolean");
  }
}

// The one dtype of operands [first, last).
DType shared_dtype(const Rule& rule, size_t first, size_t last) {
  const DType dtype = rule.dtype(first);
  for (size_t i = first + 1; i < last; ++i) {
    if (rule.dtype(i) != dtype) {
      rule.fail<DTypeError>("operands of {} and {} differ; convert one with astype", dtype, rule.dtype(i));
    }
  }
  require_domain(rule, dtype);
  return dtype;
}

void require_boolean(const Rule& rule, size_t operand) {
  if (rule.dtype(operand) != boolean) {
    rule.fail<DTypeError>("the condition is {}, not boolean; compare it, as in x != 0", rule.dtype(operand));
  }
}

int require_axis(const Rule& rule, int axis) {
  if (axis < 0 || axis >= rule.shape(0).rank()) {
    rule.fail<ShapeError>("axis {} does not exist in shape {}", axis, rule.shape(0));
  }
  return axis;
}

void require_one_per_axis(const Rule& rule, size_t count, const char* what) {
  if (count != static_cast<size_t>(rule.shape(0).rank())) {
    rule.fail<ShapeError>("{} {} for shape {}; give one for each axis", count, what, rule.shape(0));
  }
}

// What the operands from `first` on broadcast to.
Shape broadcast_operands(const Rule& rule, size_t first) {
  Shape shape = rule.shape(first);
  for (size_t i = first + 1; i < rule.operands.size(); ++i) {
    if (rule.shape(i).rank() == 0 || rule.shape(i) == shape) continue;
    const std::optional<Shape> both = broadcast_shapes(shape, rule.shape(i));
    if (!both) {
      rule.fail<ShapeError>("shapes {} and {} do not broadcast; counted from the last axis, sizes must be equal or 1",
                            shape, rule.shape(i));
    }
    shape = *both;
  }
  return shape;
}

DType elementwise_dtype(const Rule& rule) {
  switch (rule.op) {
    case Op::cast:
      return rule.get<NewType>().dtype;
    case Op::equal:
    case Op::not_equal:
    case Op::less:
    case Op::less_equal:
      shared_dtype(rule, 0, 2);
      return boolean;
    case Op::select:
      require_boolean(rule, 0);
      return shared_dtype(rule, 1, 3);
    case Op::require:
      require_boolean(rule, 1);
      return shared_dtype(rule, 0, 1);
    case Op::check_index:
    case Op::check_divisor:
      if (rule.operands.size() > 1) require_boolean(rule, 1);
      return shared_dtype(rule, 0, 1);
    default:
      return shared_dtype(rule, 0, rule.operands.size());
  }
}

bool is_inferred(const Extent& extent) { return extent.operand < 0 && extent.size == any_dim; }

Shape new_shape(const Rule& rule) {
  Shape shape;
  for (const Extent& extent : rule.get<NewType>().extents) {
    if (extent.operand >= std::ssize(rule.operands)) rule.fail<InternalError>("an extent names no operand");
    if (extent.size < any_dim) rule.fail<ShapeError>("a size of {} is negative", extent.size);
    if (is_inferred(extent) && rule.op != Op::reshape) {
      rule.fail<ShapeError>("a size is -1 or unknown; take the shape from a tensor, as zeros_like does");
    }
    shape.push_back(extent.operand < 0 ? extent.size : rule.shape(extent.operand)[extent.axis]);
  }
  return shape;
}

Shape reshaped(const Rule& rule) {
  const PerAxis<Extent>& extents = rule.get<NewType>().extents;
  Shape shape = new_shape(rule);
  rule.require_size_limit({shape, rule.dtype(0)});
  const int64_t elements = rule.shape(0).elements();
  const auto mismatch = [&] {
    rule.fail<ShapeError>("shape {} has {} elements, which do not fill {}", rule.shape(0), elements, new_shape(rule));
  };
  const auto inferred = std::ranges::find_if(extents, is_inferred);
  if (inferred == extents.end()) {
    if (!may_equal(elements, shape.elements())) mismatch();
    return shape;
  }
  if (std::ranges::count_if(extents, is_inferred) > 1) {
    rule.fail<ShapeError>("shape {} leaves several sizes to infer; at most one may be -1", shape);
  }
  int64_t& size = shape[inferred - extents.begin()];
  size = 1;
  const int64_t rest = shape.elements();
  if (rest == 0) rule.fail<ShapeError>("a size of -1 is ambiguous beside a size of 0, in {}", new_shape(rule));
  const bool known = elements != any_dim && rest != any_dim;
  if (known && elements % rest != 0) mismatch();
  size = known ? elements / rest : any_dim;
  return shape;
}

Shape transposed(const Rule& rule) {
  const PerAxis<int>& axes = rule.get<Permutation>().axes;
  require_one_per_axis(rule, axes.size(), "axes");
  Shape shape;
  for (const int axis : axes) {
    shape.push_back(rule.shape(0)[require_axis(rule, axis)]);
    if (std::ranges::count(axes, axis) > 1) rule.fail<ShapeError>("axis {} is named twice", axis);
  }
  return shape;
}

Shape window_shape(const Rule& rule) {
  const PerAxis<Range>& ranges = rule.get<Window>().ranges;
  require_one_per_axis(rule, ranges.size(), "ranges");
  Shape shape = rule.shape(0);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (ranges[axis].step == 0) rule.fail<ValueError>("the step along axis {} is zero", axis);
    if (shape[axis] != any_dim) shape[axis] = ranges[axis].resolve(shape[axis]).count;
  }
  return shape;
}

Type updated(const Rule& rule, const Shape& part) {
  if (!may_broadcast_to(rule.shape(1), part)) {
    rule.fail<ShapeError>("an update of shape {} does not broadcast to the selected {} of {}", rule.shape(1), part,
                          rule.shape(0));
  }
  return {rule.shape(0), shared_dtype(rule, 0, 2)};
}

Shape padded(const Rule& rule) {
  const auto& padding = rule.get<Padding>();
  require_one_per_axis(rule, padding.before.size(), "widths");
  require_one_per_axis(rule, padding.after.size(), "widths");
  if (rule.shape(1).rank() != 0) rule.fail<ShapeError>("the fill has shape {}; give a scalar", rule.shape(1));
  Shape shape = rule.shape(0);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    for (const int64_t width : {padding.before[axis], padding.after[axis]}) {
      if (width < 0) rule.fail<ValueError>("a width of {} is negative; slice to remove elements", width);
      if (width > max_array_bytes) rule.fail<LimitError>("a width of {} is past the size limit", width);
      if (shape[axis] != any_dim) shape[axis] += width;
    }
  }
  return shape;
}

Shape concatenated(const Rule& rule) {
  const int joined = require_axis(rule, rule.get<Axis>().axis);
  Shape shape = rule.shape(0);
  for (const Type* part : rule.operands.subspan(1)) {
    bool fits = part->shape.rank() == shape.rank();
    for (int axis = 0; fits && axis < shape.rank(); ++axis) {
      const int64_t size = part->shape[axis];
      if (axis == joined) {
        shape[axis] = size == any_dim || shape[axis] == any_dim ? any_dim : shape[axis] + size;
      } else {
        fits = may_equal(size, shape[axis]);
        shape[axis] = std::max(shape[axis], size);
      }
    }
    if (!fits) {
      rule.fail<ShapeError>("shapes {} and {} must agree except along axis {}", rule.shape(0), part->shape, joined);
    }
    rule.require_size_limit({shape, part->dtype});
  }
  return shape;
}

Shape indexed(const Rule& rule, size_t first_index) {
  const Shape& data = rule.shape(0);
  const int axis = rule.get<Indexing>().axis, count = static_cast<int>(rule.operands.size() - first_index);
  if (axis < 0 || axis + count > data.rank()) {
    rule.fail<ShapeError>("{} indices from axis {} on are too many for shape {}", count, axis, data);
  }
  for (const Type* index : rule.operands.subspan(first_index)) {
    if (index->dtype != i32 && index->dtype != i64) {
      rule.fail<DTypeError>("indices must be i32 or i64, not {}; convert with astype", index->dtype);
    }
  }
  return data.slice(0, axis) + broadcast_operands(rule, first_index) + data.slice(axis + count);
}

Type reduced(const Rule& rule) {
  const auto& reduction = rule.get<Reduction>();
  const DType dtype = shared_dtype(rule, 0, 1);
  const bool finds_index = rule.op == Op::argmin || rule.op == Op::argmax;
  const bool has_identity = rule.op == Op::reduce_sum || rule.op == Op::reduce_prod || dtype == boolean;
  if (reduction.axes != 0) require_axis(rule, static_cast<int>(std::bit_width(reduction.axes)) - 1);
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
  const DType dtype = shared_dtype(rule, 0, 1);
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

Type assembled(const Rule& rule) {
  const auto& assembly = rule.get<Assembly>();
  bool fits = !rule.operands.empty() && assembly.places.size() == rule.operands.size();
  int64_t covered = 0;
  for (size_t i = 0; fits && i < rule.operands.size(); ++i) {
    fits = std::ranges::equal(assembly.places[i], rule.shape(i), {}, &Run::count);
    covered += rule.shape(i).elements();
  }
  if (!fits || covered != assembly.shape.elements()) rule.fail<InternalError>("the parts do not cover the result");
  return {assembly.shape, shared_dtype(rule, 0, rule.operands.size())};
}

Type apply_rule(const Rule& rule) {
  if (info(rule.op).kind == OpKind::elementwise) return {broadcast_operands(rule, 0), elementwise_dtype(rule)};
  switch (rule.op) {
    case Op::constant:
      return rule.get<Literal>().array.type();
    case Op::iota:
      require_domain(rule, rule.get<NewType>().dtype);
      if (rule.get<NewType>().extents.size() != 1) rule.fail<InternalError>("takes exactly one size");
      [[fallthrough]];
    case Op::uninitialized:
      return {new_shape(rule), rule.get<NewType>().dtype};
    case Op::dim:
      require_axis(rule, rule.get<Axis>().axis);
      return {{}, i64};
    case Op::range:
      require_domain(rule, rule.get<Progression>().dtype);
      if (rule.get<Progression>().step == 0) rule.fail<ValueError>("the step is zero");
      return {{any_dim}, rule.get<Progression>().dtype};
    case Op::nonzero:
      require_boolean(rule, 0);
      if (rule.shape(0).rank() != 1) rule.fail<InternalError>("takes a vector");
      return {{any_dim}, i64};
    case Op::resize: {
      Type type = *rule.operands[0];
      type.shape[require_axis(rule, rule.get<Resize>().axis)] = rule.get<Resize>().bound;
      return type;
    }
    case Op::broadcast: {
      const Shape shape = new_shape(rule);
      if (!may_broadcast_to(rule.shape(0), shape)) {
        rule.fail<ShapeError>("shape {} does not broadcast to {}; only sizes of 1 stretch", rule.shape(0), shape);
      }
      return {shape, rule.dtype(0)};
    }
    case Op::reshape:
      return {reshaped(rule), rule.dtype(0)};
    case Op::transpose:
      return {transposed(rule), rule.dtype(0)};
    case Op::slice:
      return {window_shape(rule), rule.dtype(0)};
    case Op::update_slice:
      return updated(rule, window_shape(rule));
    case Op::pad:
      return {padded(rule), shared_dtype(rule, 0, 2)};
    case Op::concatenate:
      return {concatenated(rule), shared_dtype(rule, 0, rule.operands.size())};
    case Op::gather:
      return {indexed(rule, 1), rule.dtype(0)};
    case Op::scatter:
    case Op::scatter_add:
      return updated(rule, indexed(rule, 2));
    case Op::cumsum:
      require_axis(rule, rule.get<Axis>().axis);
      return {rule.shape(0), shared_dtype(rule, 0, 1)};
    case Op::matmul:
      return {multiplied(rule), shared_dtype(rule, 0, 2)};
    case Op::sort:
      return sorted(rule);
    case Op::routine:
      return routine_result(rule);
    case Op::assemble:
      return assembled(rule);
    default:
      if (info(rule.op).kind != OpKind::reduction) rule.fail<InternalError>("is not a function of its operands alone");
      return reduced(rule);
  }
}

}  // namespace

std::string Rule::message(const std::string& problem) const { return error_message(info(op).name, problem, where); }

void Rule::require_operand_count() const {
  const OpInfo& row = info(op);
  if (operands.size() < row.operands || (operands.size() > row.operands && !row.variadic)) {
    fail<InternalError>("cannot take {} operands", operands.size());
  }
}

void Rule::require_size_limit(const Type& result) const {
  if (!within_size_limit(result)) fail<LimitError>("{} is past the limit of {} bytes", result, max_array_bytes);
}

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
