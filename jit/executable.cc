#include "jit/executable.h"

#include "runtime/graph/specialise.h"
#include "runtime/interpreter.h"
#include "runtime/log.h"

namespace gyre::compiler {

class Stages {};

Executable::Executable(const rt::Graph& traced, absl::Span<const rt::Type> inputs)
    : graph_(rt::specialise(traced, inputs)) {}

Executable::~Executable() { static_cast<void>(native_.release()); }

rt::Arrays Executable::run(rt::ArraySpan inputs, const rt::State& state) const {
  return rt::interpret(graph_, inputs, state);
}

std::string Executable::assembly(const Target&) const { rt::internal_error("there is no compiler yet"); }

}  // namespace gyre::compiler
