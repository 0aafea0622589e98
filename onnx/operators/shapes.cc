// Operators that make tensors, report shapes or rearrange elements.
#include <algorithm>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

// `value` in the shape that an input lists.
Tensor filled(const Tensor& value, const Call& call, size_t input) {
  const Sizes sizes = call.sizes(input);
  if (!std::ranges::all_of(terms_of(call.value(input)), &Term::is_never_negative))
    require(precompute(call[input], [&] { return call[input] >= 0; }), "a size is negative");
  return bridge::broadcast_to(value, sizes);
}

Outputs run_constant(const Call& call) {
  if (call.node.attributes.size() != 1) refuse("it must have exactly one attribute");
  const auto as_vector = [](const auto& values) { return tensor({std::ssize(values)}, values); };
  if (call.has("value_float")) return Tensor(call.get<float>("value_float"));
  if (call.has("value_int")) return Tensor(call.get<int64_t>("value_int"));
  if (call.has("value_floats")) return as_vector(call.get<std::vector<float>>("value_floats"));
  if (call.has("value_ints")) return as_vector(call.get<Integers>("value_ints"));
  return bridge::constant(call.get<Tensor>("value"));
}

Outputs run_constant_of_shape(const Call& call) {
  const Tensor value = call.has("value") ? reshape(bridge::constant(call.get<Tensor>("value")), {}) : Tensor(0.0F);
  return filled(value, call, 0);
}

// ceil((limit - start) / delta), without the difference, which may overflow.
Tensor steps_between(const Tensor& start, const Tensor& limit, const Tensor& delta) {
  const Tensor has_part = where(delta > 0, limit % delta > start % delta, limit % delta < start % delta);
  const Tensor steps = floor_divide(limit, delta) - floor_divide(start, delta) + astype(has_part, i64);
  return where(where(delta > 0, start < limit, limit < start), where(steps > 0, steps, INT64_MAX), 0);
}

// The work is never done in a narrower type than 'stash_type' asks for.
Outputs run_range(const Call& call) {
  require_one_dtype(call.tensors(0, 3));
  for (size_t i = 0; i < 3; ++i) call.settle(i);
  const Tensor start = call.scalar(0), limit = call.scalar(1), delta = call.scalar(2);
  if (!start.is_traced() && !limit.is_traced() && !delta.is_traced()) return arange(start, limit, delta, start.dtype());
  if (start.dtype() == i64 && !delta.is_traced()) {
    const Term first = terms_of(call.value(0))[0];
    if (const auto distance = distance_between(first, terms_of(call.value(1))[0]))
      return start + arange(0, *distance, delta, i64);
    if (first.is_known() && first.offset == 0 && delta == 1) return positions(size_from(call.value(1), 0));
  }
  // As in `arange`, the work is done at full width.
  const DType wide = is_float(start.dtype()) ? f64 : i64;
  const Tensor from = astype(start, wide), to = astype(limit, wide), by = astype(delta, wide);
  require(by != 0, "the step of a Range is zero");
  const Tensor count = wide == f64 ? maximum(ceil((to - from) / by), 0) : steps_between(from, to, by);
  require(count <= max_counted_elements, "a Range has no length, or one past the size limit");
  return astype(from + astype(positions(size_from(astype(count, i64))), wide) * by, start.dtype());
}

Outputs run_shape(const Call& call) {
  const Tensor& x = call[0];
  const auto bound = [&](std::string_view name, int64_t otherwise) {
    const auto axis = call.get<int64_t>(name, otherwise);
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()));
  };
  const int first = bound("start", 0), last = bound("end", x.rank());
  if (const Shape part = x.partial_shape().slice(first, last); part.is_known()) {
    return tensor({part.rank()}, Integers(part.begin(), part.end()));
  }
  Tensors sizes;
  std::vector<Term> terms;
  for (int axis = first; axis < last; ++axis) {
    sizes.push_back(dim(x, axis));
    terms.push_back(sizes.back().is_traced() ? Term::of({size_along(x, axis)}) : Term{x.partial_shape()[axis]});
  }
  return Values{{stack(sizes), from_data, std::move(terms)}};
}

Outputs run_size(const Call& call) {
  const Tensor& x = call[0];
  return x.partial_shape().elements() != any_dim ? Tensor(x.size()) : dim(flatten(x), 0);
}

// A size of 0 stands for the input's own, unless 'allowzero' is set.
Outputs run_reshape(const Call& call) {
  const Tensor& x = call[0];
  Sizes sizes = call.sizes(1);
  const std::vector<Term> terms = terms_of(call.value(1));
  const bool copies_zeros = !call.flag("allowzero");
  const int shared_axes = copies_zeros ? std::min<int>(x.rank(), std::ssize(sizes)) : 0;
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    const Term& term = terms[axis];
    if (term.is_known()) {
      if (term.offset == 0 && copies_zeros) sizes[axis] = size_along(x, axis);
    } else if (term.is_size()) {
      // Choosing between the two as the program runs would hide from the compiler which lengths are equal.
      if (axis >= shared_axes) continue;
      check((dim(sizes[axis].owner, sizes[axis].axis) != 0) | (dim(x, axis) == 0),
            "a size of a Reshape is that of an empty axis, and so stands for the input's own; run the model eagerly");
    } else if (!term.is_never_negative() || term.offset == 0) {
      // Only the running program can tell whether this is one of the special sizes.
      Tensor wanted = flatten(call[1]);
      for (int each = 0; each < shared_axes; ++each)
        wanted = wanted.at(each).set(where(wanted[each] == 0, dim(x, each), wanted[each]));
      const Tensor inferred = floor_divide(dim(flatten(x), 0), maximum(-prod(wanted), 1));
      sizes[axis] = size_from(where(wanted[axis] == -1, inferred, wanted[axis]));
    }
  }
  return bridge::reshape_to(x, sizes);
}

Outputs run_flatten(const Call& call) {
  const Tensor& x = call[0];
  const int axis = call.get<int64_t>("axis", 1) == x.rank() ? x.rank() : call.axis(1, x.rank());
  return bridge::reshape_to(x, {size_across(x, 0, axis), size_across(x, axis, x.rank())});
}

Outputs run_squeeze(const Call& call) {
  const Integers axes = call.list("axes", 1).value_or(Integers());
  return squeeze(call[0], axes.empty() ? Axes() : Axes(axes));
}

Outputs run_unsqueeze(const Call& call) {
  const std::optional<Integers> axes = call.list("axes", 1);
  if (!axes) refuse("it names no axes");
  return expand_dims(call[0], *axes);
}

Outputs run_transpose(const Call& call) {
  return transpose(call[0], call.has("perm") ? Axes(call.get<Integers>("perm")) : Axes());
}

// The input and the shape broadcast against each other.
Outputs run_expand(const Call& call) {
  const Tensor& x = call[0];
  const Tensor frame = filled(true, call, 1);
  const Tensor expanded = where(frame, x, x);
  return expanded.is_traced() && expanded.partial_shape().is_known() ? broadcast_to(x, expanded.partial_shape())
                                                                     : expanded;
}

Outputs run_tile(const Call& call) {
  const Integers counts = call.known(1);
  if (std::ssize(counts) != call[0].rank())
    refuse<ShapeError>("{} counts do not fit {}", counts.size(), call[0].spec());
  return tile(call[0], counts);
}

Outputs run_concat(const Call& call) {
  const Tensors parts = call.tensors(0, call.size());
  require_one_dtype(parts);
  return concatenate(parts, checked_axis(call.get<int64_t>("axis"), parts[0].rank()));
}

// One i64 scalar for each output.
Tensors split_lengths(const Call& call, const Tensor& size) {
  const int64_t count = std::ssize(call.node.outputs);
  if (call.get<int64_t>("num_outputs", count) != count) refuse("'num_outputs' is not its number of outputs, {}", count);
  Tensors lengths;
  if (call.has(1) && !call.settle(1)) {
    if (call[1].spec() != Spec{{count}, i64}) refuse<ShapeError>("{} is not {} lengths", call[1].spec(), count);
    for (int64_t i = 0; i < count; ++i) lengths.push_back(call[1][i]);
  } else if (const std::optional<Integers> listed = call.list("split", 1)) {
    if (std::ssize(*listed) != count) refuse<ShapeError>("{} parts do not make {} outputs", listed->size(), count);
    lengths.assign(listed->begin(), listed->end());
  } else {
    const Tensor each = floor_divide(size + (count - 1), count);
    lengths.assign(count, each);
    if (call.has("num_outputs")) lengths.back() = size - each * (count - 1);
  }
  return lengths;
}

Outputs run_split(const Call& call) {
  const Tensor& x = call[0];
  const int axis = call.axis(0, x.rank());
  const Tensor size = dim(x, axis);
  const std::string problem = fmt::format("the parts of a Split do not make up axis {} of {}", axis, x.spec());
  const Tensors lengths = split_lengths(call, size);
  Tensors firsts = {int64_t{0}};
  Tensor fits = true;
  for (const Tensor& length : lengths) {
    fits = fits & (length >= 0) & (length <= size);
    firsts.push_back(firsts.back() + length);
  }
  require(fits & (firsts.back() == size), problem);
  Tensors parts;
  for (size_t i = 0; i < lengths.size(); ++i) parts.push_back(slice_along(x, axis, {firsts[i], firsts[i + 1]}));
  return parts;
}

// The channels hold blocks either as [row, column, channel] ("DCR") or as [channel, row, column].
Outputs run_depth_to_space(const Call& call) {
  const auto block = call.get<int64_t>("blocksize");
  if (call[0].rank() != 4) refuse<ShapeError>("{} does not have four axes", call[0].spec());
  const Tensor parts =
      call.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? transpose(split_axis(split_axis(call[0], 1, block, any_dim), 2, block, any_dim), {0, 3, 4, 1, 5, 2})
          : transpose(split_axis(split_axis(call[0], 1, any_dim, block), 1, any_dim, block), {0, 1, 4, 2, 5, 3});
  return merge_axes(merge_axes(parts, 4), 2);
}

Outputs run_space_to_depth(const Call& call) {
  const auto block = call.get<int64_t>("blocksize");
  if (call[0].rank() != 4) refuse<ShapeError>("{} does not have four axes", call[0].spec());
  const Tensor parts = split_axis(split_axis(call[0], 3, any_dim, block), 2, any_dim, block);
  const bool is_depth_last = call.choice("mode", {"DCR", "CRD"}) == "DCR";
  return merge_axes(merge_axes(transpose(parts, is_depth_last ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4}), 1),
                    1);
}

// How far each element of the last two axes lies above their main diagonal.
Tensor diagonals_of(const Tensor& x) {
  if (x.rank() < 2) refuse<ShapeError>("{} has fewer than two axes", x.spec());
  return arange_like(x, -1) - expand_dims(arange_like(x, -2), 1);
}

Outputs run_eye_like(const Call& call) {
  if (call[0].rank() != 2) refuse<ShapeError>("{} is not a matrix", call[0].spec());
  return astype(diagonals_of(call[0]) == Tensor(call.get<int64_t>("k", 0)), call.dtype("dtype", call[0].dtype()));
}

Outputs run_trilu(const Call& call) {
  const Tensor& x = call[0];
  const Tensor above = diagonals_of(x), diagonal = call.has(1) ? call.scalar(1) : Tensor(0);
  return where(call.flag("upper", true) ? above >= diagonal : above <= diagonal, x, false);
}

constexpr Operator shape_table[] = {
    {"Concat", 4, {1, any_number}, "axis", Role::moves, run_concat},
    {"Constant", 1, {0}, "value value_float value_floats value_int value_ints", Role::any_type, run_constant},
    {"ConstantOfShape", 9, {1}, "value", Role::any_type, run_constant_of_shape},
    {"DepthToSpace", 1, {1}, "blocksize mode", Role::any_type, run_depth_to_space},
    {"Expand", 8, {2}, "", Role::moves, run_expand},
    {"EyeLike", 9, {1}, "dtype k", Role::any_type, run_eye_like},
    {"Flatten", 1, {1}, "axis", Role::moves, run_flatten},
    {"Identity", 1, {1}, "", Role::moves, [](const Call& call) -> Outputs { return call[0]; }},
    {"Pad", 2, {1, 4}, "mode pads value", Role::any_type, run_pad},
    {"Range", 11, {3}, "stash_type", Role::computes, run_range},
    {"Reshape", 5, {2}, "allowzero", Role::moves, run_reshape},
    {"Shape", 1, {1}, "start end", Role::any_type, run_shape},
    {"Size", 1, {1}, "", Role::any_type, run_size},
    {"SpaceToDepth", 1, {1}, "blocksize mode", Role::any_type, run_space_to_depth},
    {"Split", 2, {1, 2}, "axis split num_outputs", Role::any_type, run_split},
    {"Squeeze", 1, {1, 2}, "axes", Role::moves, run_squeeze},
    {"Tile", 6, {2}, "", Role::moves, run_tile},
    {"Transpose", 1, {1}, "perm", Role::moves, run_transpose},
    {"Trilu", 14, {1, 2}, "upper", Role::any_type, run_trilu},
    {"Unsqueeze", 1, {1, 2}, "axes", Role::moves, run_unsqueeze},
};

}  // namespace

std::span<const Operator> shape_operators() { return shape_table; }

}  // namespace gyre::onnx
