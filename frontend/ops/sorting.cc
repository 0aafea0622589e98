// Lines are arranged by Op::sort, but for short ones in a trace: those take a network, which fuses and fills vectors.
#include <gyre/effects.h>
#include <gyre/function.h>
#include <gyre/functional.h>
#include <gyre/ops.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>
#include <vector>

#include "frontend/control/scalars.h"
#include "frontend/derivatives/recording.h"
#include "frontend/ops/integers.h"
#include "frontend/ops/support.h"

namespace gyre {
namespace {

// The longest axis for which code that grows with the square of the length still compiles in a few milliseconds.
constexpr int64_t max_unrolled_length = 12;
// Selecting this many quantiles, one by one, costs about as much as a sort.
constexpr int64_t max_selected_quantiles = 4;

Tensor as_keys(const Operand& x, DType dtype, const OpCall& call) {
  if (is_half(dtype)) call.fail<DTypeError>("cannot compare {}; convert with astype", dtype);
  return to_tensor(x, numeric(dtype));
}

Tensor sorts_before(const Tensor& a, const Tensor& b) {
  return is_float(a.dtype()) ? (a < b) | (isnan(b) & (a == a)) : a < b;  // NOLINT(misc-redundant-expression)
}

// Odd-even transposition, unrolled. Only neighbours are exchanged, which keeps it stable, and there is no gather.
Tensor sort_by_exchanges(const Tensor& lines, int axis, int64_t first, const rt::Sorting& sorting, const OpCall& call) {
  const int64_t length = lines.partial_shape()[axis];
  std::vector<Tensor> keys = split(call(lines), length, axis), order, wanted;
  order.reserve(keys.size());
  for (const Tensor& key : keys) order.push_back(full_like(key, order.size(), i32));
  for (int64_t round = 0; round < length; ++round) {
    for (int64_t left = round % 2; left + 1 < length; left += 2) {
      const Tensor &a = keys[left], &b = keys[left + 1];
      const Tensor swaps = sorting.descending ? sorts_before(a, b) : sorts_before(b, a);
      for (Tensor* pair : {&keys[left], &order[left]}) {
        const Tensor lower = pair[0], upper = pair[1];
        pair[0] = where(swaps, upper, lower);
        pair[1] = where(swaps, lower, upper);
      }
    }
  }
  for (int64_t i = 0; i < (sorting.count == any_dim ? length : sorting.count); ++i) {
    wanted.push_back((sorting.gives_positions ? order : keys)[std::clamp<int64_t>(first + i, 0, length - 1)]);
  }
  return astype(concatenate(wanted, axis, call.where), sorting.gives_positions ? i64 : lines.dtype());
}

// Op::sort, for any axis and any dtype that has an order.
Tensor arranged(const Tensor& keys, int axis, const Tensor& first, rt::Sorting sorting, const OpCall& call) {
  const DType dtype = keys.dtype();
  // A derivative goes back through one gather.
  if (!sorting.gives_positions && is_float(dtype) && frontend::is_differentiating()) {
    sorting.gives_positions = true;
    return take_along_axis(call(keys), arranged(keys, axis, first, sorting, call), axis, OutOfRange::zero);
  }
  const int64_t length = keys.partial_shape()[axis];
  if (frontend::is_tracing() && length > 0 && length <= max_unrolled_length && !sorting.partitions &&
      sorting.count != 0 && !first.is_traced()) {
    return sort_by_exchanges(keys, axis, *frontend::known_value(first), sorting, call);
  }
  const auto flip_sign = [&](const Tensor& x) {
    return dtype == u64 ? call(x) ^ INT64_MIN : dtype == u32 ? call(x) ^ INT32_MIN : x;
  };
  const DType working = is_float(dtype) ? dtype : size_of(dtype) == 8 ? i64 : i32;
  const Tensor lines = moveaxis(call(flip_sign(astype(call(keys), working))), axis, -1);
  const Tensor found = moveaxis(call(apply(Op::sort, {lines, first}, sorting, call.where)), -1, axis);
  return sorting.gives_positions ? found : astype(call(flip_sign(found)), dtype);
}

Tensor partitioned(const Operand& x, const Operand& k, int axis, bool gives_positions, const OpCall& call) {
  const Tensor keys = as_keys(x, x.dtype(), call);
  const int along = call.axis(axis, keys.rank());
  Tensor rank = to_tensor(k);
  if (!is_integer(k.dtype())) call.fail<DTypeError>("k must be an integer, not {}", k.dtype());
  if (rank.rank() != 0) call.fail<ShapeError>("k must be a scalar, but has shape {}", rank.partial_shape());
  rank = astype(call(frontend::as_signed(call(rank))), i64);
  if (const int64_t length = keys.partial_shape()[along]; length == any_dim || rank.is_traced()) {
    rank = take(call(arange_like(call(keys), along, i64)), rank);  // which wraps and checks it
  } else {
    rank = rt::checked_index({Op::sort, call.where}, *frontend::known_value(rank), length, along);
  }
  return arranged(keys, along, rank, {.gives_positions = gives_positions, .partitions = true}, call);
}

// Floats, with the axes that are to be reduced joined into the last.
struct Samples {
  OpCall call;
  Tensor lines, count;
  uint32_t kept_as_units;

  Samples(std::string_view name, const Operand& x, const Axes& axes, bool keep_dims)
      : call{name, x.where()}, lines(as_keys(x, fractional(x.dtype()), call)), count(int64_t{1}) {
    const uint32_t mask = call.mask(axes, lines.rank());
    kept_as_units = keep_dims ? mask : 0;
    std::vector<int64_t> order;
    std::vector<IntOrTensor> sizes;
    for (const bool is_reduced : {false, true}) {
      for (int axis = 0; axis < lines.rank(); ++axis) {
        if (frontend::has_axis(mask, axis) != is_reduced) continue;
        order.push_back(axis);
        if (is_reduced) count = call(count) * dim(call(lines), axis);
        if (!is_reduced) sizes.emplace_back(dim(call(lines), axis));
      }
    }
    sizes.emplace_back(count);
    lines = transpose(call(lines), order);
    if (std::popcount(mask) != 1) lines = reshape(call(lines), DynamicShape(std::move(sizes)));
  }

  // The elements of this rank and the next, or this one twice if it is the last.
  std::pair<Tensor, Tensor> pair_from(const Tensor& rank) const {
    const Tensor both = arranged(lines, lines.rank() - 1, rank, {.count = 2}, call);
    return {both(ellipsis, 0), both(ellipsis, 1)};
  }

  // `statistic` has the axes that were kept, after `leading` others.
  Tensor finish(const Tensor& statistic, int leading = 0) const {
    const Tensor is_undefined = any(call(isnan(call(lines))), -1) | (count == 0);
    return frontend::insert_axes(where(call(is_undefined), NAN, statistic), kept_as_units << leading, call.where);
  }
};

}  // namespace

Tensor sort(const Operand& x, int axis) {
  const OpCall call{"sort", x.where()};
  const Tensor keys = as_keys(x, x.dtype(), call);
  return astype(call(arranged(keys, call.axis(axis, keys.rank()), int64_t{0}, {}, call)), x.dtype());
}

Tensor argsort(const Operand& x, int axis) {
  const OpCall call{"argsort", x.where()};
  const Tensor keys = as_keys(x, x.dtype(), call);
  return arranged(keys, call.axis(axis, keys.rank()), int64_t{0}, {.gives_positions = true}, call);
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
  const rt::Sorting largest{.count = k, .gives_positions = true, .descending = true};
  const Tensor indices = k == 1 ? argmax(call(keys), along, true) : arranged(keys, along, int64_t{0}, largest, call);
  return {take_along_axis(x, indices, along), indices};
}

Tensor partition(const Operand& x, const Operand& k, int axis) {
  const OpCall call{"partition", x.where()};
  return astype(call(partitioned(x, k, axis, /*gives_positions=*/false, call)), x.dtype());
}

Tensor argpartition(const Operand& x, const Operand& k, int axis) {
  return partitioned(x, k, axis, /*gives_positions=*/true, {"argpartition", x.where()});
}

Tensor median(const Operand& x, const Axes& axes, bool keep_dims) {
  const Samples samples("median", x, axes, keep_dims);
  const auto [low, high] = samples.pair_from((samples.count - 1) >> 1);
  return samples.finish(where(samples.call((samples.count & 1) == 1), low, (low + high) / 2));
}

Tensor quantile(const Operand& x, const Operand& q, const Axes& axes, bool keep_dims) {
  const Samples samples("quantile", x, axes, keep_dims);
  const OpCall& call = samples.call;
  const Tensor shares = to_tensor(q, f64), is_valid = all(call((shares >= 0) & (shares <= 1)));
  if (frontend::known_value(is_valid) == 0) call.fail<ValueError>("q must lie in [0, 1]");
  check(call(is_valid), "quantile: q must lie in [0, 1]");

  const Tensor last = maximum(call(samples.count - 1), 0), place = shares * last, below = astype(call(place), i64);
  const int kept = samples.lines.rank() - 1;
  const int64_t wanted = shares.partial_shape().elements();
  Tensor low, high;
  if (wanted > 0 && wanted <= max_selected_quantiles) {
    std::vector<Tensor> lows(wanted), highs(wanted);
    for (int64_t i = 0; i < wanted; ++i) std::tie(lows[i], highs[i]) = samples.pair_from(flatten(call(below))[i]);
    const Sizes sizes = Sizes(shares).add(lows[0], 0, kept);
    low = sizes.reshape(stack(lows, 0, call.where), call.where);
    high = sizes.reshape(stack(highs, 0, call.where), call.where);
  } else {
    const Tensor sorted = moveaxis(call(sort(call(samples.lines))), -1, 0);
    low = take(call(sorted), below, 0, OutOfRange::zero);
    high = take(call(sorted), minimum(below + 1, last), 0, OutOfRange::zero);
  }
  // From the nearer end, as NumPy does, so that the result cannot pass either.
  const uint32_t units = ((1U << kept) - 1) << shares.rank();
  const Tensor step = frontend::insert_axes(astype(call(place - below), low.dtype()), units, call.where);
  const Tensor gap = call(high) - low;
  return samples.finish(where(call(step >= 0.5), high - gap * (1 - step), low + gap * step), shares.rank());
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
