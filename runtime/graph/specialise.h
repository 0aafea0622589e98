// From a traced graph to one for particular input shapes.
#pragma once

#include <absl/types/span.h>

#include "runtime/graph/graph.h"

namespace gyre::rt {

// Clones the graph and infers its types again, regions included. Throws what tracing with these types would.
// Sizes stay unknown only where the inputs' are, or where they depend on data.
Graph specialise(const Graph& graph, absl::Span<const Type> inputs);

class GraphBuilder;

// Adds a copy of the graph's body to the builder's innermost region, specialised to the arguments' types, and returns
// its results. The graph's variable or list i becomes the builder's variables[i] or lists[i].
Values inline_graph(GraphBuilder& builder, const Graph& graph, ValueSpan arguments, absl::Span<const Slot> variables,
                    absl::Span<const Slot> lists);

// Finishes a builder that holds only the arguments, as a graph with the body of `region` and the state of `graph`.
Graph specialise_region(GraphBuilder builder, const Graph& graph, const Region& region, ValueSpan arguments);

// Whether every value of the graph has a known shape.
bool has_known_shapes(const Graph& graph);

}  // namespace gyre::rt
