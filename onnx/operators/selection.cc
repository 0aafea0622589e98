// Operators that pick elements by their values. Most give a length that depends on data.
#include <cmath>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

// 'sorted' only permits another order.
Outputs run_top_k(const Call& call) {
  const Tensor& x = call[0];
  const int axis = call.axis(-1, x.rank());
  const Tensor keys = call.flag("largest", true) ? x : is_float(x.dtype()) ? -x : ~x;
  Tensor indices;
  if (call.has("k") || call.settle(1)) {
    indices = top_k(keys, call.has("k") ? call.get<int64_t>("k") : call.known_number(1), axis).indices;
  } else {
    const Tensor k = call.scalar(1), size = dim(x, axis);
    require((k >= 0) & (k <= size), "the k of a TopK is negative, or more than its axis holds");
    // Sorting the reversed axis puts equal keys in the order that they must have when read from the end.
    indices = size - 1 - slice_along(flip(argsort(flip(keys, axis), axis), axis), axis, {0, k});
  }
  return Tensors{take_along_axis(x, indices, axis), indices};
}

Outputs run_non_zero(const Call& call) {
  const Tensor& x = call[0];
  Tensor rest = flatnonzero(x);
  if (x.rank() == 0) return expand_dims(rest, 0)[Slice{0, 0}];
  Tensors coordinates(x.rank());
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    const Tensor size = maximum(dim(x, axis), 1);
    coordinates[axis] = rest % size;
    rest = floor_divide(rest, size);
  }
  coordinates[0] = rest;
  return stack(coordinates);
}

Outputs run_compress(const Call& call) {
  if (call[1].rank() != 1) refuse<ShapeError>("its condition is {}, and must be a vector", call[1].spec());
  return take(call[0], flatnonzero(call[1]),
              call.has("axis") ? std::optional(call.axis(0, call[0].rank())) : std::nullopt);
}

// The order of a matrix's rows, by stable sorts from the last column to the first.
Tensor lexicographic_order(const Tensor& rows) {
  const Tensor columns = dim(rows, 1);
  const auto refine = [&](const Tensor& done, const Tensor& order) {
    return take(order, argsort(take(take(rows, columns - 1 - done, 1), order)));
  };
  return for_loop(0, columns, refine, arange_like(rows, 0, i64));
}

Outputs run_unique(const Call& call) {
  const Tensor x = call.has("axis") ? call[0] : flatten(call[0]);
  const int axis = call.axis(0, x.rank());
  const Tensor front = moveaxis(widened(x), axis, 0);
  const Tensor rows = bridge::reshape_to(front, {size_along(front, 0), size_across(front, 1, front.rank())});
  const Tensor order = x.rank() == 1 ? argsort(front) : lexicographic_order(rows);
  const Tensor sorted = take(rows, order, 0), before = roll(sorted, 1, 0);
  const Tensor differs = any((sorted != before) & !(isnan(sorted) & isnan(before)), 1);
  const Tensor starts_group = differs | (arange_like(order, 0) == 0), groups = cumsum(astype(starts_group, i64)) - 1;
  Tensor firsts = take(order, flatnonzero(starts_group));
  Tensor inverse = zeros_like(order).at(order).set(groups), counts = zeros_like(firsts).at(groups).add(1);
  if (!call.flag("sorted", true)) {
    const Tensor by_occurrence = argsort(firsts);
    firsts = take(firsts, by_occurrence);
    counts = take(counts, by_occurrence);
    inverse = take(argsort(by_occurrence), inverse);
  }
  return Tensors{take(x, firsts, axis), firsts, inverse, counts};
}

// Each box's intersection over union with one of them. The corners are [boxes, 2].
Tensor overlaps_with(const Tensor& low, const Tensor& high, const Tensor& box) {
  const Tensor areas = prod(high - low, 1);
  const Tensor shared = prod(maximum(minimum(high, high[box]) - maximum(low, low[box]), 0), 1);
  return where(shared > 0, shared / (areas + areas[box] - shared), 0);
}

Outputs run_non_max_suppression(const Call& call) {
  const Tensor &boxes = call[0], &scores = call[1];
  if (boxes.rank() != 3 || scores.rank() != 3 || size_along(boxes, 2).number != 4)
    refuse<ShapeError>("{} and {} are not boxes and their scores", boxes.spec(), scores.spec());
  require((dim(boxes, 0) == dim(scores, 0)) & (dim(boxes, 1) == dim(scores, 2)), "boxes and scores differ in number");
  if (!call.has(2) || scores.partial_shape().elements() == 0) return zeros({0, 3}, i64);
  const Tensor most_overlap = call.has(3) ? call.scalar(3) : Tensor(0.0F);
  const Tensor a = boxes(ellipsis, Slice{0, 2}), b = boxes(ellipsis, Slice{2, 4});
  const bool is_centred = call.flag("center_point_box");
  const Tensor low = is_centred ? a - b / 2 : minimum(a, b), high = is_centred ? a + b / 2 : maximum(a, b);

  const TensorArray chosen(Spec{{3}, i64});
  const auto select = [&](const Tensor& image, const Tensor& kind) {
    const Tensor score = scores(image, kind);
    const auto take_best = [&](const Tensor& is_left) {
      const Tensor best = argmax(is_left & (score == max(where(is_left, score, -INFINITY))));
      chosen.push_back(stack({image, kind, best}));
      return is_left & (arange_like(score, 0, i64) != best) &
             (overlaps_with(low[image], high[image], best) <= most_overlap);
    };
    while_loop([](const Tensor& is_left) { return any(is_left); }, take_best,
               call.has(4) ? score > call.scalar(4) : !isnan(score), {.max_iterations = maximum(call.scalar(2), 0)});
  };
  for_each(arange_like(scores, 0, i64), [&](const Tensor& image) {
    for_each(arange_like(scores, 1, i64), [&](const Tensor& kind) { select(image, kind); });
  });
  return chosen.stack();
}

constexpr Operator selection_table[] = {
    {"Compress", 9, {2}, "axis", Role::any_type, run_compress},
    {"NonMaxSuppression", 10, {2, 5}, "center_point_box", Role::any_type, run_non_max_suppression},
    {"NonZero", 9, {1}, "", Role::any_type, run_non_zero},
    {"TopK", 1, {1, 2}, "axis k largest sorted", Role::computes, run_top_k},
    {"Unique", 11, {1}, "axis sorted", Role::any_type, run_unique},
};

}  // namespace

std::span<const Operator> selection_operators() { return selection_table; }

}  // namespace gyre::onnx
