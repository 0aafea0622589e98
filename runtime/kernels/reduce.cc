// A reduction takes one run of adjacent axes at a time, as [outer, length, inner]. With an inner size of 1 it folds
// contiguous elements; otherwise it combines whole rows. Both halve long runs, so a sum's error grows with log n.
#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

#include "runtime/kernels/dispatch.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/long_sums.h"
#include "runtime/kernels/scalar.h"
#include "runtime/kernels/strided.h"

namespace gyre::rt {
namespace {

template <class T, class Combine>
struct Folder {
  static constexpr int64_t lanes = 128 / sizeof(T);  // independent accumulators, four vectors' worth
  static constexpr int64_t longest_chain = 64;
  static constexpr Combine combine{};
  T identity;
  Progress& progress;

  T fold(const T* in, int64_t count) const {
    if (count > lanes * longest_chain) {
      const int64_t half = count / 2 / lanes * lanes;
      return combine(fold(in, half), fold(in + half, count - half));
    }
    progress.add(count);
    T total = identity;
    const int64_t body = count / lanes * lanes;
    if (body != 0) {
      with_wide_vectors([&] {
        std::array<T, lanes> partial;
        std::copy_n(in, lanes, partial.begin());
        for (int64_t i = lanes; i < body; i += lanes) accumulate(partial.data(), in + i, lanes);
        accumulate(partial.data(), partial.data() + lanes / 2, lanes / 2);
        accumulate(partial.data(), partial.data() + lanes / 4, lanes / 4);
        for (int64_t lane = 0; lane < lanes / 4; ++lane) total = combine(total, partial[lane]);
      });
    }
    for (int64_t i = body; i < count; ++i) total = combine(total, in[i]);
    return total;
  }

  void fold_rows(T* out, const T* in, int64_t rows, int64_t width) const {
    if (rows > 4 * longest_chain) {
      std::vector<T> rest(width);
      fold_rows(out, in, rows / 2, width);
      fold_rows(rest.data(), in + rows / 2 * width, rows - rows / 2, width);
      return accumulate(out, rest.data(), width);
    }
    std::fill_n(out, width, identity);
    with_wide_vectors([=, this] {
      for (int64_t row = 0; row < rows; ++row) {
        accumulate(out, in + row * width, width);
        progress.add(width);
      }
    });
  }

  static void accumulate(T* __restrict totals, const T* __restrict in, int64_t count) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) totals[i] = combine(totals[i], in[i]);
  }
};

template <class T, class Combine>
void fold_axes(Array& out, const Array& x, const AroundAxes& layout, Combine, T identity) {
  Progress progress;
  const Folder<T, Combine> folder{identity, progress};
  for (int64_t outer = 0; outer < layout.outer; ++outer) {
    const T* in = x.data<T>() + outer * layout.length * layout.inner;
    T* totals = out.mutable_data<T>() + outer * layout.inner;
    if (layout.inner == 1) {
      *totals = folder.fold(in, layout.length);
    } else {
      folder.fold_rows(totals, in, layout.length, layout.inner);
    }
  }
}

Array reduce_run(Op op, const Array& x, int first, int last) {
  const AroundAxes layout(x.shape(), first, last);
  Array out = Array::allocate({x.shape().slice(0, first) + x.shape().slice(last), x.dtype()});
  if (out.size() == 0) return out;
  if (x.dtype() == boolean) {
    op == Op::reduce_min ? fold_axes(out, x, layout, scalar::min, uint8_t{1})
                         : fold_axes(out, x, layout, scalar::max, uint8_t{0});
    return out;
  }
  visit_number(x.dtype(), [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    constexpr T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
    if (op == Op::reduce_sum) return fold_axes(out, x, layout, scalar::add, T{0});
    if (op == Op::reduce_prod) return fold_axes(out, x, layout, scalar::mul, T{1});
    if (op == Op::reduce_min) return fold_axes(out, x, layout, scalar::min, highest);
    fold_axes(out, x, layout, scalar::max, Limits::has_infinity ? -highest : Limits::min());
  });
  return out;
}

// Where each extreme first occurs. It is NaN if there is one, so the first NaN wins.
template <class T>
void find_extremes(int64_t* out, const T* in, const T* extremes, int64_t length, int64_t inner) {
  const auto matches = [](T value, T extreme) { return static_cast<int>(value == extreme) | scalar::is_nan(value); };
  with_wide_vectors([=] {
    if (inner > 1) {
      for (int64_t row = length - 1; row >= 0; --row) {
        for (int64_t i = 0; i < inner; ++i) out[i] = matches(in[row * inner + i], extremes[i]) != 0 ? row : out[i];
      }
      return;
    }
    int64_t at = 0;
    const auto skip_blocks = [&](int64_t block) {
      for (; at + block < length; at += block) {
        int found = 0;
        for (int64_t i = 0; i < block; ++i) found |= matches(in[at + i], *extremes);
        if (found != 0) break;
      }
    };
    skip_blocks(128);
    skip_blocks(32);
    while (matches(in[at], *extremes) == 0) ++at;
    *out = at;
  });
}

Array arg_reduce(Op op, const Array& x, int axis, const Spec& result) {
  const Array extremes = reduce_run(op == Op::argmin ? Op::reduce_min : Op::reduce_max, x, axis, axis + 1);
  const AroundAxes layout(x.shape(), axis, axis + 1);
  Array out = Array::zeros({result.shape, i64});
  visit_number(x.dtype(), [&]<class T>(T) {
    for (int64_t at = 0; at < out.size(); at += layout.inner) {
      find_extremes(out.mutable_data<int64_t>() + at, x.data<T>() + at * layout.length, extremes.data<T>() + at,
                    layout.length, layout.inner);
    }
  });
  return cast(out, result.dtype);
}

template <class Total, class T>
void running_sums(T* sums, const T* in, const AroundAxes& layout) {
  const int64_t inner = layout.inner, plane = layout.length * inner;
  absl::InlinedVector<Total, 16> totals(inner);
  Progress progress;
  for (int64_t outer = 0; outer < layout.outer; ++outer, in += plane, sums += plane) {
    std::copy_n(in, inner, sums);
    if (inner == 1) {
      Total total = in[0];  // in a register, off the path through memory
      progress.in_stretches(plane - 1, [&](int64_t first, int64_t count) {
        for (int64_t i = first + 1; i <= first + count; ++i)
          sums[i] = static_cast<T>(total = scalar::add(total, Total{in[i]}));
      });
      continue;
    }
    Total* row = std::copy_n(in, inner, totals.data()) - inner;
    for (int64_t at = inner; at < plane; at += inner) {
      progress.add(inner);
      for (int64_t i = 0; i < inner; ++i)
        sums[at + i] = static_cast<T>(row[i] = scalar::add(row[i], Total{in[at + i]}));
    }
  }
}

}  // namespace

Array reduce(Op op, const Array& x, const Reduction& reduction, const Spec& result) {
  if (op == Op::argmin || op == Op::argmax) return arg_reduce(op, x, std::countr_zero(reduction.axes), result);
  Array rest = x;
  for (int last = x.shape().rank(); last > 0; --last) {
    int first = last;
    while (first > 0 && reduction.reduces(first - 1)) --first;
    if (first != last) rest = reduce_run(op, rest, first, last);
    last = first;
  }
  return rest;
}

Array cumsum(const Array& x, int axis) {
  Array out = Array::allocate(x.type());
  const AroundAxes layout(x.shape(), axis, axis + 1);
  if (out.size() == 0) return out;
  if (is_running_sum_widened(x.dtype(), layout.length)) {
    running_sums<double>(out.mutable_data<float>(), x.data<float>(), layout);
  } else {
    visit_number(x.dtype(), [&]<class T>(T) { running_sums<T>(out.mutable_data<T>(), x.data<T>(), layout); });
  }
  return out;
}

}  // namespace gyre::rt
