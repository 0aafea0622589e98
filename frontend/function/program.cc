#include "frontend/function/program.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "runtime/faults.h"
#include "runtime/format.h"
#include "runtime/graph/specialise.h"

namespace gyre::frontend {
namespace {

bool all_known(absl::Span<const Spec> types) {
  return std::ranges::all_of(types, [](const Spec& type) { return type.shape.is_known(); });
}

// Gives each tensor of a result the next array. The result is fresh, so no trace can be watching it.
template <class NextArray>
class ResultFiller final : public detail::TreeVisitor {
 public:
  explicit ResultFiller(NextArray next) : next_(next) {}
  void tensor(const Tensor& tensor, const detail::Path* /*path*/) override {
    detail::Access::exchange(const_cast<Tensor&>(tensor), Content(next_()));
  }
  void host(const detail::HostValue& /*value*/, const detail::Path* /*path*/) override {}

 private:
  NextArray next_;
};

bool overlap(const void* a, size_t a_bytes, const void* b, size_t b_bytes) {
  const auto first = reinterpret_cast<uintptr_t>(a);
  const auto second = reinterpret_cast<uintptr_t>(b);
  return std::max(first, second) < std::min(first + a_bytes, second + b_bytes);
}

// Out of line and by value, so that the checks before it keep their state in registers.
template <class... Args>
[[noreturn, gnu::noinline]] void refuse_run(const Program& program, const char* problem, Args... args) {
  throw ValueError(rt::error_message(fmt::format("run of {}", program.recording().graph.name),
                                     fmt::vformat(problem, fmt::make_format_args(args...)), {}));
}

rt::Arrays arrays_of(const Arguments& arguments) {
  rt::Arrays arrays;
  for (const Tensor* leaf : leaves_of(arguments.tree())) arrays.push_back(detail::Access::get(*leaf).array());
  return arrays;
}

rt::Arrays run_with_state(const TracedFunction& function, const compiler::Executable& code, rt::ArraySpan inputs) {
  const StateLease lease(function.recording.externals, code.graph().lists);
  return code.run(inputs, lease.state());
}

[[gnu::noinline]] void call_with_arrays(const TracedFunction& function, const compiler::Executable& code,
                                        rt::ArraySpan inputs, detail::MakeResult make_result) {
  const rt::Arrays results = run_with_state(function, code, inputs);
  // Whether a result shares a borrowed argument's elements must not depend on how the function was compiled.
  ResultFiller filler([next = results.data()]() mutable { return owned(*next++); });
  make_result(function.result_prototype.get()).accept(filler);
}

}  // namespace

bool OpenFunction::try_call(const Arguments& arguments, detail::MakeResult make_result) const {
  const rt::Arrays inputs = arrays_of(arguments);
  const std::shared_ptr<const compiler::Executable> code = history_.shared_code_for(inputs);
  if (code != nullptr) call_with_arrays(*function_, *code, inputs, make_result);
  return code != nullptr;
}

Program::Program(std::shared_ptr<const TracedFunction> function, const Arguments& arguments, int64_t cache_capacity,
                 const compiler::CompileCount& compilations, Clock::time_point start)
    : function_(std::move(function)),
      outline_(outline_of(arguments.tree(), "args")),
      key_(Arguments(arguments.tree(), nullptr).key()),
      input_types_(arguments.types()),
      compilations_(compilations) {
  if (all_known(input_types_)) {
    executable_.emplace(recording().graph, input_types_, compilations, compiler::OpenAxes(), recording().demands);
    has_buffers_ = all_known(output_types());
  } else {
    partial_graph_ = rt::specialise(recording().graph, input_types_);
    specialisations_ = std::make_unique<Cache<Program>>(cache_capacity);
    open_ = std::make_unique<OpenFunction>(function_, compilations);
  }
  if (has_buffers_) {
    const auto buffer = [](const Spec& type) {
      return Buffer{type, type.shape.elements(), rt::byte_size(type), size_of(type.dtype)};
    };
    std::ranges::transform(input_types_, std::back_inserter(inputs_), buffer);
    std::ranges::transform(output_types(), std::back_inserter(outputs_), buffer);
  }
  build_time_ = Clock::now() - start;
}

std::vector<Spec> Program::output_types() const {
  std::vector<Spec> types;
  for (const rt::Value result : graph().body.results) types.push_back(graph().type(result));
  return types;
}

void Program::run_native(const compiler::NativeCode& code, const void* const* inputs, void* const* outputs) const {
  if (!recording().externals.empty()) return run_native_with_state(code, inputs, outputs);
  code.run({inputs, outputs});
}

[[gnu::noinline]] void Program::run_native_with_state(const compiler::NativeCode& code, const void* const* inputs,
                                                      void* const* outputs) const {
  const StateLease lease(recording().externals, graph().lists);
  code.run({inputs, outputs, lease.variable_data(), lease.state().lists.data()});
}

void Program::call(const Arguments& arguments, detail::MakeResult make_result) const {
  if (executable_->native() == nullptr)
    return call_with_arrays(*function_, *executable_, arrays_of(arguments), make_result);
  absl::InlinedVector<void*, 16> outputs;
  ResultFiller filler([&outputs, next = outputs_.data()]() mutable {
    rt::Array array = rt::Array::allocate(next->type, next->elements);
    outputs.push_back(array.mutable_data());
    ++next;
    return array;
  });
  make_result(function_->result_prototype.get()).accept(filler);
  run_native(*executable_->native(), arguments.elements(), outputs.data());
}

void Program::call_checked(Tree tree, detail::MakeResult make_result) const {
  const Arguments arguments(tree, nullptr);
  Trace* trace = this_thread.trace;
  if (trace == nullptr) arguments.check_concrete();
  if (trace == nullptr && arguments.key() == key_) return call(arguments, make_result);

  if (structure_of(tree) != function_->argument_structure) {
    throw ValueError(
        rt::error_message(graph().name,
                          fmt::format("a concrete function keeps the host arguments that it was traced with, "
                                      "but these differ: {}. Call the Function itself",
                                      absl::StrJoin(differences(outline_, outline_of(tree, "args")), "; ")),
                          {}));
  }
  check_arguments(tree, input_types_, graph().name, "the concrete function");
  if (trace != nullptr) return record_call(*trace, tree, make_result);

  const auto use = [&](const Program& exact) { exact.call(arguments, make_result); };
  if (specialisations_->with_known_item(arguments.key(), use) || open_->try_call(arguments, make_result)) return;
  const auto specialise = [&] {
    return std::make_shared<Program>(function_, arguments, 0, compilations_, Clock::now());
  };
  specialisations_->with_item(arguments.key(), specialise, use);
}

void Program::record_call(Trace& trace, Tree arguments, detail::MakeResult make_result) const {
  const auto& [graph, externals, captures, demands] = recording();
  rt::Values values;
  for (const Tensor* leaf : leaves_of(arguments)) values.push_back(trace.value_of(*leaf, {}));
  std::vector<rt::Slot> variables;
  std::vector<rt::Slot> lists;
  for (const auto& [variable, is_written] : externals.variables)
    variables.push_back(trace.slot_of(variable, is_written));
  for (size_t i = 0; i < externals.lists.size(); ++i) {
    lists.push_back(externals.lists[i] ? trace.slot_of(externals.lists[i]) : trace.add_local_list(graph.lists[i]));
  }
  trace.note_captures(captures);
  const rt::Values results = rt::inline_graph(trace.builder(), graph, values, variables, lists);
  const Leaves leaves = leaves_of(make_result(function_->result_prototype.get()));
  for (size_t i = 0; i < leaves.size(); ++i) assign(*leaves[i], trace.content_of(results[i], {}));
}

[[gnu::always_inline]] inline size_t Program::check_buffers(absl::Span<const void* const> inputs,
                                                            absl::Span<void* const> outputs) const {
  if (!has_buffers_) refuse_run(*this, "the shapes of its inputs and outputs are not all known; call it with tensors");
  if (inputs.size() != inputs_.size() || outputs.size() != outputs_.size()) {
    refuse_run(*this, "it has {} inputs and {} outputs, but was given {} and {} buffers", inputs_.size(),
               outputs_.size(), inputs.size(), outputs.size());
  }
  const auto check_address = [this](const char* kind, size_t i, const void* address, const Buffer& buffer) {
    const bool is_aligned = (reinterpret_cast<uintptr_t>(address) & (buffer.alignment - 1)) == 0;
    if ((address == nullptr || !is_aligned) && buffer.bytes != 0) {
      refuse_run(*this, "{} {} is null, or not aligned for {}", kind, i, buffer.type.dtype);
    }
  };
  constexpr const char* overlaps =
      "output {} overlaps {} {}; give it a buffer of its own, or the very buffer of one input of its dtype and size";
  size_t pairs = 0;
  for (size_t i = 0; i < inputs.size(); ++i) check_address("input", i, inputs[i], inputs_[i]);
  for (size_t o = 0; o < outputs.size(); ++o) {
    check_address("output", o, outputs[o], outputs_[o]);
    const size_t bytes = outputs_[o].bytes;
    const size_t earlier_pairs = pairs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!overlap(outputs[o], bytes, inputs[i], inputs_[i].bytes)) [[likely]]
        continue;
      const bool is_same =
          outputs[o] == inputs[i] && bytes == inputs_[i].bytes && outputs_[o].type.dtype == inputs_[i].type.dtype;
      if (!is_same || pairs++ != earlier_pairs) refuse_run(*this, overlaps, o, "input", i);
    }
    for (size_t i = 0; i < o; ++i) {
      if (overlap(outputs[o], bytes, outputs[i], outputs_[i].bytes)) refuse_run(*this, overlaps, o, "output", i);
    }
  }
  return pairs;
}

void Program::run(absl::Span<const void* const> inputs, absl::Span<void* const> outputs) const {
  const size_t pairs = check_buffers(inputs, outputs);
  if (executable_->native() == nullptr) return run_on_copies(inputs, outputs);
  if (pairs != 0) return run_in_place(pairs, inputs.data(), outputs.data());
  run_native(*executable_->native(), inputs.data(), outputs.data());
}

[[gnu::noinline]] void Program::run_in_place(size_t pairs, const void* const* inputs, void* const* outputs) const {
  const auto shares = [&](compiler::SharedBuffer pair) {
    return overlap(outputs[pair.output], outputs_[pair.output].bytes, inputs[pair.input], inputs_[pair.input].bytes);
  };
  run_native(executable_->native_in_place(pairs, shares), inputs, outputs);
}

[[gnu::noinline]] void Program::run_on_copies(absl::Span<const void* const> inputs,
                                              absl::Span<void* const> outputs) const {
  rt::Arrays arrays;
  for (size_t i = 0; i < inputs.size(); ++i) arrays.push_back(rt::Array::copy_of(inputs[i], inputs_[i].type));
  const rt::Arrays results = run_with_state(*function_, *executable_, arrays);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs_[i].bytes != 0) std::memcpy(outputs[i], results[i].data(), outputs_[i].bytes);
  }
}

}  // namespace gyre::frontend
