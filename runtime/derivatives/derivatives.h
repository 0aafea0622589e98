// Derivatives, from graph to graph. A program is a closed region of the builder's, which may use the values around it.
// Its parameters are floats, and are what it is differentiated by. The results are ordinary nodes, so they compile,
// batch and differentiate like any others.
#pragma once

#include "runtime/graph/builder.h"

namespace gyre::rt {

// Adds the program to the innermost open region, and gives its results followed by their tangents. Tangents and
// cotangents have the tangent_type of their values.
Values push_forward(GraphBuilder& builder, const Region& program, ValueSpan arguments, ValueSpan tangents);

// Splice both with one Splicer, the second as often as is wanted.
struct Reversal {
  Region forward;   // the program, which now also keeps what the way back needs
  Region backward;  // from the cotangents of the first `differentiated` results to those of the parameters
};
// With `may_discard`, a cotangent of zero adds no NaN, as if a `where` had not chosen that result.
Reversal reverse(GraphBuilder& builder, Region program, size_t differentiated, bool may_discard);

}  // namespace gyre::rt
