// Operators that make tensors, report shapes or rearrange elements.
#include <algorithm>
#include <numeric>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

constexpr int64_t max_range_elements = int64_t{1} << 40;

// The sizes that an input lists. Each may or may not be known.
Sizes listed_sizes(const Call& call, size_t input) {
  const Tensor& list = call[input];
  if (list.dtype() != i64 || list.rank() > 1)
    refuse("input {} is {}, and a shape is a vector of i64", input, list.spec());
  if (list.partial_shape().elements() == any_dim)
    refuse<Unsupported>("the rank of its result depends on data; run the model eagerly");
  if (list.size() > max_rank) refuse<Unsupported>("its result has {} axes, and Gyre allows {}", list.size(), max_rank);
  call.settle(input);
  Sizes sizes;
  for (int64_t i = 0; i < list.size(); ++i) sizes.push_back(size_from(call.value(input), i));
  return sizes;
}

// `value` in the shape that an input lists.
Tensor filled(const Tensor& value, const Call& call, size_t input) {
  const Sizes sizes = listed_sizes(call, input);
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
  return where(where(delta > 0, start<limit, start> limit), where(steps > 0, steps, INT64_MAX), 0);
}

Outputs run_range(const Call& call) {
  require_one_dtype(call.tensors(0, 3));
  for (size_t i = 0; i < 3; ++i) call.settle(i);
  const Tensor start = call.scalar(0), limit = call.scalar(1), delta = call.scalar(2);
  if (!start.is_traced() && !limit.is_traced() && !delta.is_traced()) return arange(start, limit, delta, start.dtype());
  const bool counts = start.dtype() == i64 && !start.is_traced() && !delta.is_traced() && (start == 0) & (delta == 1);
  if (counts) return positions(size_from(call.value(1), 0));
  // As in `arange`, the work is done at full width.
  const DType wide = is_float(start.dtype()) ? f64 : i64;
  const Tensor from = astype(start, wide), to = astype(limit, wide), by = astype(delta, wide);
  require(by != 0, "the step of a Range is zero");
  const Tensor count = wide == f64 ? maximum(ceil((to - from) / by), 0) : steps_between(from, to, by);
  require(count <= max_range_elements, "a Range has no length, or one past the size limit");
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

Outputs run_reshape(const Call& call) {
  const Tensor& x = call[0];
  Sizes sizes = listed_sizes(call, 1);
  const std::vector<Term> terms = terms_of(call.value(1));
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (terms[axis].is_known()) {
      if (terms[axis].offset == 0 && !call.flag("allowzero")) sizes[axis] = size_along(x, axis);
    } else if (!terms[axis].is_size()) {
      // Only the running program can tell whether this is one of the special sizes.
      Tensor wanted = flatten(call[1]);
      for (int each = 0; each < std::min<int>(x.rank(), std::ssize(sizes)) && !call.flag("allowzero"); ++each) {
        wanted = wanted.at(each).set(where(wanted[each] == 0, dim(x, each), wanted[each]));
      }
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
  for (size_t i = 0; i < lengths.size(); ++i) parts.push_back(part_of(x, axis, firsts[i], lengths[i]));
  return parts;
}

// The elements that lie, in the given mode, at positions outside an axis.
Tensor margin(const Tensor& x, int axis, const std::string& mode, int64_t width, bool is_before) {
  const Tensor size = dim(x, axis);
  const Tensor indices = precompute(size, [&] {
    const Tensor outside = arange(width, i64) + (is_before ? Tensor(-width) : size);
    if (mode == "edge") return clip(outside, 0, size - 1);
    if (mode == "wrap") return outside % maximum(size, 1);
    const Tensor period = maximum(2 * size - 2, 1), phase = outside % period;
    return minimum(phase, period - phase);
  });
  return take(x, indices, axis);
}

// Removes what negative widths ask for.
Tensor crop(const Tensor& x, const Widths& widths) {
  std::vector<Index> kept;
  for (const auto& [before, after] : widths) {
    const int64_t front = -std::clamp<int64_t>(before, -INT64_MAX, 0),
                  back = -std::clamp<int64_t>(after, -INT64_MAX, 0);
    if (front > 0 || back > 0) {
      const int axis = static_cast<int>(kept.size());
      require(dim(x, axis) - front >= back, fmt::format("padding removes more than axis {} holds", axis));
    }
    kept.emplace_back(Slice{front, back > 0 ? std::optional(-back) : std::nullopt});
  }
  return x(kept);
}

Widths added_widths(Widths widths) {
  for (auto& [before, after] : widths) before = std::max<int64_t>(before, 0), after = std::max<int64_t>(after, 0);
  return widths;
}

Outputs run_pad(const Call& call) {
  const int rank = call[0].rank();
  const Integers amounts = call.list("pads", 1).value_or(Integers());
  Integers axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (call.has(3)) axes = call.known(3);
  if (amounts.size() != 2 * axes.size()) refuse("it has {} pads for {} axes", amounts.size(), axes.size());

  Widths widths(rank);
  for (size_t i = 0; i < axes.size(); ++i) widths[checked_axis(axes[i], rank)] = {amounts[i], amounts[axes.size() + i]};
  const auto mode = call.get<std::string>("mode", "constant");
  if (mode == "constant")
    return pad_or_crop(call[0], widths, call.has(2) ? call.scalar(2) : Tensor(call.get<float>("value", 0)));
  if (mode != "reflect" && mode != "edge" && mode != "wrap") refuse("it has the unknown mode {}", quoted_text(mode));
  Tensor x = crop(call[0], widths);
  widths = added_widths(widths);
  for (int axis = 0; axis < rank; ++axis) {
    const auto [before, after] = widths[axis];
    if (before == 0 && after == 0) continue;
    x = concatenate({margin(x, axis, mode, before, true), x, margin(x, axis, mode, after, false)}, axis);
  }
  return x;
}

Outputs run_trilu(const Call& call) {
  const Tensor& x = call[0];
  if (x.rank() < 2) refuse<ShapeError>("{} has fewer than two axes", x.spec());
  const Tensor diagonal = call.has(1) ? call.scalar(1) : Tensor(0);
  const Tensor above = arange_like(x, -1) - expand_dims(arange_like(x, -2), 1);
  return where(call.flag("upper", true) ? above >= diagonal : above <= diagonal, x, false);
}

constexpr Operator shape_table[] = {
    {"Concat", 4, {1, any_number}, "axis", Role::moves, run_concat},
    {"Constant", 1, {0}, "value value_float value_floats value_int value_ints", Role::any_type, run_constant},
    {"ConstantOfShape", 9, {1}, "value", Role::any_type, run_constant_of_shape},
    {"Expand", 8, {2}, "", Role::moves, run_expand},
    {"Flatten", 1, {1}, "axis", Role::moves, run_flatten},
    {"Identity", 1, {1}, "", Role::moves, [](const Call& call) -> Outputs { return call[0]; }},
    {"Pad", 2, {1, 4}, "mode pads value", Role::any_type, run_pad},
    {"Range", 11, {3}, "", Role::computes, run_range},
    {"Reshape", 5, {2}, "allowzero", Role::moves, run_reshape},
    {"Shape", 1, {1}, "start end", Role::any_type, run_shape},
    {"Size", 1, {1}, "", Role::any_type, run_size},
    {"Split", 2, {1, 2}, "axis split num_outputs", Role::any_type, run_split},
    {"Squeeze", 1, {1, 2}, "axes", Role::moves, run_squeeze},
    {"Tile", 6, {2}, "", Role::moves, run_tile},
    {"Transpose", 1, {1}, "perm", Role::moves, run_transpose},
    {"Trilu", 14, {1, 2}, "upper", Role::any_type, run_trilu},
    {"Unsqueeze", 1, {1, 2}, "axes", Role::moves, run_unsqueeze},
};

}  // namespace

std::span<const Operator> shape_operators() { return shape_table; }

// What is removed at one end may reach into what is added at the other.
Tensor pad_or_crop(const Tensor& x, const Widths& widths, const Operand& fill) {
  return crop(pad(x, added_widths(widths), fill), widths);
}

}  // namespace gyre::onnx
