// Gathers and scatters first turn their indices into row numbers, so every fault is raised before anything is written.
#include <algorithm>
#include <cstring>

#include "runtime/graph/type_rules.h"
#include "runtime/kernels/dispatch.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/long_sums.h"
#include "runtime/kernels/scalar.h"
#include "runtime/kernels/strided.h"

namespace gyre::rt {
namespace {

constexpr int64_t no_row = -1;

// The position that stands in for an index that is out of range, or no_row.
[[gnu::noinline]] int64_t out_of_range(const Site& site, Bounds bounds, int64_t index, int64_t size, int axis) {
  if (bounds == Bounds::zero) return no_row;
  ensure(bounds != Bounds::proven, "an index that was proven to be in range is not");
  if (bounds == Bounds::raise || size == 0) throw_index_error(site, index, size, axis);
  return index < 0 ? 0 : size - 1;
}

template <class Index>
void add_coordinate(const Site& site, Array& row_numbers, const Array& indices, int64_t size, int axis, Bounds bounds) {
  const Rows<1> rows(row_numbers.shape(), {dense_strides(indices.shape(), row_numbers.shape().rank())});
  const int64_t wrap = bounds == Bounds::proven ? 0 : size, count = rows.length(), step = rows.step(0);
  auto* out = row_numbers.mutable_data<int64_t>();
  Progress progress;
  rows.for_each([&](const Rows<1>::Offsets& offsets) {
    const Index* in = indices.data<Index>() + offsets[0];
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = in[i * step];
      int64_t position = index < 0 ? index + wrap : index;
      if (position < 0 || position >= size) position = out_of_range(site, bounds, index, size, axis);
      out[i] = (out[i] | position) < 0 ? no_row : out[i] * size + position;
    }
    out += count;
    progress.add(count);
  });
}

// For each position of the broadcast indices, a row of the indexed axes flattened, or no_row.
Array row_numbers(const Site& site, const Shape& data, ArraySpan indices, Indexing indexing) {
  Shape shape;
  for (const Array& index : indices) shape = *broadcast_shapes(shape, index.shape());
  Array rows = Array::zeros({shape, i64});
  int axis = indexing.axis;
  for (const Array& index : indices) {
    const auto add = index.dtype() == i32 ? add_coordinate<int32_t> : add_coordinate<int64_t>;
    add(site, rows, index, data[axis], axis, indexing.bounds);
    ++axis;
  }
  return rows;
}

// Calls visit(offset in the data, or no_row; offset in the gathered array) for each row, in elements.
template <class Visit>
void for_each_indexed_row(const AroundAxes& data, const Array& rows, Visit visit) {
  if (data.inner == 0) return;
  const int64_t inner = data.inner;
  int64_t gathered = 0;
  for (int64_t outer = 0; outer < data.outer; ++outer) {
    const int64_t first = outer * data.length;
    for (const int64_t row : rows.elements<int64_t>()) {
      visit(row == no_row ? no_row : (first + row) * inner, gathered);
      gathered += inner;
    }
  }
}

template <class Element>
void copy_row(Element* to, const Element* from, int64_t count) {
  if (count == 1) {
    *to = *from;
  } else {
    std::memcpy(to, from, count * sizeof(Element));
  }
}

}  // namespace

Array gather(const Site& site, const Array& data, ArraySpan indices, Indexing indexing, const Spec& result) {
  const Array rows = row_numbers(site, data.shape(), indices, indexing);
  const AroundAxes layout(data.shape(), indexing.axis, indexing.axis + static_cast<int>(indices.size()));
  Array out = indexing.bounds == Bounds::zero ? Array::zeros(result) : Array::allocate(result);
  visit_width(result.dtype, [&]<class Element>(Element) {
    for_each_indexed_row(layout, rows,
                         [to = out.mutable_data<Element>(), from = data.data<Element>(), count = layout.inner,
                          progress = Progress()](int64_t source, int64_t target) mutable {
                           if (source != no_row) copy_row(to + target, from + source, count);
                           progress.add(count);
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
  base.make_unique();
  const auto combine_rows = [&]<class T>(T, auto combine) {
    for_each_indexed_row(layout, rows,
                         [&, to = base.mutable_data<T>(), from = values.data<T>()](int64_t target, int64_t source) {
                           if (target != no_row) combine(to + target, from + source, layout.inner);
                         });
  };
  if (site.op == Op::scatter) {
    return visit_width(base.dtype(), [&]<class Element>(Element kind) { combine_rows(kind, copy_row<Element>); });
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
