#include <gyre/ops.h>

#include <algorithm>

#include "frontend/control/scalars.h"
#include "frontend/ops/support.h"
#include "runtime/graph/builder.h"
#include "runtime/graph/type_rules.h"

namespace gyre {
namespace {

Tensor permuted(const Tensor& x, const rt::PerAxis<int>& axes, const OpCall& call) {
  if (std::ssize(axes) == x.rank() && std::ranges::is_sorted(axes)) return x;
  return apply(Op::transpose, {x}, rt::Permutation{axes}, call.where);
}

// Multiplies an axis by `count`, with the copies of the whole axis, or else of each element, side by side.
Tensor stretched(const Tensor& x, int axis, int64_t count, bool whole, const OpCall& call) {
  if (count < 0) call.fail<ValueError>("a count of {} is negative", count);
  if (count == 1) return x;
  const int copy_axis = whole ? axis : axis + 1;
  const Tensor copies = Sizes()
                            .add(x, 0, copy_axis)
                            .add(count)
                            .add(x, copy_axis, x.rank())
                            .broadcast(frontend::insert_axes(x, 1U << copy_axis, call.where), call.where);
  const int64_t size = Shape{x.partial_shape()[axis], count}.elements();
  return Sizes().add(x, 0, axis).add(size).add(x, axis + 1, x.rank()).reshape(copies, call.where);
}

Tensor triangle(const Operand& operand, int64_t diagonal, bool lower) {
  const OpCall call{lower ? "tril" : "triu", operand.where()};
  const Tensor x = to_tensor(operand);
  if (x.rank() < 2) call.fail<ShapeError>("shape {} has fewer than two axes", x.partial_shape());
  const Tensor above = frontend::positions_along(x, x.rank() - 1, 0, call.where) -
                       frontend::positions_along(x, x.rank() - 2, 1, call.where);
  return where(call(lower ? above <= diagonal : above >= diagonal), x, false);
}

}  // namespace

Tensor reshape(const Operand& x, const Shape& shape) { return Sizes(shape).reshape(to_tensor(x), x.where()); }

Tensor reshape_like(const Operand& x, const Operand& like) {
  return Sizes(to_tensor(like)).reshape(to_tensor(x), x.where());
}

Tensor flatten(const Operand& x) {
  const Tensor tensor = to_tensor(x);
  return tensor.rank() == 1 ? tensor : reshape(x, {-1});
}

Tensor expand_dims(const Operand& x, const Axes& axes) {
  const OpCall call{"expand_dims", x.where()};
  const Tensor tensor = to_tensor(x);
  const uint32_t mask = axes.is_all() ? 0 : call.mask(axes, tensor.rank() + static_cast<int>(axes.named().size()));
  return frontend::insert_axes(tensor, mask, call.where);
}

Tensor squeeze(const Operand& x, const Axes& axes) {
  const OpCall call{"squeeze", x.where()};
  const Tensor tensor = to_tensor(x);
  uint32_t mask = 0;
  for (const int axis : call.axes(axes, tensor.rank())) {
    const int64_t size = tensor.partial_shape()[axis];
    if (axes.is_all() && size == any_dim) {
      call.fail<ShapeError>("which sizes of {} are 1 is not known while tracing; name the axes",
                            tensor.partial_shape());
    }
    if (size == 1 || size == any_dim) {
      mask |= 1U << axis;
    } else if (!axes.is_all()) {
      call.fail<ShapeError>("axis {} of shape {} does not have size 1", axis, tensor.partial_shape());
    }
  }
  return frontend::remove_axes(tensor, mask, call.where);
}

Tensor broadcast_to(const Operand& x, const Shape& shape) { return Sizes(shape).broadcast(to_tensor(x), x.where()); }

Tensor broadcast_like(const Operand& x, const Operand& like) {
  return Sizes(to_tensor(like)).broadcast(to_tensor(x), x.where());
}

Tensor transpose(const Operand& x, const Axes& axes) {
  const OpCall call{"transpose", x.where()};
  const Tensor tensor = to_tensor(x);
  rt::PerAxis<int> order = call.axes(axes, tensor.rank());
  if (axes.is_all()) std::ranges::reverse(order);
  return permuted(tensor, order, call);
}

Tensor swapaxes(const Operand& x, int first, int second) {
  const OpCall call{"swapaxes", x.where()};
  const Tensor tensor = to_tensor(x);
  rt::PerAxis<int> order = call.axes({}, tensor.rank());
  std::swap(order[call.axis(first, tensor.rank())], order[call.axis(second, tensor.rank())]);
  return permuted(tensor, order, call);
}

Tensor moveaxis(const Operand& x, int from, int to) {
  const OpCall call{"moveaxis", x.where()};
  const Tensor tensor = to_tensor(x);
  const int source = call.axis(from, tensor.rank()), target = call.axis(to, tensor.rank());
  rt::PerAxis<int> order = call.axes({}, tensor.rank());
  order.erase(order.begin() + source);
  order.insert(order.begin() + target, source);
  return permuted(tensor, order, call);
}

Tensor flip(const Operand& x, const Axes& axes) {
  const OpCall call{"flip", x.where()};
  const Tensor tensor = to_tensor(x);
  rt::Window window{rt::PerAxis<rt::Range>(tensor.rank())};
  for (const int axis : call.axes(axes, tensor.rank())) window.ranges[axis].step = -1;
  return apply(Op::slice, {tensor}, window, call.where);
}

Tensor roll(const Operand& x, const Operand& shift, int axis) {
  const OpCall call{"roll", x.where()};
  const Tensor tensor = to_tensor(x);
  const int along = call.axis(axis, tensor.rank());
  const int64_t size = tensor.partial_shape()[along];
  const Tensor places = frontend::as_integer("roll", "the shift", shift);
  if (size == any_dim || places.is_traced()) {
    const Tensor length = maximum(apply(Op::dim, {tensor}, rt::Axis{along}, call.where), 1);
    const Tensor positions = frontend::positions_along(tensor, along, 0, call.where);
    return take(x, positions - astype(places % length, positions.dtype()), along);
  }
  const int64_t cut = size == 0 ? 0 : -(places.item<int64_t>(call.where) % size);
  return concatenate({frontend::slice_axis(tensor, along, {.start = cut}, call.where),
                      frontend::slice_axis(tensor, along, {.stop = cut}, call.where)},
                     along, call.where);
}

Tensor concatenate(const std::vector<Tensor>& parts, int axis, std::source_location where) {
  const OpCall call{"concatenate", where};
  if (parts.empty()) call.fail<ValueError>("there is nothing to join; give at least one tensor");
  DType dtype = parts[0].dtype();
  for (const Tensor& part : parts) dtype = call.promote(dtype, part.dtype());
  absl::InlinedVector<Tensor, 4> operands;
  for (const Tensor& part : parts) operands.push_back(to_tensor(call(part), dtype));
  return apply(Op::concatenate, operands, rt::Axis{call.axis(axis, parts[0].rank())}, where);
}

Tensor stack(const std::vector<Tensor>& parts, int axis, std::source_location where) {
  const OpCall call{"stack", where};
  if (parts.empty()) call.fail<ValueError>("there is nothing to join; give at least one tensor");
  const int along = call.axis(axis, parts[0].rank() + 1);
  std::vector<Tensor> layers;
  layers.reserve(parts.size());
  for (const Tensor& part : parts) {
    if (!rt::compatible(part.partial_shape(), parts[0].partial_shape())) {
      call.fail<ShapeError>("shapes {} and {} differ; broadcast or pad them to one", parts[0].partial_shape(),
                            part.partial_shape());
    }
    layers.push_back(frontend::insert_axes(part, 1U << along, where));
  }
  return concatenate(layers, along, where);
}

std::vector<Tensor> split(const Operand& x, int64_t count, int axis) {
  const OpCall call{"split", x.where()};
  const Tensor tensor = to_tensor(x);
  const int along = call.axis(axis, tensor.rank());
  const int64_t size = tensor.partial_shape()[along];
  if (count <= 0) call.fail<ValueError>("a count of {} is not positive", count);
  if (static_cast<size_t>(count) > rt::max_graph_values)
    call.fail<LimitError>("{} parts are too many; use reshape", count);
  if (size != any_dim && size % count != 0) {
    call.fail<ShapeError>("axis {} of shape {} does not make {} equal parts; use split_at", along,
                          tensor.partial_shape(), count);
  }
  std::vector<Tensor> parts;
  parts.reserve(count);
  if (size != any_dim) {
    for (int64_t i = 0, each = size / count; i < count; ++i) {
      parts.push_back(frontend::slice_axis(tensor, along, {i * each, (i + 1) * each}, call.where));
    }
    return parts;
  }
  // The parts' size is unknown too, so let a reshape infer it.
  const Tensor grouped = Sizes()
                             .add(tensor, 0, along)
                             .add(count)
                             .add(any_dim)
                             .add(tensor, along + 1, tensor.rank())
                             .reshape(tensor, call.where);
  for (int64_t i = 0; i < count; ++i) {
    parts.push_back(squeeze(call(frontend::slice_axis(grouped, along, {i, i + 1}, call.where)), along));
  }
  return parts;
}

std::vector<Tensor> split_at(const Operand& x, const std::vector<int64_t>& positions, int axis) {
  const OpCall call{"split_at", x.where()};
  const Tensor tensor = to_tensor(x);
  const int along = call.axis(axis, tensor.rank());
  std::vector<Tensor> parts;
  parts.reserve(positions.size() + 1);
  int64_t start = 0;
  for (const int64_t stop : positions) {
    parts.push_back(frontend::slice_axis(tensor, along, {start, stop}, call.where));
    start = stop;
  }
  parts.push_back(frontend::slice_axis(tensor, along, {start}, call.where));
  return parts;
}

Tensor pad(const Operand& x, const std::vector<std::pair<int64_t, int64_t>>& widths, const Operand& fill) {
  rt::Padding padding;
  for (const auto& [before, after] : widths) {
    padding.before.push_back(before);
    padding.after.push_back(after);
  }
  return apply(Op::pad, {to_tensor(x), to_tensor(fill, x.dtype())}, padding, x.where());
}

Tensor tile(const Operand& x, const Shape& counts) {
  const OpCall call{"tile", x.where()};
  const Tensor tensor = to_tensor(x);
  Tensor tiled = frontend::insert_axes(tensor, (1U << std::max(counts.rank() - tensor.rank(), 0)) - 1, call.where);
  for (int back = 1; back <= counts.rank(); ++back) {
    tiled = stretched(tiled, tiled.rank() - back, counts[-back], true, call);
  }
  return tiled;
}

Tensor repeat(const Operand& x, int64_t count, int axis) {
  const OpCall call{"repeat", x.where()};
  const Tensor tensor = to_tensor(x);
  return stretched(tensor, call.axis(axis, tensor.rank()), count, false, call);
}

Tensor tril(const Operand& x, int64_t diagonal) { return triangle(x, diagonal, true); }
Tensor triu(const Operand& x, int64_t diagonal) { return triangle(x, diagonal, false); }

Tensor diagonal(const Operand& x) {
  const OpCall call{"diagonal", x.where()};
  const Tensor tensor = to_tensor(x);
  if (tensor.rank() < 2) call.fail<ShapeError>("shape {} has fewer than two axes; use diag", tensor.partial_shape());
  const int64_t size = std::min(tensor.partial_shape()[-2], tensor.partial_shape()[-1]);
  if (size == any_dim)
    call.fail<ShapeError>("the last two sizes of {} must be known while tracing", tensor.partial_shape());
  const Tensor positions = arange(size);
  return tensor(ellipsis, positions, positions);
}

Tensor diag(const Operand& x) {
  const OpCall call{"diag", x.where()};
  const Tensor vector = to_tensor(x);
  if (vector.rank() != 1) call.fail<ShapeError>("shape {} is not a vector; use diagonal", vector.partial_shape());
  const Tensor rows = frontend::positions_along(vector, 0, 1, call.where);
  return where(rows == frontend::positions_along(vector, 0, 0, call.where), vector, false);
}

}  // namespace gyre
