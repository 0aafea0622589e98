// A faster form of a nest for the usual case, in which its indices need no wrapping, clamping or saturating.
//
// Such indices are often one value, their core, plus constants. One test of the core then stands for all their checks,
// neighbouring gathers share their addresses, and a core that is linear in the position makes its gathers plain loads.
// Where the test fails, as at the edges of a stencil, the exact formulas run instead.
#pragma once

#include "jit/nest/formulas.h"
#include "jit/target/costs.h"

namespace gyre::compiler {

// Fills in nest.shortcut and gives the stores their quick values, if that pays.
void add_shortcut(Nest& nest, Formulas& formulas, const Costs& costs);

}  // namespace gyre::compiler
