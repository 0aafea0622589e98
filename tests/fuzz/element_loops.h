// Programs written an element at a time.
#pragma once

#include <cstdint>

#include "tests/fuzz/program.h"

namespace gyre::test {

// A nest of loops that read and write a few arrays and variables at indices that are mostly linear in the trips. Reads
// and writes overlap at every distance, indices wrap or fail part of the way through, and carries accumulate or recur.
// The options are left to the caller.
Program generate_element_loops(uint64_t seed, int64_t longest_axis);

}  // namespace gyre::test
