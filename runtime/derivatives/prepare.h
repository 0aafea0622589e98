// Puts a program into the form that reverses best. Every value keeps its number and its meaning.
#pragma once

#include "runtime/derivatives/activity.h"
#include "runtime/derivatives/algebra.h"

namespace gyre::rt {

//  - What does not change from trip to trip leaves its loop, so that it is reversed once.
//  - A loop with a condition counts its trips, in a last carry.
//  - A map whose rows must add to one cotangent in place becomes a loop.
void prepare_for_reversal(Algebra& algebra, Activity& activity, Region& program);

}  // namespace gyre::rt
