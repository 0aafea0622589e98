// Slices, gathers and scatters.
#include <algorithm>
#include <functional>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

// The starts or the ends of a Slice node.
Value slice_bounds(const Call& call, std::string_view attribute, size_t input) {
  if (call.has(attribute)) {
    const Integers list = *call.list(attribute, input);
    return {tensor({std::ssize(list)}, list)};
  }
  call.settle(input);
  const Tensor& bounds = call[input];
  if (bounds.partial_shape().elements() == any_dim || bounds.size() > max_rank || !is_integer(bounds.dtype())) {
    refuse("its {} are {}, and must be one integer for each axis", attribute, bounds.spec());
  }
  return call.value(input);
}

// Whether [start, end) has one length, and lies within the axis, on every trip of the loop whose index they follow.
bool is_sliding_window(const Term& start, const Term& end, int64_t size) {
  if (start.is_known() || start.unknown != end.unknown || start.scale != end.scale || !start.unknown->below)
    return false;
  const __int128_t travel = __int128_t{start.scale} * (std::max<int64_t>(*start.unknown->below, 1) - 1);
  return start.offset <= end.offset && start.offset + std::min<__int128_t>(travel, 0) >= 0 &&
         end.offset + std::max<__int128_t>(travel, 0) <= size;
}

Tensor slice_between(const Tensor& x, int axis, const Value& starts, const Value& ends, int64_t i, int64_t step) {
  const Term start = terms_of(starts)[i], end = terms_of(ends)[i];
  const auto bound = [&](const Term& term, const Value& bounds) {
    return term.is_known() ? Tensor(term.offset) : astype(flatten(bounds.tensor)[i], i64);
  };
  const Tensor first = bound(start, starts);
  if (step > 0 && is_sliding_window(start, end, x.partial_shape()[axis]))
    return take(x, first + arange(0, end.offset - start.offset, step, i64), axis);
  // Unlike Python, ONNX starts at the first element when it walks backwards from before it.
  const bool may_differ = step < 0 && !(start.is_known() && start.offset >= -1);
  return slice_along(x, axis, {may_differ ? maximum(first, -dim(x, axis)) : first, bound(end, ends), step});
}

Outputs run_slice(const Call& call) {
  const Value starts = slice_bounds(call, "starts", 1), ends = slice_bounds(call, "ends", 2);
  const int64_t count = starts.tensor.size();
  const Integers axes = call.list("axes", 3).value_or(counting(0, count));
  const Integers steps = call.has(4) ? call.known(4) : Integers(count, 1);
  if (ends.tensor.size() != count || std::ssize(axes) != count || std::ssize(steps) != count) {
    refuse("its starts, ends, axes and steps differ in number");
  }
  if (std::ranges::count(steps, 0) > 0) refuse<ValueError>("a step is zero");
  Tensor x = call[0];
  for (int64_t i = 0; i < count; ++i) x = slice_between(x, checked_axis(axes[i], x.rank()), starts, ends, i, steps[i]);
  return x;
}

Outputs run_gather(const Call& call) { return take(call[0], call[1], call.axis(0, call[0].rank())); }

Outputs run_gather_nd(const Call& call) {
  const int64_t batch_dims = std::clamp<int64_t>(call.get<int64_t>("batch_dims", 0), -1, max_rank + 1);
  return gather_nd(call[0], call[1], {.batch_dims = static_cast<int>(batch_dims)});
}

// Unlike take_along_axis, these indices may be smaller than the data along any axis.
std::vector<Index> element_coordinates(const Call& call) {
  const Tensor &data = call[0], &indices = call[1];
  if (indices.rank() != data.rank())
    refuse<ShapeError>("data {} and indices {} differ in rank", data.spec(), indices.spec());
  const int along = call.axis(0, data.rank());
  std::vector<Index> coordinates;
  for (int axis = 0; axis < data.rank(); ++axis) {
    coordinates.emplace_back(axis == along ? indices
                                           : expand_dims(arange_like(indices, axis), axes_from(1, data.rank() - axis)));
  }
  return coordinates;
}

// Each term is divided first, so that no sum overflows. Integers round down.
Tensor scatter_means(const Tensor& data, const Tensor& places, const Tensor& updates) {
  if (data.dtype() == boolean) refuse<DTypeError>("booleans have no mean");
  const DType wide = is_float(data.dtype()) ? f64 : data.dtype() == u64 ? u64 : i64;
  const Tensor counts = ones_like(data, wide).at(places).add(1);
  const auto total = [&](auto share) {
    return share(astype(data, wide), counts).at(places).add(share(astype(updates, wide), counts[places]));
  };
  if (wide == f64) return astype(total(std::divides{}), data.dtype());
  return astype(total(floor_divide) + floor_divide(total(std::modulus{}), counts), data.dtype());
}

// Gyre's scatters only set and add. To combine in another way, each round applies one of the pending updates of every
// place, so there are as many rounds as one place has updates.
Tensor scatter_in_rounds(const Tensor& data, const Tensor& places, const Tensor& updates, std::string_view reduction) {
  const auto combine = [&](const Tensor& a, const Tensor& b) {
    return reduction == "mul" ? a * b : reduction == "min" ? minimum(a, b) : maximum(a, b);
  };
  const Tensor order = arange_like(updates, 0, i64);
  const auto put = [&](const Tensor& base, const Tensor& chosen, const Tensor& values) {
    return put_along_axis(base, where(chosen, places, dim(data, 0)), values, 0, OutOfRange::zero);
  };
  struct Progress {
    Tensor result, pending;
  };
  const auto round = [&](const Progress& now) {
    const Tensor wins = now.pending & (put(zeros_like(data, i64), now.pending, order)[places] == order);
    const Tensor next = put(now.result, wins, combine(now.result[places], updates));
    const Tensor matters = reduction == "mul" ? Tensor(true) : combine(next[places], updates) != next[places];
    return Progress{next, now.pending & !wins & matters};
  };
  const auto is_unfinished = [](const Progress& now) { return any(now.pending); };
  return while_loop(is_unfinished, round, Progress{data, ones_like(updates, boolean)}).result;
}

// `pick` reads the places, in the updates' shape.
Tensor scatter_combining(const Call& call, std::string_view reduction, Callback<Tensor(const Tensor&)> pick) {
  const Tensor data = flatten(call[0]), updates = flatten(call[2]);
  const Tensor places = flatten(pick(reshape_like(arange_like(data, 0, i64), call[0])));
  return reshape_like(
      reduction == "mean" ? scatter_means(data, places, updates) : scatter_in_rounds(data, places, updates, reduction),
      call[0]);
}

// For booleans, a sum is a maximum and a product is a minimum.
std::string_view scatter_reduction(const Call& call) {
  require_one_dtype({call[0], call[2]});
  const std::string_view reduction = call.choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  if (call[0].dtype() != boolean) return reduction;
  return reduction == "add" ? "max" : reduction == "mul" ? "min" : reduction;
}

Outputs run_scatter_elements(const Call& call) {
  const std::vector<Index> coordinates = element_coordinates(call);
  const std::string_view reduction = scatter_reduction(call);
  if (reduction == "none") return call[0].at(coordinates).set(call[2]);
  if (reduction == "add") return call[0].at(coordinates).add(call[2]);
  return scatter_combining(call, reduction, [&](const Tensor& x) { return x(coordinates); });
}

Outputs run_scatter_nd(const Call& call) {
  const std::string_view reduction = scatter_reduction(call);
  if (reduction == "none") return scatter_nd(call[0], call[1], call[2]);
  if (reduction == "add") return scatter_nd_add(call[0], call[1], call[2]);
  return scatter_combining(call, reduction, [&](const Tensor& x) { return gather_nd(x, call[1]); });
}

Outputs run_one_hot(const Call& call) {
  const Integers depths = call.known(1);
  if (depths.size() != 1 || depths[0] < 1) refuse("its depth must be one positive number");
  if (call[2].size() != 2) refuse<ShapeError>("its values are {}, and must be an 'off' and an 'on'", call[2].spec());
  const Tensor indices = astype(call[0], i64), values = flatten(call[2]);
  const Tensor hot =
      one_hot(where((indices < 0) & (call.opset >= 11), indices + depths[0], indices), depths[0], boolean);
  return where(moveaxis(hot, -1, call.axis(-1, hot.rank())), values[1], values[0]);
}

Outputs run_reverse_sequence(const Call& call) {
  const Tensor& x = call[0];
  const auto time = call.get<int64_t>("time_axis", 0), batch = call.get<int64_t>("batch_axis", 1);
  if ((time != 0 && time != 1) || batch != 1 - time) refuse("its time and batch axes must be 0 and 1");
  if (x.rank() < 2 || call[1].rank() != 1)
    refuse<ShapeError>("the lengths {} do not suit {}", call[1].spec(), x.spec());
  const int axis = static_cast<int>(time);
  const Tensor steps = expand_dims(arange_like(x, axis, i64), batch), lengths = expand_dims(call[1], time);
  check((lengths >= 0) & (lengths <= dim(x, axis)), "a sequence length lies outside the sequence");
  const Tensor sources = where(steps < lengths, lengths - 1 - steps, steps);
  return take_along_axis(x, expand_dims(sources, axes_from(2, x.rank())), axis);
}

constexpr Operator indexing_table[] = {
    {"Gather", 1, {2}, "axis", Role::moves, run_gather},
    {"GatherElements",
     11,
     {2},
     "axis",
     Role::any_type,
     [](const Call& call) -> Outputs { return call[0](element_coordinates(call)); }},
    {"GatherND", 11, {2}, "batch_dims", Role::any_type, run_gather_nd},
    {"OneHot", 9, {3}, "axis", Role::any_type, run_one_hot},
    {"ReverseSequence", 10, {2}, "batch_axis time_axis", Role::any_type, run_reverse_sequence},
    {"ScatterElements", 11, {3}, "axis reduction", Role::computes, run_scatter_elements},
    {"ScatterND", 11, {3}, "reduction", Role::computes, run_scatter_nd},
    {"Slice", 1, {1, 5}, "starts ends axes", Role::moves, run_slice},
};

}  // namespace

std::span<const Operator> indexing_operators() { return indexing_table; }

}  // namespace gyre::onnx
