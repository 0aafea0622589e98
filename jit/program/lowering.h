// What the parts of lowering share. Each kind of step has a file.
#pragma once

#include <absl/functional/function_ref.h>

#include "jit/program/pacing.h"
#include "jit/program/storage.h"

namespace gyre::compiler {

struct Lowering {
  const rt::Graph& graph;
  const Schedule& schedule;
  const BufferPlan& plan;
  Emission& emission;
  kir::Builder& builder;
  Storage& storage;
  Pacing& pacing;
};

void lower_step(const Lowering& lowering, const Step& step, const StepPlan& planned);
// `read_results` runs ahead of the region's last moves, which may overwrite the results.
void lower_region(const Lowering& lowering, const rt::Region& region, absl::FunctionRef<void()> read_results);

void lower_loop(const Lowering& lowering, const rt::Node& node, const StepPlan& planned);
void lower_branch(const Lowering& lowering, const rt::Node& node, const StepPlan& planned);
void lower_sort(const Lowering& lowering, const rt::Node& node);
void lower_routine(const Lowering& lowering, const rt::Node& node);
void lower_effect(const Lowering& lowering, const rt::Node& node);

}  // namespace gyre::compiler
