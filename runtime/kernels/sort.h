// Sorting and selection, in linear time.
#pragma once

#include <cstdint>

#include "runtime/memory/array.h"

namespace gyre::rt {

// The i64 positions of the first `count` keys in sorted order, along a last axis that has that many. The keys are f32,
// f64, i32 or i64. Equal ones keep their order, and NaN is the largest.
Array first_in_order(const Array& keys, int64_t count, bool descending);

}  // namespace gyre::rt
