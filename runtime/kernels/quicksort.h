// Sorts and selects among integers, in vectors.
#pragma once

#include <cstdint>

#include "runtime/kernels/strided.h"

namespace gyre::rt {

// Puts in keys[first, last) what a sort of all `count` would, and leaves the rest unspecified. That takes linear time,
// plus a sort of those that are wanted. `spare` has room for `count` more. A Key is int32_t or int64_t.
template <class Key>
void quicksort(Key* keys, Key* spare, int64_t count, int64_t first, int64_t last, Progress& progress);

}  // namespace gyre::rt
