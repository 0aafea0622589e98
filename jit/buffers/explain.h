// A move between buffers, in a user's words.
#pragma once

#include <optional>

#include "jit/buffers/plan.h"

namespace gyre::compiler {

// `loop` is the innermost around the move, if any. `later_reader` is set if the source is needed after it, and is null
// if that is as a result of the function.
void explain_move(const Schedule& schedule, const BufferPlan& plan, const CompileOptions& options, const Move& move,
                  const rt::Node* loop, std::optional<const rt::Node*> later_reader);

}  // namespace gyre::compiler
