// In a trace these are loops over ordinary ops. Eagerly, those that would take many passes run on the host instead.
#include <gyre/effects.h>
#include <gyre/function.h>
#include <gyre/functional.h>
#include <gyre/ops.h>

#include <algorithm>
#include <numeric>

#include "frontend/ops/support.h"

namespace gyre {
namespace {

Tensor as_keys(const Operand& x, DType dtype, const OpCall& call) {
  if (!is_arithmetic(dtype)) call.fail<DTypeError>("cannot compare {}; convert with astype", dtype);
  return to_tensor(x, numeric(dtype));
}

Tensor sorts_before(const Tensor& a, const Tensor& b) {
  return is_float(a.dtype()) ? (a < b) | (isnan(b) & (a == a)) : a < b;  // NOLINT(misc-redundant-expression)
}

// A bitonic network in which every comparator points the same way, so that those that reach past the end can simply be
// left out. Merging runs of `width` first pairs each position with its mirror image, then with ones ever nearer.
Tensor order_by_network(const Tensor& keys, int axis, const OpCall& call) {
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
  return astype(while_loop(is_unsorted, exchange, start, {}, call.where).order, i64);
}

// Along the last axis.
template <class T>
Tensor order_on_host(const Tensor& keys) {
  const Tensor wide = astype(keys, dtype_of<T>);
  const T* values = wide.data<T>().data();
  rt::Array order = rt::Array::allocate({keys.shape(), i64});
  for (int64_t start = 0, length = keys.shape()[-1]; start < order.size(); start += length) {
    int64_t* line = order.mutable_data<int64_t>() + start;
    std::iota(line, line + length, 0);
    std::stable_sort(line, line + length, [key = values + start](int64_t a, int64_t b) {
      return key[a] < key[b] || (key[b] != key[b] && key[a] == key[a]);
    });
  }
  return frontend::from_array(std::move(order));
}

Tensor sorting_order(const Operand& x, int axis, const OpCall& call) {
  const Tensor keys = as_keys(x, x.dtype(), call);
  const int along = call.axis(axis, keys.rank());
  if (frontend::is_tracing()) return order_by_network(keys, along, call);
  const Tensor lines = moveaxis(call(keys), along, -1);
  return moveaxis(is_float(keys.dtype()) ? order_on_host<double>(lines) : order_on_host<int64_t>(lines), -1, along);
}

}  // namespace

Tensor sort(const Operand& x, int axis) {
  return take_along_axis(x, sorting_order(x, axis, {"sort", x.where()}), axis);
}

Tensor argsort(const Operand& x, int axis) { return sorting_order(x, axis, {"argsort", x.where()}); }

Tensor searchsorted(const Operand& sorted, const Operand& values, bool right) {
  const OpCall call{"searchsorted", sorted.where()};
  const DType dtype = call.promote(sorted, values);
  const Tensor table = as_keys(sorted, dtype, call), wanted = as_keys(values, dtype, call);
  if (table.rank() != 1) call.fail<ShapeError>("shape {} is not a vector; for a batch, use vmap", table.shape());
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
  const Tensor chosen = flatten(to_tensor(x, boolean));
  if (!frontend::is_tracing()) {
    rt::Array positions = rt::Array::allocate({{std::ranges::count(chosen.data<bool>(x.where()), true)}, i64});
    const bool* is_chosen = chosen.data<bool>().data();
    for (int64_t at = 0, found = 0; found < positions.size(); ++at) {
      positions.mutable_data<int64_t>()[found] = at;
      found += is_chosen[at] ? 1 : 0;
    }
    return frontend::from_array(std::move(positions));
  }
  const TensorArray positions(Spec{{}, i64}, x.where());
  const auto visit = [&](const Tensor& at, detail::Nothing nothing) {
    cond(chosen[at], [&] { positions.push_back(at); }, [] {});
    return nothing;
  };
  for_loop({0, x.where()}, dim(chosen, 0), visit, detail::Nothing{});
  return positions.stack(x.where());
}

}  // namespace gyre
