#include "jit/driver/executable.h"

#include <absl/container/inlined_vector.h>

#include <mutex>
#include <utility>

#include "jit/codegen/executable_memory.h"
#include "jit/driver/compile.h"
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

}  // namespace

Executable::Executable(const rt::Graph& traced, absl::Span<const rt::Type> inputs, const CompileCount& compilations,
                       const OpenAxes& open, Demands demands)
    : demands_(std::move(demands)),
      graph_(rt::specialise(traced, inputs)),
      changes_(graph_),
      compilations_(compilations) {
  try {
    if (const std::optional<Target> host = Target::host(); !host) {
      warn_of_interpreter("this CPU has no back end (x86-64 needs AVX2 and FMA)");
    } else if (rt::has_known_shapes(graph_)) {
      native_ = compile(graph_, options_for(*host));
    } else {
      bounded_ = std::make_unique<BoundedCode>(graph_, open, options_for(*host), compilations);
    }
  } catch (const kir::ExecutableMemoryRefused& refusal) {
    warn_of_interpreter(refusal.what());
  }
  if (!is_native()) plan_ = rt::make_plan(graph_.body);
  if (!bounded_) ++*compilations;  // bounded code counts its own
}

CompileOptions Executable::options_for(const Target& target) const {
  CompileOptions options{.target = target, .faults = demands_.faults};
  if (!bounded_ || bounded_->fixed_code() != nullptr) options.shared_buffers = demands_.shared_buffers;
  return options;
}

const NativeCode& Executable::native_in_place(size_t pairs, InPlaceCode::Shares shares) const {
  const auto compile_for = [&](const std::vector<SharedBuffer>& shared) {
    ++*compilations_;
    CompileOptions options = options_for(*Target::host());
    options.shared_buffers = shared;
    return bounded_ ? compile(*bounded_->bounded_graph(), options) : compile(graph_, options);
  };
  const rt::Region& body = graph_.body;
  return in_place_.find(static_cast<int>(body.parameters.size()), static_cast<int>(body.results.size()), pairs, shares,
                        compile_for);
}

rt::Arrays Executable::run(rt::ArraySpan inputs, const rt::State& state) const {
  if (bounded_) return bounded_->run(inputs, state);
  if (!native_) return rt::interpret(graph_, plan_, inputs, state);

  absl::InlinedVector<const void*, 8> sources;
  absl::InlinedVector<void*, 8> targets;
  rt::Arrays outputs;
  for (const rt::Array& input : inputs) sources.push_back(input.data());
  for (const rt::Value result : graph_.body.results) {
    targets.push_back(outputs.emplace_back(rt::Array::allocate(graph_.type(result))).mutable_data());
  }
  native_->run({sources.data(), targets.data(), changes_.variable_data(state).data(), state.lists.data()});
  return outputs;
}

std::string Executable::describe(absl::FunctionRef<std::string(const rt::Graph&)> text_of) const {
  if (bounded_) return text_of(*bounded_->bounded_graph());
  return rt::has_known_shapes(graph_) ? text_of(graph_) : text_of(bound_lengths(graph_).graph);
}

}  // namespace gyre::compiler
