// The versions of an array that a loop changes a part at a time.
//
// The way back needs what each trip read of such an array. It can keep those reads. Or it can keep what each update
// overwrote, start from the last version, and undo the updates as it meets them, so that every read can be made again.
// A triangular solve then keeps one number a trip, instead of a row.
#pragma once

#include "runtime/derivatives/forward_pass.h"

namespace gyre::rt {

// The value that this one was made from by updates alone, in its own region or before it. None if there is no such.
Value earlier_version(const ForwardPass& pass, Value value);

// Whether the carry is changed by updates alone, and undoing them keeps much less than the reads would.
bool is_better_rewound(const Algebra& algebra, const ForwardPass& pass, const Node& loop, size_t carry);

// The bytes of a value, and how often a loop, a map or a branch runs its region. Both guess what only the run knows.
double weight(const Type& type);
double typical_runs(const Algebra& algebra, const Node& node);

}  // namespace gyre::rt
