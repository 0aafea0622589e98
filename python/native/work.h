// How long a program runs, roughly.
#pragma once

#include "runtime/graph/graph.h"

namespace gyre::python {

// The elements that it handles, if each loop that only a condition ends makes so many trips. Infinite if the run
// decides another count or a length.
double elements_handled(const rt::Graph& graph, double open_trips);

}  // namespace gyre::python
