// The sums whose order is fixed, so that they cannot be taken in pairs. Long ones of f32 are kept in f64 instead, by
// the kernels and the compiler alike.
#pragma once

#include <gyre/dtype.h>

#include <cstdint>

namespace gyre::rt {

inline bool is_running_sum_widened(DType dtype, int64_t terms) { return dtype == f32 && terms > 256; }

// Only where converting the base costs little beside the updates.
inline bool is_scattered_sum_widened(DType dtype, int64_t indices, int64_t updates, int64_t base) {
  return is_running_sum_widened(dtype, indices) && updates >= 4 * base;
}

}  // namespace gyre::rt
