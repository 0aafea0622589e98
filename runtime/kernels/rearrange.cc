// Every rearrangement is one or more copies from one strided view to another.
#include <cstring>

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

// It may be stopped halfway, unless it updates a target that someone holds.
void copy_view(Array& target, const View& to, const Array& source, const Strides& from, int64_t from_offset = 0,
               bool may_stop = true) {
  const Rows<2> rows(to.shape, {to.strides, from});
  const int64_t out_step = rows.step(0), in_step = rows.step(1);
  Progress progress;
  visit_width(target.dtype(), [&]<class Element>(Element) {
    rows.for_each([&](const Rows<2>::Offsets& offsets) {
      const auto copy = [&, out_step, in_step](int64_t first, int64_t count) {
        Element* out = target.mutable_data<Element>() + to.offset + offsets[0] + first * out_step;
        const Element* in = source.data<Element>() + from_offset + offsets[1] + first * in_step;
        if (out_step == 1 && in_step == 1) {
          std::memcpy(out, in, count * sizeof(Element));
        } else if (out_step == 1 && in_step == 0) {
          const auto word = in->word;
          for (int64_t i = 0; i < count; ++i) out[i].word = word;
        } else {
          for (int64_t i = 0; i < count; ++i) out[i * out_step] = in[i * in_step];
        }
      };
      may_stop ? progress.in_stretches(rows.length(), copy) : copy(0, rows.length());
    });
  });
}

// Broadcasts the source over the view.
void fill_view(Array& target, const View& to, const Array& source, bool may_stop = true) {
  copy_view(target, to, source, dense_strides(source.shape(), to.shape.rank()), 0, may_stop);
}

}  // namespace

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
  base.make_unique();
  fill_view(base, part_of(base.shape(), window), update, /*may_stop=*/false);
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
