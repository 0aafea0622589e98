// Carries that only gather terms, so that each lane may keep a part of its own.
#pragma once

#include <optional>

#include "jit/analysis/queries.h"

namespace gyre::compiler {

// The op that combines the parts of a carry: add, mul, min, max or a bit op. Empty unless the carry's next value is
// itself combined with terms that do not depend on it, along every path through the body's branches and inner loops.
// A select between the carry and a term that it was compared with counts as a minimum or a maximum.
std::optional<rt::Op> accumulation_of(const rt::Graph& graph, const ValueMap<const rt::Node*>& defined,
                                      const LoopParts& loop, size_t carry);

// The op that combines a whole axis so, if there is one.
std::optional<rt::Op> reduction_of(rt::Op combining);

}  // namespace gyre::compiler
