// Every rearrangement is one or more copies from one strided view to another.
#include <cstdlib>
#include <utility>

#include "runtime/kernels/dispatch.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/strided.h"

namespace gyre::rt {
namespace {

struct View {
  Shape shape;
  Strides strides;
  int64_t offset = 0;
};

View whole(const Shape& shape) { return {shape, dense_strides(shape)}; }

View part_of(const Shape& shape, const PerAxis<Run>& runs) {
  View view = whole(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    view.shape[axis] = runs[axis].count;
    view.offset += runs[axis].start * view.strides[axis];
    view.strides[axis] *= runs[axis].step;
  }
  return view;
}

View part_of(const Shape& shape, const Window& window) {
  PerAxis<Run> runs;
  for (int axis = 0; axis < shape.rank(); ++axis) runs.push_back(window.ranges[axis].resolve(shape[axis]));
  return part_of(shape, runs);
}

// One axis of a copy. Its steps are in elements.
struct CopiedAxis {
  int64_t size, out_step, in_step;
};

template <class Element>
void copy_run(Element* out, const Element* in, CopiedAxis run) {
  const auto [count, out_step, in_step] = run;
  if (out_step == 1 && in_step == 1) {
    copy_elements(out, in, count);
  } else if (out_step == 1 && in_step == 0) {
    fill_elements(out, count, *in);
  } else {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) out[i * out_step] = in[i * in_step];
  }
}

// Short rows are copied down their columns. That, like a transposition, comes back to each line of the cache several
// times, and so goes by strips whose lines stay there.
template <class Element>
void copy_plane(Element* out, const Element* in, CopiedAxis across, CopiedAxis along, Progress& progress) {
  constexpr int64_t short_row = 8, strip = 128;
  if (along.size < short_row && across.size > along.size) std::swap(across, along);
  const bool comes_back =
      std::abs(across.in_step) < std::abs(along.in_step) || std::abs(across.out_step) < std::abs(along.out_step);
  const int64_t width = comes_back && across.size > 1 ? strip : Progress::stretch;
  for (int64_t at = 0; at < along.size; at += width) {
    const CopiedAxis run{std::min(width, along.size - at), along.out_step, along.in_step};
    for (int64_t row = 0; row < across.size; ++row) {
      copy_run(out + row * across.out_step + at * run.out_step, in + row * across.in_step + at * run.in_step, run);
      progress.add(run.size);
    }
  }
}

void copy_view(Array& target, const View& to, const Array& source, const Strides& from, int64_t from_offset = 0) {
  const Rows<2> rows(to.shape, {to.strides, from});
  const CopiedAxis across{rows.height(), rows.row_step(0), rows.row_step(1)},
      along{rows.length(), rows.step(0), rows.step(1)};
  Progress progress;
  visit_width(target.dtype(), [&]<class Element>(Element) {
    rows.for_each_plane([&](const Rows<2>::Offsets& offsets) {
      copy_plane(target.mutable_data<Element>() + to.offset + offsets[0],
                 source.data<Element>() + from_offset + offsets[1], across, along, progress);
    });
  });
}

// Broadcasts the source over the view.
void fill_view(Array& target, const View& to, const Array& source) {
  copy_view(target, to, source, dense_strides(source.shape(), to.shape.rank()));
}

}  // namespace

void make_writable(Array& x) {
  if (x.is_unique()) return;
  Array copy = Array::allocate(x.type());
  fill_view(copy, whole(x.shape()), x);
  x = std::move(copy);
}

Array broadcast(const Array& x, const Shape& shape) {
  if (shape.elements() == x.size()) return x.reshaped(shape);
  Array out = Array::allocate({shape, x.dtype()});
  fill_view(out, whole(shape), x);
  return out;
}

Array transpose(const Array& x, const Permutation& permutation, const Spec& result) {
  const Strides original = dense_strides(x.shape());
  Strides permuted{};
  for (size_t axis = 0; axis < permutation.axes.size(); ++axis) permuted[axis] = original[permutation.axes[axis]];
  Array out = Array::allocate(result);
  copy_view(out, whole(result.shape), x, permuted);
  return out;
}

Array slice(const Array& x, const Window& window, const Spec& result) {
  const View from = part_of(x.shape(), window);
  Array out = Array::allocate(result);
  copy_view(out, whole(result.shape), x, from.strides, from.offset);
  return out;
}

void update_slice(Array& base, const Array& update, const Window& window) {
  make_writable(base);
  fill_view(base, part_of(base.shape(), window), update);
}

Array pad(const Array& x, const Array& fill, const Padding& padding, const Spec& result) {
  Array out = Array::allocate(result);
  View inside = whole(result.shape);
  for (int axis = 0; axis < result.shape.rank(); ++axis) {
    View margin = inside;
    margin.shape[axis] = padding.before[axis];
    fill_view(out, margin, fill);
    margin.offset += (padding.before[axis] + x.shape()[axis]) * inside.strides[axis];
    margin.shape[axis] = padding.after[axis];
    fill_view(out, margin, fill);
    inside.offset += padding.before[axis] * inside.strides[axis];
    inside.shape[axis] = x.shape()[axis];
  }
  fill_view(out, inside, x);
  return out;
}

Array concatenate(ArraySpan parts, int axis, const Spec& result) {
  Array out = Array::allocate(result);
  View place = whole(result.shape);
  for (const Array& part : parts) {
    place.shape = part.shape();
    fill_view(out, place, part);
    place.offset += part.shape()[axis] * place.strides[axis];
  }
  return out;
}

Array assemble(ArraySpan parts, const Assembly& assembly, const Spec& result) {
  Array out = Array::allocate(result);
  for (size_t i = 0; i < parts.size(); ++i) fill_view(out, part_of(result.shape, assembly.places[i]), parts[i]);
  return out;
}

}  // namespace gyre::rt
