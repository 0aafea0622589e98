// The schedule as text: a line for each step, and for each statement of a kernel.
#pragma once

#include <absl/functional/function_ref.h>

#include <string>

#include "jit/schedule/schedule.h"

namespace gyre::compiler {

// What a later stage adds to the listing.
struct ScheduleNotes {
  absl::FunctionRef<std::string(rt::Value)> after_definition;
  // Whole lines, ahead of the step and behind it. The step past a region's last is its end.
  absl::FunctionRef<std::string(const rt::Region&, size_t step)> before_step, after_step;
};

std::string to_string(const rt::Graph& graph, const Schedule& schedule, const ScheduleNotes& notes);

}  // namespace gyre::compiler
