#include "jit/driver/executable.h"

#include <absl/container/inlined_vector.h>

#include <mutex>

#include "jit/codegen/executable_memory.h"
#include "jit/driver/compile.h"
#include "jit/driver/stages.h"
#include "runtime/format.h"
#include "runtime/graph/specialise.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/log.h"

namespace gyre::compiler {
namespace {

void warn_of_interpreter(std::string_view reason) {
  static std::once_flag once;
  std::call_once(once, [&] { rt::warn(fmt::format("{}, so functions run in the slow interpreter", reason)); });
}

void find_assignments(const rt::Region& region, std::vector<bool>& assigned) {
  for (const rt::Node& node : region.nodes) {
    if (node.op == rt::Op::assign_variable) assigned[node.get<rt::Slot>().index] = true;
    for (const rt::Region& inner : node.regions) find_assignments(inner, assigned);
  }
}

}  // namespace

Executable::Executable(const rt::Graph& traced, absl::Span<const rt::Type> inputs)
    : graph_(rt::specialise(traced, inputs)), assigned_(graph_.variables.size()) {
  find_assignments(graph_.body, assigned_);
  if (const std::optional<Target> host = Target::host(); !host) {
    warn_of_interpreter("this CPU has no back end (x86-64 needs AVX2 and FMA)");
  } else if (!rt::has_known_shapes(graph_)) {
    stages_ = std::make_unique<Stages>(graph_);
  } else {
    try {
      native_ = compile(graph_, {*host});
    } catch (const kir::ExecutableMemoryRefused& refusal) {
      warn_of_interpreter(refusal.what());
    }
  }
  if (!native_ && !stages_) plan_ = rt::make_plan(graph_.body);
}

Executable::~Executable() = default;

bool Executable::is_native() const { return native_ != nullptr || (stages_ != nullptr && stages_->is_native()); }

rt::Arrays Executable::run(rt::ArraySpan inputs, const rt::State& state) const {
  if (stages_) return stages_->run(inputs, state);
  if (!native_) return rt::interpret(graph_, plan_, inputs, state);

  absl::InlinedVector<const void*, 8> sources;
  absl::InlinedVector<void*, 8> targets, variables;
  rt::Arrays outputs;
  for (const rt::Array& input : inputs) sources.push_back(input.data());
  for (const rt::Value result : graph_.body.results) {
    targets.push_back(outputs.emplace_back(rt::Array::allocate(graph_.type(result))).mutable_data());
  }
  for (size_t i = 0; i < state.variables.size(); ++i) {
    // A variable that is only read is left alone, so that threads may share it.
    rt::VariableCell& cell = *state.variables[i];
    variables.push_back(assigned_[i] ? cell.writable_data() : cell.value.mutable_data());
  }
  native_->run({sources.data(), targets.data(), variables.data(), state.lists.data()});
  return outputs;
}

std::string Executable::describe(absl::FunctionRef<std::string(const rt::Graph&)> text_of) const {
  if (rt::has_known_shapes(graph_)) return text_of(graph_);
  return stages_ ? stages_->describe(text_of) : Stages(graph_).describe(text_of);
}

}  // namespace gyre::compiler
