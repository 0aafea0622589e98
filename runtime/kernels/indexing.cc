// Gathers and scatters first turn their indices into row numbers, so every fault is raised before anything is written.
#include <algorithm>
#include <type_traits>

#include "runtime/graph/type_rules.h"
#include "runtime/kernels/dispatch.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/long_sums.h"
#include "runtime/kernels/scalar.h"
#include "runtime/kernels/strided.h"

namespace gyre::rt {
namespace {

// So negative that no sum of coordinates makes it a row, and not so negative that a sum of several overflows.
constexpr int64_t no_row = -2 * max_array_bytes;

bool lies_within(const Array& indices, int64_t size) {
  uint64_t highest = 0;
  Progress().in_stretches(indices.size(), [&](int64_t first, int64_t count) {
    highest = with_vectors([in = indices.data<int64_t>() + first, count, most = highest]() mutable {
      for (int64_t i = 0; i < count; ++i) most = std::max(most, static_cast<uint64_t>(in[i]));
      return most;
    });
  });
  return highest < static_cast<uint64_t>(size);
}

// The position that stands in for an index that is out of range, or no_row.
[[gnu::noinline]] int64_t out_of_range(const Site& site, Bounds bounds, int64_t index, int64_t size, int axis) {
  if (bounds == Bounds::zero) return no_row;
  ensure(bounds != Bounds::proven, "an index that was proven to be in range is not");
  if (bounds == Bounds::raise || size == 0) throw_index_error(site, index, size, axis);
  return index < 0 ? 0 : size - 1;
}

// Each index's position along an axis, times the axis's stride; or no_row.
Array coordinates(const Site& site, const Array& given, int axis, int64_t size, int64_t stride, Bounds bounds) {
  Array indices = cast(given, i64);
  const bool is_plain = lies_within(indices, size);
  if (is_plain && stride == 1) return indices;
  Array scaled = Array::allocate(indices.type());
  const auto* in = indices.data<int64_t>();
  auto* out = scaled.mutable_data<int64_t>();
  const int64_t wrap = bounds == Bounds::proven ? 0 : size;
  Progress().in_stretches(indices.size(), [&](int64_t first, int64_t count) {
    if (is_plain)
      return map_elements([stride](int64_t index) { return index * stride; }, count, out + first, in + first);
    for (int64_t i = first; i < first + count; ++i) {
      int64_t position = in[i] + (wrap & in[i] >> 63);
      if (position < 0 || position >= size) position = out_of_range(site, bounds, in[i], size, axis);
      out[i] = position < 0 ? no_row : position * stride;
    }
  });
  return scaled;
}

// For each position of the broadcast indices, a row of the indexed axes flattened, or a negative number for none.
Array row_numbers(const Site& site, const Shape& data, ArraySpan indices, Indexing indexing) {
  Shape shape;
  for (const Array& index : indices) shape = *broadcast_shapes(shape, index.shape());
  if (shape.elements() == 0) return Array::allocate({shape, i64});
  const int end = indexing.axis + static_cast<int>(indices.size());
  Array rows;
  for (int axis = indexing.axis; axis < end; ++axis) {
    const int64_t stride = data.slice(axis + 1, end).elements();
    const Array own = coordinates(site, indices[axis - indexing.axis], axis, data[axis], stride, indexing.bounds);
    rows = rows ? elementwise({Op::add}, {rows, own}, {*broadcast_shapes(rows.shape(), own.shape()), i64}) : own;
  }
  return rows;
}

// Calls visit(offset in the data, offset in the gathered array, count) on runs of elements that cover each row. Those
// that meet in the data come in order. `inner` is a constant for rows of one element.
template <class Size, class Visit>
void for_each_run(const AroundAxes& data, Size inner, const Array& rows, Visit visit) {
  constexpr int64_t few = 8, strip = 128;
  const int64_t count = rows.size(), length = data.length, outers = data.outer;
  const auto* numbers = rows.data<int64_t>();
  Progress progress;
  if (count < few && inner == 1) {
    for (int64_t first = 0; first < outers; first += strip, progress.add(strip * count)) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t row = numbers[i], last = row < 0 ? first : std::min(first + strip, outers);
        for (int64_t outer = first; outer < last; ++outer) visit(outer * length + row, outer * count + i, 1);
      }
    }
    return;
  }
  for (int64_t at = 0; at < inner; at += Progress::stretch) {
    const int64_t size = inner == 1 ? 1 : std::min(Progress::stretch, inner - at), batch = Progress::stretch / size;
    for (int64_t outer = 0; outer < outers; ++outer) {
      for (int64_t first = 0; first < count; first += batch) {
        const int64_t last = std::min(first + batch, count);
#pragma GCC unroll 2
        for (int64_t i = first; i < last; ++i) {
          if (numbers[i] >= 0)
            visit((outer * length + numbers[i]) * inner + at, (outer * count + i) * inner + at, size);
        }
        progress.add((last - first) * size);
      }
    }
  }
}

template <class Visit>
void for_each_indexed_run(const AroundAxes& data, const Array& rows, const Visit& visit) {
  if (rows.size() == 0) return;
  if (data.inner == 1) return for_each_run(data, std::integral_constant<int64_t, 1>{}, rows, visit);
  for_each_run(data, data.inner, rows, visit);
}

}  // namespace

Array gather(const Site& site, const Array& data, ArraySpan indices, Indexing indexing, const Spec& result) {
  const Array rows = row_numbers(site, data.shape(), indices, indexing);
  const AroundAxes layout(data.shape(), indexing.axis, indexing.axis + static_cast<int>(indices.size()));
  Array out = indexing.bounds == Bounds::zero ? Array::zeros(result) : Array::allocate(result);
  visit_width(result.dtype, [&]<class Element>(Element) {
    auto* to = out.mutable_data<Element>();
    const auto* from = data.data<Element>();
    for_each_indexed_run(layout, rows, [=](int64_t source, int64_t target, int64_t count) {
      copy_elements(to + target, from + source, count);
    });
  });
  return out;
}

void scatter(const Site& site, Array& base, const Array& updates, ArraySpan indices, Indexing indexing) {
  const Shape shape = base.shape();
  const int first = indexing.axis, last = first + static_cast<int>(indices.size());
  const Array rows = row_numbers(site, shape, indices, indexing);
  const Array values = broadcast(updates, shape.slice(0, first) + rows.shape() + shape.slice(last));
  if (site.op == Op::scatter_add && is_scattered_sum_widened(base.dtype(), rows.size(), values.size(), base.size())) {
    Array wide = cast(base, f64);
    scatter(site, wide, cast(updates, f64), indices, indexing);
    base = cast(wide, f32);
    return;
  }
  const AroundAxes layout(shape, first, last);
  make_writable(base);
  const auto combine_rows = [&]<class T>(T, auto combine) {
    T* to = base.mutable_data<T>();
    const T* from = values.data<T>();
    for_each_indexed_run(layout, rows, [=](int64_t target, int64_t source, int64_t count) {
      combine(to + target, from + source, count);
    });
  };
  if (site.op == Op::scatter) {
    return visit_width(base.dtype(), [&]<class T>(T kind) {
      combine_rows(kind, [](T* to, const T* from, int64_t count) { copy_elements(to, from, count); });
    });
  }
  visit_number(base.dtype(), [&]<class T>(T kind) {
    combine_rows(kind, [](T* to, const T* from, int64_t count) {
      for (int64_t i = 0; i < count; ++i) to[i] = scalar::add(to[i], from[i]);
    });
  });
}

Array check_index(ArraySpan operands, const IndexCheck& check, const Spec& result, Location where) {
  const Site site{check.origin.op, where, check.origin.loop};
  const Array indices = cast(broadcast(operands[0], result.shape), i64);
  const Array active = broadcast(operands.size() > 1 ? operands[1] : Array::scalar(true), result.shape);
  Array out = Array::allocate(indices.type());
  for (int64_t i = 0; i < out.size(); ++i) {
    out.mutable_data<int64_t>()[i] =
        active.data<uint8_t>()[i] != 0 ? checked_index(site, indices.data<int64_t>()[i], check.size, check.axis) : 0;
  }
  return cast(out, result.dtype);
}

}  // namespace gyre::rt
