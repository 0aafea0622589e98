#pragma once

#include "runtime/graph/builder.h"

namespace gyre::rt {

// Drops each node that repeats an earlier one. The compiler could not do so later: by then both would be on the tape,
// and each would have a way back of its own.
void share_equal_values(const GraphBuilder& builder, Region& program);

}  // namespace gyre::rt
