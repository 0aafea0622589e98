// Each of these is one gather or scatter with an index operand for each axis. An axis that is only followed, such as a
// batch axis, is indexed by its own positions, which the compiler sees through.
#include <gyre/ops.h>

#include "frontend/ops/integers.h"
#include "frontend/ops/support.h"
#include "runtime/graph/type_rules.h"

namespace gyre {
namespace {

Tensor as_indices(const Operand& indices, const OpCall& call) {
  if (!is_integer(indices.dtype())) {
    call.fail<DTypeError>("indices must be integers, not {}; convert them with astype", indices.dtype());
  }
  return frontend::as_signed(indices);
}

// Data, and coordinates for its axes from `first_axis` on.
struct Lookup {
  OpCall call;
  Tensor data;
  OutOfRange out_of_range;
  int first_axis = 0;
  absl::InlinedVector<Tensor, 4> coordinates;

  Tensor gather() const { return with_coordinates(Op::gather, {data}); }
  Tensor scatter(Op op, const Operand& updates) const {
    return with_coordinates(op, {data, to_tensor(updates, data.dtype())});
  }

  Tensor with_coordinates(Op op, absl::InlinedVector<Tensor, 4> operands) const {
    for (const Tensor& coordinate : coordinates) operands.push_back(coordinate);
    const rt::Bounds bounds = out_of_range == OutOfRange::clamp  ? rt::Bounds::clamp
                              : out_of_range == OutOfRange::zero ? rt::Bounds::zero
                                                                 : rt::Bounds::raise;
    return apply(op, operands, rt::Indexing{first_axis, bounds}, call.where);
  }
};

Lookup lookup_along(std::string_view name, const Operand& x, const Operand& indices, int axis,
                    OutOfRange out_of_range) {
  Lookup lookup{{name, x.where()}, to_tensor(x), out_of_range};
  const OpCall& call = lookup.call;
  const Tensor &data = lookup.data, index = as_indices(indices, call);
  const int rank = data.rank(), along = call.axis(axis, rank);
  Shape others = data.partial_shape();
  others[along] = 1;
  if (index.rank() != rank || !rt::broadcast_shapes(others, index.partial_shape())) {
    call.fail<ShapeError>("data {} and indices {} must have one rank, and broadcast except along axis {}",
                          data.partial_shape(), index.partial_shape(), along);
  }
  for (int each = 0; each < rank; ++each) {
    lookup.coordinates.push_back(each == along ? index
                                               : frontend::positions_along(data, each, rank - 1 - each, call.where));
  }
  return lookup;
}

void check_tuple_shapes(const Shape& data, const Shape& indices, int batch_dims, const OpCall& call) {
  if (indices.rank() == 0) call.fail<ShapeError>("the indices are a scalar; their last axis must hold coordinates");
  if (batch_dims < 0 || batch_dims >= indices.rank() || batch_dims > data.rank()) {
    call.fail<ShapeError>("batch_dims is {}, but data {} and indices {} allow 0 to {}", batch_dims, data, indices,
                          std::min(indices.rank() - 1, data.rank()));
  }
  if (!rt::compatible(data.slice(0, batch_dims), indices.slice(0, batch_dims))) {
    call.fail<ShapeError>("data {} and indices {} must agree on their first {} axes", data, indices, batch_dims);
  }
  if (indices[-1] == any_dim) call.fail<ShapeError>("the last size of indices {} must be known while tracing", indices);
  if (indices[-1] > data.rank() - batch_dims) {
    call.fail<ShapeError>("indices {} hold {} coordinates, but data {} has only {} axes to index", indices, indices[-1],
                          data, data.rank() - batch_dims);
  }
}

Lookup lookup_tuples(std::string_view name, const Operand& data, const Operand& indices, const GatherOptions& options) {
  Lookup lookup{{name, data.where()}, to_tensor(data), options.out_of_range};
  const OpCall& call = lookup.call;
  Tensor tuples = as_indices(indices, call);
  check_tuple_shapes(lookup.data.partial_shape(), tuples.partial_shape(), options.batch_dims, call);
  const int last = tuples.rank() - 1;
  for (int axis = 0; axis < options.batch_dims; ++axis) {
    // If the batch sizes are unknown, this reshape fails once they turn out to differ, where indexing would broadcast.
    tuples =
        Sizes().add(tuples, 0, axis).add(lookup.data, axis).add(tuples, axis + 1, last + 1).reshape(tuples, call.where);
    lookup.coordinates.push_back(frontend::positions_along(lookup.data, axis, last - 1 - axis, call.where));
  }
  const int64_t count = tuples.partial_shape()[last];
  for (int64_t i = 0; i < count; ++i) {
    const Tensor column = count == 1 ? tuples : frontend::slice_axis(tuples, last, {i, i + 1}, call.where);
    lookup.coordinates.push_back(frontend::remove_axes(column, 1U << last, call.where));
  }
  if (count == 0) {
    // An empty tuple names everything, as position 0 of a new axis does.
    lookup.data = frontend::insert_axes(lookup.data, 1U << options.batch_dims, call.where);
    lookup.coordinates.push_back(Sizes().add(tuples, 0, last).broadcast(0, call.where));
  }
  return lookup;
}

Tensor scatter_tuples(Op op, std::string_view name, const Operand& data, const Operand& indices, const Operand& updates,
                      const GatherOptions& options) {
  const Tensor result = lookup_tuples(name, data, indices, options).scatter(op, updates);
  return result.rank() == to_tensor(data).rank() ? result : squeeze({result, data.where()}, options.batch_dims);
}

}  // namespace

Tensor take(const Operand& x, const Operand& indices, std::optional<int> axis, OutOfRange out_of_range) {
  Lookup lookup{{"take", x.where()}, axis ? to_tensor(x) : flatten(x), out_of_range};
  lookup.first_axis = lookup.call.axis(axis.value_or(0), lookup.data.rank());
  lookup.coordinates.push_back(as_indices(indices, lookup.call));
  return lookup.gather();
}

Tensor take_along_axis(const Operand& x, const Operand& indices, int axis, OutOfRange out_of_range) {
  return lookup_along("take_along_axis", x, indices, axis, out_of_range).gather();
}

Tensor put_along_axis(const Operand& x, const Operand& indices, const Operand& updates, int axis,
                      OutOfRange out_of_range) {
  return lookup_along("put_along_axis", x, indices, axis, out_of_range).scatter(Op::scatter, updates);
}

Tensor gather_nd(const Operand& data, const Operand& indices, const GatherOptions& options) {
  return lookup_tuples("gather_nd", data, indices, options).gather();
}

Tensor scatter_nd(const Operand& data, const Operand& indices, const Operand& updates, const GatherOptions& options) {
  return scatter_tuples(Op::scatter, "scatter_nd", data, indices, updates, options);
}

Tensor scatter_nd_add(const Operand& data, const Operand& indices, const Operand& updates,
                      const GatherOptions& options) {
  return scatter_tuples(Op::scatter_add, "scatter_nd_add", data, indices, updates, options);
}

}  // namespace gyre
