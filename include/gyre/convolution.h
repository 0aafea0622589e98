// Convolution.
#pragma once

#include <gyre/export.h>
#include <gyre/tensor.h>

#include <cstdint>
#include <utility>
#include <vector>

namespace gyre {

/// The options of `conv`. Each list is empty, or has an entry for every spatial axis.
struct ConvOptions {
  std::vector<int64_t> strides = {};                      ///< The distance between windows. By default 1.
  std::vector<std::pair<int64_t, int64_t>> padding = {};  ///< The zeros {before, after} the input. By default none.
  std::vector<int64_t> dilations = {};                    ///< The distance between a window's taps. By default 1.
  int64_t groups = 1;  ///< Cuts the channels and the filters into groups, and gives each filter only its own group.
};

/// Slides `filters`, of shape [filters, channels / groups, taps...], over `x`, of shape [batch, channels, space...],
/// and gives [batch, filters, positions...]. There are one to three spatial axes. As in neural networks, the filters
/// are not flipped.
GYRE_API Tensor conv(const Operand& x, const Operand& filters, const ConvOptions& options = {});

}  // namespace gyre
