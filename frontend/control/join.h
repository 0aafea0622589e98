// Where the arms of a recorded branch meet.
#pragma once

#include <absl/types/span.h>

#include "frontend/trace/trace.h"

namespace gyre::frontend {

// What each arm gives for one value.
using Column = rt::Values;

// The value of each column after the branch, a switch_case whose regions have no results yet. A column on which the
// arms agree, or that spells the predicate, needs no result. The node is added only if it then does anything.
rt::Values join_arms(Trace& trace, rt::Node branch, absl::Span<const Column> columns);

}  // namespace gyre::frontend
