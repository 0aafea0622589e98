// From a scheduled step to its loop nest. This is where views turn into index arithmetic and lazy values fuse.
#pragma once

#include <absl/functional/function_ref.h>

#include "jit/emission/emission.h"
#include "jit/nest/nest.h"
#include "jit/schedule/schedule.h"

namespace gyre::compiler {

struct NestInputs {
  const rt::Graph& graph;
  const Schedule& schedule;
  const ValueMap<bool>& unrounded;  // see fused_products.h
  Emission& emission;
  absl::FunctionRef<Place&(rt::Value)> place_of;
};

// The stores name their targets, and have no places yet.
Nest build_kernel_nest(const NestInputs& inputs, const Domain& domain, absl::Span<const Statement> statements);

}  // namespace gyre::compiler
