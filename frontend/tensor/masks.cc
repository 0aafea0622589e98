#include "frontend/tensor/masks.h"

#include <gyre/ops.h>

#include <algorithm>
#include <utility>

#include "frontend/ops/support.h"
#include "runtime/graph/type_rules.h"

namespace gyre::frontend {
namespace {

const Tensor* mask_in(const Index& index) {
  const auto* tensor = std::get_if<Tensor>(&index.value());
  return tensor != nullptr && tensor->dtype() == boolean ? tensor : nullptr;
}

// How many axes of the indexed tensor it names. An ellipsis takes those that are left.
int axes_named_by(const Index& index) {
  if (const Tensor* mask = mask_in(index)) return mask->rank();
  return std::holds_alternative<NewAxis>(index.value()) || std::holds_alternative<Ellipsis>(index.value()) ? 0 : 1;
}

// The mask as a vector, provided that it has the shape of the axes from `first` on.
Tensor fitted_mask(Tensor mask, const Tensor& base, int first, const OpCall& call) {
  const Shape covered = base.partial_shape().slice(first, first + mask.rank());
  if (!rt::compatible(mask.partial_shape(), covered)) {
    call.fail<ShapeError>("a mask of shape {} does not match the axes {} that it selects from", mask.partial_shape(),
                          covered);
  }
  for (int axis = 0; axis < mask.rank(); ++axis) {
    if (mask.partial_shape()[axis] != any_dim && covered[axis] != any_dim) continue;
    // This fails once the sizes turn out to differ.
    mask =
        Sizes().add(mask, 0, axis).add(base, first + axis).add(mask, axis + 1, mask.rank()).reshape(mask, call.where);
  }
  return flatten(call(mask));
}

}  // namespace

bool has_mask(std::span<const Index> indices) {
  return std::ranges::any_of(indices, [](const Index& index) { return mask_in(index) != nullptr; });
}

Unmasked without_masks(const Tensor& base, std::span<const Index> indices) {
  const OpCall call{"indexing", indices.front().where()};
  int unnamed = base.rank();
  for (const Index& index : indices) unnamed -= axes_named_by(index);
  if (unnamed < 0) call.fail<IndexError>("{} indices are too many for a {}", base.rank() - unnamed, base.spec());

  Unmasked plain{base, {}};
  int axis = 0;
  for (const Index& index : indices) {
    const Tensor* mask = mask_in(index);
    if (mask == nullptr) {
      plain.indices.push_back(index);
      axis += std::holds_alternative<Ellipsis>(index.value()) ? std::exchange(unnamed, 0) : axes_named_by(index);
      continue;
    }
    const Tensor chosen = fitted_mask(*mask, plain.base, axis, call);
    if (mask->rank() != 1) {
      const Tensor& from = plain.base;
      plain.base = Sizes()
                       .add(from, 0, axis)
                       .add(chosen, 0)
                       .add(from, axis + mask->rank(), from.rank())
                       .reshape(from, call.where);
      plain.merges_axes = true;
    }
    plain.indices.emplace_back(flatnonzero(call(chosen)), index.where());
    ++axis;
  }
  return plain;
}

}  // namespace gyre::frontend
