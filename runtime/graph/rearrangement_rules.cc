// The rules of the ops that only move elements.
#include <algorithm>

#include "runtime/graph/rule.h"

namespace gyre::rt {
namespace {

bool may_broadcast_to(const Shape& from, const Shape& to) {
  if (from.rank() > to.rank()) return false;
  for (int axis = -from.rank(); axis < 0; ++axis) {
    if (from[axis] != 1 && !may_equal(from[axis], to[axis])) return false;
  }
  return true;
}

void require_one_per_axis(const Rule& rule, size_t count, const char* what) {
  if (count != static_cast<size_t>(rule.shape(0).rank())) {
    rule.fail<ShapeError>("{} {} for shape {}; give one for each axis", count, what, rule.shape(0));
  }
}

Shape reshaped(const Rule& rule) {
  const PerAxis<Extent>& extents = rule.get<NewType>().extents;
  Shape shape = rule.new_shape();
  rule.require_size_limit({shape, rule.dtype(0)});
  const int64_t elements = rule.shape(0).elements();
  const auto mismatch = [&] {
    rule.fail<ShapeError>("shape {} has {} elements, which do not fill {}", rule.shape(0), elements, rule.new_shape());
  };
  const auto inferred = std::ranges::find_if(extents, &Extent::is_inferred);
  if (inferred == extents.end()) {
    if (!may_equal(elements, shape.elements())) mismatch();
    return shape;
  }
  if (std::ranges::count_if(extents, &Extent::is_inferred) > 1) {
    rule.fail<ShapeError>("shape {} leaves several sizes to infer; at most one may be -1", shape);
  }
  int64_t& size = shape[inferred - extents.begin()];
  size = 1;
  const int64_t rest = shape.elements();
  if (rest == 0) rule.fail<ShapeError>("a size of -1 is ambiguous beside a size of 0, in {}", rule.new_shape());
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
    shape.push_back(rule.shape(0)[rule.require_axis(axis)]);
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
  return {rule.shape(0), rule.shared_dtype(0, 2)};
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
  const int joined = rule.require_axis(rule.get<Axis>().axis);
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
  return data.slice(0, axis) + rule.broadcast_operands(first_index) + data.slice(axis + count);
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
  return {assembly.shape, rule.shared_dtype(0, rule.operands.size())};
}

}  // namespace

Type rearranged(const Rule& rule) {
  switch (rule.op) {
    case Op::resize: {
      Type type = *rule.operands[0];
      type.shape[rule.require_axis(rule.get<Resize>().axis)] = rule.get<Resize>().bound;
      return type;
    }
    case Op::broadcast: {
      const Shape shape = rule.new_shape();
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
      return {padded(rule), rule.shared_dtype(0, 2)};
    case Op::concatenate:
      return {concatenated(rule), rule.shared_dtype(0, rule.operands.size())};
    case Op::gather:
      return {indexed(rule, 1), rule.dtype(0)};
    case Op::scatter:
    case Op::scatter_add:
      return updated(rule, indexed(rule, 2));
    case Op::assemble:
      return assembled(rule);
    default:
      rule.fail<InternalError>("has no type rule");
  }
}

}  // namespace gyre::rt
