#include <fmt/format.h>
#include <gyre/function.h>

#include <atomic>
#include <cstdlib>
#include <string_view>

#include "frontend/function/dispatcher.h"
#include "frontend/tensor/apply.h"
#include "runtime/faults.h"
#include "runtime/format.h"

namespace gyre {
namespace frontend {
namespace {

std::atomic<bool>& everything_is_eager() {
  static std::atomic<bool> flag = [] {
    const char* setting = std::getenv("GYRE_EAGER");
    return setting != nullptr && std::string_view(setting) == "1";
  }();
  return flag;
}

}  // namespace

bool is_eager() { return this_thread.eager_scopes != 0 || everything_is_eager().load(std::memory_order_relaxed); }

}  // namespace frontend

Tensor placeholder(const Spec& spec) {
  if (std::ranges::any_of(spec.shape, [](int64_t size) { return size < any_dim; })) {
    throw ShapeError(fmt::format("{} has a negative size; use any_dim for one that is unknown", spec));
  }
  return detail::Access::make(frontend::Content(frontend::Symbol{.type = spec}));
}

std::vector<Tensor> detail::example_of(const std::vector<Spec>& specs) {
  std::vector<Tensor> tensors(specs.size());
  std::ranges::transform(specs, tensors.begin(), placeholder);
  return tensors;
}

Tensor dim(const Operand& tensor, int axis) {
  const Tensor whole = frontend::to_tensor(tensor);
  if (axis < -whole.rank() || axis >= whole.rank()) {
    throw ShapeError(rt::error_message("dim", fmt::format("a {} has no axis {}", whole.spec(), axis), tensor.where()));
  }
  if (whole.partial_shape()[axis] != any_dim) return whole.partial_shape()[axis];
  return frontend::apply(rt::Op::dim, {whole}, rt::Axis{axis < 0 ? axis + whole.rank() : axis}, tensor.where());
}

void run_functions_eagerly(bool eagerly) { frontend::everything_is_eager() = eagerly; }

EagerScope::EagerScope() { ++frontend::this_thread.eager_scopes; }

EagerScope::~EagerScope() { --frontend::this_thread.eager_scopes; }

FunctionBase::FunctionBase(FunctionOptions options, std::source_location where) {
  if (options.name.empty()) {
    const std::string place = rt::to_string(rt::Location(where));
    options.name = "jit@" + place.substr(place.rfind('/') + 1);
  }
  dispatcher_ = std::make_shared<frontend::Dispatcher>(std::move(options));
}

const std::string& FunctionBase::name() const { return dispatcher_->name(); }

FunctionStats FunctionBase::stats() const { return dispatcher_->stats(); }

std::string FunctionBase::explain_last_miss() const { return dispatcher_->last_miss(); }

bool FunctionBase::runs_host_code() { return frontend::this_thread.trace != nullptr || frontend::is_eager(); }

void FunctionBase::call_host_code(detail::Tree arguments, Callback<void()> body) const {
  const frontend::HostCall level(name());
  dispatcher_->check_signature(arguments);
  body();
}

void FunctionBase::call_compiled(const detail::Call& call, detail::MakeResult make_result) const {
  const frontend::Arguments arguments(call.arguments, &call.types);
  arguments.check_concrete();
  dispatcher_->run(call, arguments, make_result);
}

std::shared_ptr<const frontend::Program> FunctionBase::program_for(const detail::Call& call) const {
  return dispatcher_->program_for(call, frontend::Arguments(call.arguments, &call.types));
}

}  // namespace gyre
