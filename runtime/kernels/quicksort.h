// Sorts and selects among integers, in vectors.
#pragma once

#include <cstdint>

#include "runtime/kernels/strided.h"

namespace gyre::rt {

// Puts in sorted[first, last) what a sort of all the keys would, and leaves the rest unspecified. That takes linear
// time, plus a sort of those that are wanted. `sorted` may be `keys`, and it and `spare` have room for them all.
// A Key is int32_t or int64_t.
template <class Key>
void quicksort(const Key* keys, int64_t count, Key* sorted, Key* spare, int64_t first, int64_t last,
               Progress& progress);

// Copies the keys below the pivot to `low` and the others to `high`, in order, and returns how many are low. Both have
// room for them all, and either may be `keys`.
template <class Key>
int64_t split_keys(const Key* keys, int64_t count, Key pivot, Key* low, Key* high, Progress& progress);

}  // namespace gyre::rt
