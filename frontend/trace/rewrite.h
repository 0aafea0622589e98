// The few edits that tracing makes to what it has recorded.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "runtime/graph/graph.h"

namespace gyre::frontend {

using Renaming = absl::flat_hash_map<rt::Value, rt::Value>;

// Replaces the uses of values, in nested regions too.
void rename_uses(rt::Region& region, const Renaming& renaming);

// Drops the constants that folding has left behind.
void drop_unused_constants(rt::Graph& graph);

// The graph that gives `results` instead, and has only the nodes that they need. It keeps every parameter.
rt::Graph slice_for(const rt::Graph& graph, rt::Values results);

// Whether anything in the graph uses one of its parameters.
bool uses_parameters(const rt::Graph& graph);

}  // namespace gyre::frontend
