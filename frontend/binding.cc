#include "frontend/binding.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "frontend/control/join.h"
#include "frontend/control/loop_recorder.h"
#include "frontend/function/program.h"
#include "frontend/tensor/apply.h"
#include "frontend/trace/trace.h"
#include "runtime/printer.h"
#include "runtime/threads/stop.h"

namespace gyre::binding {
namespace {

frontend::Trace& open_trace() {
  if (!frontend::is_tracing()) throw TraceError("a branch or a loop can be recorded only in a trace");
  return *frontend::this_thread.trace;
}

}  // namespace

compiler::Demands& demands() { return open_trace().demands(); }

std::optional<Code> Code::of(const ConcreteFunctionBase& function) {
  Code code;
  code.program_ = internal_program(function);
  code.code_ = code.program_->executable()->native();
  code.has_lists_ = !code.program_->graph().lists.empty();
  return code.code_ != nullptr ? std::optional(std::move(code)) : std::nullopt;
}

void Code::run(const void* const* inputs, void* const* outputs, void* const* variables) const {
  if (!has_lists_) return code_->run({inputs, outputs, variables});
  const frontend::StateLease lease({.lists = program_->recording().externals.lists}, program_->graph().lists);
  code_->run({inputs, outputs, variables, lease.state().lists.data()});
}

const std::vector<int>& Code::deciding_inputs() const { return code_->deciding_inputs(); }

Tensor unspecified(const Spec& type) {
  return frontend::apply(rt::Op::uninitialized, {}, rt::NewType::of(type.dtype, type.shape));
}

// Both arms share one open region, whose nodes are dealt out to them.
struct Branch::State {
  frontend::Trace& trace = open_trace();
  frontend::OpenRegion region{trace};
  std::array<rt::Region, 2> arms = {};
  bool arm = false;
};

Branch::Branch() : state_(std::make_unique<State>()) {}

Branch::~Branch() = default;

void Branch::enter(bool arm) {
  rt::Region recorded = state_->region.cut({});
  std::ranges::move(recorded.nodes, std::back_inserter(state_->arms[std::exchange(state_->arm, arm) ? 1 : 0].nodes));
}

std::vector<Tensor> Branch::finish(const Tensor& predicate, std::span<const Tensor> if_false,
                                   std::span<const Tensor> if_true) {
  frontend::Trace& trace = state_->trace;
  const auto value_of = [&](const Tensor& tensor) {
    const bool is_flag = !tensor.is_traced() && tensor.spec() == Spec{{}, boolean};
    return is_flag ? trace.truth(tensor.item<bool>()) : trace.value_of(tensor, {});
  };
  std::vector<frontend::Column> columns(if_true.size());
  for (size_t i = 0; i < columns.size(); ++i) columns[i] = {value_of(if_false[i]), value_of(if_true[i])};
  enter(false);
  state_->region.close({});

  rt::Node node{rt::Op::switch_case, {trace.value_of(predicate, {})}, rt::Label{}, rt::Location::of_scope()};
  std::ranges::move(state_->arms, std::back_inserter(node.regions));
  std::vector<Tensor> results;
  for (const rt::Value value : frontend::join_arms(trace, std::move(node), columns))
    results.push_back(trace.tensor_of(value, {}));
  return results;
}

struct Loop::State {
  frontend::Trace& trace = open_trace();
  frontend::Repetition repetition = frontend::Repetition::once(trace);
  frontend::LoopRecorder recorder{trace, repetition, {}, rt::Location::of_scope()};
  frontend::Scope scope = trace.scope();
};

Loop::Loop() : state_(std::make_unique<State>()) {}

Loop::~Loop() = default;

Tensor Loop::index() const { return state_->recorder.index(); }

Tensor Loop::parameter(const Spec& type) const {
  frontend::Symbol symbol{.type = type, .value = state_->trace.fresh_value(type), .scope = state_->scope};
  return detail::Access::make(frontend::Content(std::move(symbol)));
}

void Loop::end_condition(const Tensor& holds) { state_->recorder.end_condition(state_->trace.value_of(holds, {})); }

std::vector<Tensor> Loop::finish(const Tensor& limit, std::span<const Carry> carries, const Tensor& running) {
  auto& [trace, repetition, recorder, scope] = *state_;
  frontend::Renaming unchanged;
  rt::Values results;
  std::vector<bool> is_carried;
  for (const Carry& carry : carries) {
    const rt::Value initial = trace.value_of(carry.initial, {});
    const rt::Value parameter = trace.value_of(carry.parameter, {});
    const rt::Value next = trace.value_of(carry.next, {});
    is_carried.push_back(next != parameter || carry.initial.spec() != carry.parameter.spec());
    if (!is_carried.back()) {
      unchanged[parameter] = initial;
      continue;
    }
    recorder.add_carry(initial, parameter,
                       carry.changes_shape ? std::optional(carry.parameter.partial_shape()) : std::nullopt);
    results.push_back(next);
  }
  if (running.is_traced() || !running.item<bool>()) recorder.end_unless(trace.value_of(running, {}));
  std::vector<frontend::Content> outputs = recorder.finish(trace.value_of(limit, {}), std::move(results), unchanged);

  std::vector<Tensor> finals;
  finals.reserve(carries.size());
  for (size_t i = 0, next = 0; i < carries.size(); ++i) {
    finals.push_back(is_carried[i] ? detail::Access::make(std::move(outputs[next++])) : carries[i].initial);
  }
  return finals;
}

struct PrintScope::State {
  rt::Printer printer;
  const rt::Printer* outer = std::exchange(rt::thread_printer, &printer);
};

PrintScope::PrintScope(Handler handler) : state_(std::make_unique<State>()) {
  state_->printer = [handler = std::move(handler)](std::string_view format, rt::ArraySpan arrays) {
    std::vector<Tensor> tensors;
    for (const rt::Array& array : arrays) tensors.push_back(frontend::from_array(array));
    handler(format, tensors);
  };
}

PrintScope::~PrintScope() { rt::thread_printer = state_->outer; }

const std::atomic<uint8_t>* exchange_stop_flag(const std::atomic<uint8_t>* flag) noexcept {
  return rt::exchange_stop_flag(flag);
}

}  // namespace gyre::binding
