// A reduction takes one run of adjacent axes at a time, as [outer, length, inner]. With an inner size of 1 it folds
// contiguous elements; otherwise it combines whole rows. Both halve long runs, so a sum's error grows with log n.
#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <vector>

#include "runtime/kernels/dispatch.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/long_sums.h"
#include "runtime/kernels/scalar.h"
#include "runtime/kernels/strided.h"

namespace gyre::rt {
namespace {

// Each combines scalars and vectors alike. Integers that are added or multiplied are unsigned, and so wrap.
template <Op Kind, class Terms>
void combine(Terms& total, const Terms& x) {
  if constexpr (Kind == Op::reduce_sum) {
    total += x;
  } else if constexpr (Kind == Op::reduce_prod) {
    total *= x;
  } else {
    // A NaN stays. GCC takes the vectors apart if the two choices are made in the other order.
    const Terms old = total, rival = old == old ? x : old;  // NOLINT(misc-redundant-expression)
    total = (Kind == Op::reduce_min ? old < rival : old > rival) ? old : rival;
  }
}

template <class T, Op Kind>
struct Folder {
  using Limits = std::numeric_limits<T>;
  static constexpr bool is_boolean = sizeof(T) == 1;
  static constexpr T highest = is_boolean ? 1 : Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T lowest = Limits::has_infinity ? -highest : Limits::min();
  static constexpr T identity = Kind == Op::reduce_min    ? highest
                                : Kind == Op::reduce_max  ? lowest
                                : Kind == Op::reduce_prod ? 1
                                                          : 0;
  // Independent totals. There are as many at every width of vector, so that the order is the same.
  static constexpr int64_t lanes = 256 / sizeof(T);
  static constexpr int64_t longest_chain = 64, longest_block = lanes * longest_chain;

  Progress progress;

  T fold(const T* in, int64_t count) {
    if (count <= longest_block) return fold_block(in, count);
    const int64_t half = count / 2 / lanes * lanes;
    T total = fold(in, half);
    if (!is_boolean || total == identity) combine<Kind>(total, fold(in + half, count - half));
    return total;
  }

  T fold_block(const T* in, int64_t count) {
    constexpr int64_t few = 8;
    progress.add(count);
    if (count >= few) return with_vectors([=](auto width) { return fold_in_vectors<width.bytes>(in, count); });
    T total = identity;
    for (int64_t i = 0; i < count; ++i) combine<Kind>(total, in[i]);
    return total;
  }

  void fold_rows(T* out, const T* in, int64_t rows, int64_t width) {
    if (rows > 4 * longest_chain) {
      std::vector<T> rest(width);
      fold_rows(out, in, rows / 2, width);
      fold_rows(rest.data(), in + rows / 2 * width, rows - rows / 2, width);
      return add_rows(out, rest.data(), 1, width);
    }
    std::fill_n(out, width, identity);
    add_rows(out, in, rows, width);
  }

 private:
  template <int Bytes>
  static void absorb(Vector<T, Bytes>& totals, const T* in) {
    Vector<T, Bytes> terms;
    std::memcpy(&terms, in, Bytes);
    combine<Kind>(totals, terms);
  }

  // The totals are halved until one is left, and at each size they take in as many of the terms that are left over.
  template <int Bytes>
  static T fold_in_vectors(const T* in, int64_t count) {
    constexpr int each = Bytes / sizeof(T), vectors = lanes / each;
    Vector<T, Bytes> totals[vectors];
#pragma GCC unroll 16
    for (auto& total : totals) total = Vector<T, Bytes>{} + identity;
    // Two terms meet before either waits for its total.
    for (int64_t pairs = count / (2 * lanes); pairs > 0; --pairs, in += 2 * lanes) {
#pragma GCC unroll 16
      for (int i = 0; i < vectors; ++i) {
        Vector<T, Bytes> pair;
        std::memcpy(&pair, in + i * each, Bytes);
        absorb<Bytes>(pair, in + lanes + i * each);
        combine<Kind>(totals[i], pair);
      }
    }
    return halve<Bytes, vectors>(totals, in, count);
  }

  template <int Bytes, int Vectors>
  static T halve(Vector<T, Bytes>* totals, const T* in, int64_t count) {
    constexpr int64_t each = Bytes / sizeof(T);
    if ((count & Vectors * each) != 0) {
#pragma GCC unroll 16
      for (int i = 0; i < Vectors; ++i, in += each) absorb<Bytes>(totals[i], in);
    }
    if constexpr (Vectors > 1) {
#pragma GCC unroll 8
      for (int i = 0; i < Vectors / 2; ++i) combine<Kind>(totals[i], totals[i + Vectors / 2]);
      return halve<Bytes, Vectors / 2>(totals, in, count);
    } else if constexpr (Bytes > sizeof(T)) {
      Vector<T, Bytes / 2> halves[2];
      std::memcpy(halves, totals, Bytes);
      combine<Kind>(halves[0], halves[1]);
      return halve<Bytes / 2, 1>(halves, in, count);
    } else {
      return totals[0][0];
    }
  }

  [[gnu::noinline]] void add_rows(T* totals, const T* in, int64_t rows, int64_t width) {
    for (int64_t row = 0; row < rows; ++row) {
      progress.in_stretches(width, [=](int64_t at, int64_t count) {
        with_vectors([=](auto vectors) { add_row<vectors.bytes>(totals + at, in + row * width + at, count); });
      });
    }
  }

  template <int Bytes>
  static void add_row(T* totals, const T* in, int64_t count) {
    constexpr int64_t each = Bytes / sizeof(T);
    for (; count >= each; count -= each, totals += each, in += each) {
      Vector<T, Bytes> some;
      std::memcpy(&some, totals, Bytes);
      absorb<Bytes>(some, in);
      std::memcpy(totals, &some, Bytes);
    }
    if constexpr (each > 1) add_row<Bytes / 2>(totals, in, count & (each - 1));
  }
};

template <Op Kind, class T>
void fold_axes(T* out, const T* in, const AroundAxes& layout) {
  Folder<T, Kind> folder;
  for (int64_t outer = 0; outer < layout.outer; ++outer, out += layout.inner, in += layout.length * layout.inner) {
    if (layout.inner == 1) {
      *out = folder.fold(in, layout.length);
    } else {
      folder.fold_rows(out, in, layout.length, layout.inner);
    }
  }
}

Array reduce_run(Op op, const Array& x, int first, int last) {
  const AroundAxes layout(x.shape(), first, last);
  Array out = Array::allocate({x.shape().slice(0, first) + x.shape().slice(last), x.dtype()});
  if (out.size() == 0) return out;
  const auto fold_extremes = [&]<class T>(T) {
    (op == Op::reduce_min ? fold_axes<Op::reduce_min, T> : fold_axes<Op::reduce_max, T>)(out.mutable_data<T>(),
                                                                                         x.data<T>(), layout);
  };
  if (op == Op::reduce_min || op == Op::reduce_max) {
    x.dtype() == boolean ? fold_extremes(uint8_t{}) : visit_number(x.dtype(), fold_extremes);
    return out;
  }
  visit_number(x.dtype(), [&](auto zero) {
    using T = decltype(scalar::wrapping(zero));
    (op == Op::reduce_sum ? fold_axes<Op::reduce_sum, T> : fold_axes<Op::reduce_prod, T>)(out.mutable_data<T>(),
                                                                                          x.data<T>(), layout);
  });
  return out;
}

// Only the block that holds the extreme is read twice.
template <class T, Op Kind>
int64_t find_extreme(Folder<T, Kind>& folder, const T* in, int64_t length) {
  constexpr int64_t block = Folder<T, Kind>::longest_block;
  T extreme = folder.fold_block(in, std::min(block, length));
  int64_t start = 0;
  for (int64_t at = block; at < length && !scalar::is_nan(extreme); at += block) {
    const T before = extreme;
    combine<Kind>(extreme, folder.fold_block(in + at, std::min(block, length - at)));
    if (extreme != before) start = at;
  }
  // The extreme is NaN if there is one.
  if (scalar::is_nan(extreme)) return std::find_if(in + start, in + length - 1, scalar::is_nan<T>) - in;
  using Index = std::make_signed_t<typename Bits<sizeof(T)>::Word>;
  return start +
         with_vectors([extreme, terms = in + start, count = static_cast<Index>(std::min(block, length - start))] {
           Index most_left = 1;
           for (Index i = 0; i < count; ++i) most_left = std::max(most_left, (count - i) & -Index{terms[i] == extreme});
           return count - most_left;
         });
}

template <class T, Op Kind>
void find_extremes(int64_t* out, const T* in, const AroundAxes& layout) {
  const int64_t inner = layout.inner;
  Folder<T, Kind> folder;
  std::vector<T> extremes(inner == 1 ? 0 : inner);
  for (int64_t outer = 0; outer < layout.outer; ++outer, out += inner, in += layout.length * inner) {
    if (inner == 1) {
      *out = find_extreme(folder, in, layout.length);
      continue;
    }
    folder.fold_rows(extremes.data(), in, layout.length, inner);
    for (int64_t row = layout.length - 1; row >= 0; --row) {
      with_vectors([=, terms = in + row * inner, wanted = extremes.data()] {
        for (int64_t i = 0; i < inner; ++i)
          out[i] = (int{terms[i] == wanted[i]} | scalar::is_nan(terms[i])) != 0 ? row : out[i];
      });
      folder.progress.add(inner);
    }
  }
}

Array arg_reduce(Op op, const Array& x, int axis, const Spec& result) {
  constexpr int64_t short_row = 32;
  if (const auto [outer, length, inner] = AroundAxes(x.shape(), axis, axis + 1);
      inner > 1 && inner < std::min(short_row, length)) {
    const Array columns =
        transpose(x.reshaped({outer, length, inner}), {{0, 2, 1}}, {{outer, inner, length}, x.dtype()});
    return arg_reduce(op, columns, 2, result);
  }
  Array out = Array::zeros({result.shape, i64});
  if (out.size() == 0) return cast(out, result.dtype);
  visit_number(x.dtype(), [&]<class T>(T) {
    const auto find = op == Op::argmin ? find_extremes<T, Op::reduce_min> : find_extremes<T, Op::reduce_max>;
    find(out.mutable_data<int64_t>(), x.data<T>(), AroundAxes(x.shape(), axis, axis + 1));
  });
  return cast(out, result.dtype);
}

template <class Total, class T>
void running_sums(T* sums, const T* in, const AroundAxes& layout) {
  constexpr int64_t short_row = 8;
  const int64_t inner = layout.inner, plane = layout.length * inner;
  absl::InlinedVector<Total, 16> totals(inner);
  Total* row = totals.data();
  Progress progress;
  for (int64_t outer = 0; outer < layout.outer; ++outer, in += plane, sums += plane) {
    for (int64_t i = 0; i < inner; ++i) row[i] = sums[i] = in[i];
    // Short rows go by columns, whose totals stay in a register.
    for (int64_t i = 0; i < inner && inner < short_row; ++i) {
      progress.in_stretches(layout.length - 1, [=](int64_t first, int64_t count) {
        Total total = row[i];
#pragma GCC unroll 4
        for (int64_t step = first + 1; step <= first + count; ++step) {
          sums[step * inner + i] = static_cast<T>(total = scalar::add(total, Total{in[step * inner + i]}));
        }
        row[i] = total;
      });
    }
    for (int64_t at = inner; at < plane && inner >= short_row; at += inner) {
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
