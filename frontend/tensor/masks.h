// Boolean indices. A mask of k axes merges as many of the indexed tensor's, and stands for its positions along them.
#pragma once

#include <gyre/tensor.h>

#include <span>
#include <vector>

namespace gyre::frontend {

struct Unmasked {
  Tensor base;
  std::vector<Index> indices;
  bool merges_axes = false;
};

bool has_mask(std::span<const Index> indices);
Unmasked without_masks(const Tensor& base, std::span<const Index> indices);

}  // namespace gyre::frontend
