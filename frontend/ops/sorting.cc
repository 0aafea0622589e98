// In a trace these are loops over ordinary ops. Eagerly, sorting and selection take a kernel of their own.
#include <gyre/effects.h>
#include <gyre/function.h>
#include <gyre/functional.h>
#include <gyre/ops.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "frontend/derivatives/recording.h"
#include "frontend/ops/support.h"
#include "frontend/tensor/content.h"
#include "runtime/kernels/sort.h"

namespace gyre {
namespace {

// The longest axis for which code that grows with the square of the length still compiles in a few milliseconds.
constexpr int64_t max_unrolled_length = 12;
// Selecting this many of the largest, one by one, costs about as much as sorting them all.
constexpr int64_t max_selected = 64;

struct Sorted {
  Tensor keys, order;
};

Tensor as_keys(const Operand& x, DType dtype, const OpCall& call) {
  if (is_half(dtype)) call.fail<DTypeError>("cannot compare {}; convert with astype", dtype);
  return to_tensor(x, numeric(dtype));
}

Tensor sorts_before(const Tensor& a, const Tensor& b) {
  return is_float(a.dtype()) ? (a < b) | (isnan(b) & (a == a)) : a < b;  // NOLINT(misc-redundant-expression)
}

// Odd-even transposition, unrolled. Only neighbours are exchanged, which keeps it stable, and there is no gather.
Sorted sort_by_exchanges(const Tensor& lines, int axis, const OpCall& call) {
  const int64_t length = lines.partial_shape()[axis];
  std::vector<Tensor> keys = split(call(lines), length, axis), order;
  order.reserve(keys.size());
  for (const Tensor& key : keys) order.push_back(full_like(key, order.size(), i32));
  for (int64_t round = 0; round < length; ++round) {
    for (int64_t left = round % 2; left + 1 < length; left += 2) {
      const Tensor swaps = sorts_before(keys[left + 1], keys[left]);
      for (Tensor* pair : {&keys[left], &order[left]}) {
        const Tensor first = pair[0], second = pair[1];
        pair[0] = where(swaps, second, first);
        pair[1] = where(swaps, first, second);
      }
    }
  }
  return {concatenate(keys, axis, call.where), astype(concatenate(order, axis, call.where), i64)};
}

// A bitonic network in which every comparator points the same way, so that those that reach past the end can simply be
// left out. Merging runs of `width` first pairs each position with its mirror image, then with ones ever nearer.
Sorted sort_by_network(const Tensor& keys, int axis, const OpCall& call) {
  struct Network {
    Tensor keys, order, width, flipped_bits;
  };
  const Tensor size = dim(keys, axis), positions = frontend::positions_along(keys, axis, 0, call.where);
  const uint32_t trailing = ((1U << (keys.rank() - 1 - axis)) - 1) << 1;
  const auto along_axis = [&](const Tensor& vector) { return frontend::insert_axes(vector, trailing, call.where); };

  const auto exchange = [&](const Network& now) {
    const Tensor mirrored = positions ^ astype(now.flipped_bits, positions.dtype());
    const Tensor partner = where(mirrored < astype(size, positions.dtype()), mirrored, positions);
    const Tensor other_keys = take(now.keys, partner, axis), other_order = take(now.order, partner, axis);
    const Tensor other_is_first = sorts_before(other_keys, now.keys) |
                                  (logical_not(sorts_before(now.keys, other_keys)) & (other_order < now.order));
    const Tensor swaps = other_is_first == along_axis(partner > positions);
    const Tensor distance = minimum(now.flipped_bits, now.width) >> 1, is_merged = distance == 0;
    return Network{where(swaps, other_keys, now.keys), where(swaps, other_order, now.order),
                   where(is_merged, 2 * now.width, now.width), where(is_merged, 4 * now.width - 1, distance)};
  };
  const Network start{keys, broadcast_like(along_axis(positions), keys), int64_t{1}, int64_t{1}};
  const auto is_unsorted = [&](const Network& now) { return now.width < size; };
  const Network end = while_loop(is_unsorted, exchange, start, {}, call.where);
  return {end.keys, astype(end.order, i64)};
}

Tensor order_on_host(const Tensor& keys, int axis, int64_t count, bool descending, const OpCall& call) {
  Tensor lines = moveaxis(call(keys), axis, -1);
  if (lines.dtype() == u64) lines = astype(lines, i64) ^ std::numeric_limits<int64_t>::min();
  if (!is_float(lines.dtype())) lines = astype(lines, size_of(lines.dtype()) == 8 || lines.dtype() == u32 ? i64 : i32);
  return moveaxis(frontend::from_array(rt::first_in_order(detail::Access::get(lines).array(), count, descending)), -1,
                  axis);
}

Sorted sort_keys(const Tensor& keys, int axis, const OpCall& call) {
  if (frontend::is_tracing()) {
    const int64_t length = keys.partial_shape()[axis];
    return length > 0 && length <= max_unrolled_length ? sort_by_exchanges(keys, axis, call)
                                                       : sort_by_network(keys, axis, call);
  }
  const Tensor order = order_on_host(keys, axis, keys.shape()[axis], /*descending=*/false, call);
  return {take_along_axis(keys, order, axis), order};
}

// Each trip finds the largest key that comes after the last one found, and then its first position. Striking found
// keys out with the lowest value would take one pass, but fails where the keys hold that value.
Tensor select_largest(const Tensor& keys, int64_t k, int axis, const OpCall& call) {
  const Tensor positions = frontend::positions_along(keys, axis, keys.rank() - 1 - axis, call.where);
  const Tensor lowest = astype(-INFINITY, keys.dtype()), nowhere = astype(INFINITY, positions.dtype());
  const auto ties = [](const Tensor& a, const Tensor& b) { return (a == b) | (isnan(a) & isnan(b)); };
  const auto first_of = [&](const Tensor& is_left) {
    const Tensor key = max(where(is_left, keys, lowest), axis, true);
    return Sorted{key, min(where(is_left & ties(keys, key), positions, nowhere), axis, true)};
  };
  const auto step = [&](const Sorted& last, const Tensor&) {
    const Sorted next = first_of(sorts_before(keys, last.keys) | (ties(keys, last.keys) & (positions > last.order)));
    return std::pair{next, squeeze(next.order, axis)};
  };
  const Sorted first = first_of(true);
  const Tensor rest = scan(step, first, arange(k - 1), {}, call.where).second;
  return astype(concatenate({first.order, moveaxis(rest, 0, axis)}, axis, call.where), i64);
}

// Sorting the reversed axis puts equal keys in the order that they must have when read from the end.
Tensor sort_largest(const Tensor& keys, int64_t k, int axis, const OpCall& call) {
  const Tensor order = flip(sort_keys(flip(call(keys), axis), axis, call).order, axis);
  return dim(keys, axis) - 1 - take(order, arange(k), axis);
}

}  // namespace

Tensor sort(const Operand& x, int axis) {
  const OpCall call{"sort", x.where()};
  const Tensor keys = as_keys(x, x.dtype(), call);
  const int along = call.axis(axis, keys.rank());
  const Sorted sorted = sort_keys(keys, along, call);
  // A derivative goes back through one gather, instead of every exchange.
  return astype(frontend::is_differentiating() ? take_along_axis(call(keys), sorted.order, along) : sorted.keys,
                x.dtype());
}

Tensor argsort(const Operand& x, int axis) {
  const OpCall call{"argsort", x.where()};
  const Tensor keys = as_keys(x, x.dtype(), call);
  return sort_keys(keys, call.axis(axis, keys.rank()), call).order;
}

TopK top_k(const Operand& x, int64_t k, int axis) {
  const OpCall call{"top_k", x.where()};
  const Tensor keys = as_keys(x, x.dtype(), call);
  const int along = call.axis(axis, keys.rank());
  const int64_t length = keys.partial_shape()[along];
  if (k < 0) call.fail<ValueError>("a k of {} is negative", k);
  if (length == any_dim) {
    check(call(dim(keys, along) >= k), fmt::format("top_k: axis {} has fewer than {} elements", along, k));
  } else if (length < k) {
    call.fail<ShapeError>("axis {} of shape {} has fewer than {} elements", along, keys.partial_shape(), k);
  }
  const bool selects = k > 0 && k <= max_selected;
  const Tensor indices = !frontend::is_tracing() ? order_on_host(keys, along, k, /*descending=*/true, call)
                         : selects               ? select_largest(keys, k, along, call)
                                                 : sort_largest(keys, k, along, call);
  return {take_along_axis(x, indices, along), indices};
}

Tensor searchsorted(const Operand& sorted, const Operand& values, bool right) {
  const OpCall call{"searchsorted", sorted.where()};
  const DType dtype = call.promote(sorted, values);
  const Tensor table = as_keys(sorted, dtype, call), wanted = as_keys(values, dtype, call);
  if (table.rank() != 1)
    call.fail<ShapeError>("shape {} is not a vector; for a batch, use vmap", table.partial_shape());
  // Each answer lies in [low, low + length], and every search halves its range in step.
  struct Search {
    Tensor low, length;
  };
  const auto halve = [&](const Search& now) {
    const Tensor half = (now.length + 1) >> 1, probe = take(table, now.low + (half - 1));
    const Tensor is_below = right ? logical_not(sorts_before(wanted, probe)) : sorts_before(probe, wanted);
    return Search{where(is_below, now.low + half, now.low), now.length - half};
  };
  const auto is_open = [](const Search& now) { return now.length > 0; };
  return while_loop(is_open, halve, Search{zeros_like(wanted, i64), dim(table, 0)}, {}, call.where).low;
}

Tensor flatnonzero(const Operand& x) {
  return apply(Op::nonzero, {flatten({to_tensor(x, boolean), x.where()})}, {}, x.where());
}

}  // namespace gyre
