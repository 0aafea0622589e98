#include "frontend/bridge.h"

#include <absl/cleanup/cleanup.h>

#include <optional>
#include <utility>

#include "frontend/function/program.h"
#include "frontend/ops/support.h"
#include "frontend/trace/trace.h"
#include "runtime/memory/shared_constants.h"
#include "runtime/threads/stop.h"

namespace gyre::bridge {
namespace {

using frontend::this_thread;

Sizes to_sizes(absl::Span<const Size> sizes) {
  Sizes result;
  for (const Size& size : sizes) size.owner.is_defined() ? result.add(size.owner, size.axis) : result.add(size.number);
  return result;
}

}  // namespace

bool is_tracing() { return frontend::is_tracing(); }

void poll_stop() { rt::poll_stop(); }

void outside_trace(Callback<void()> work) {
  const absl::Cleanup resume = [trace = std::exchange(this_thread.trace, nullptr)] { this_thread.trace = trace; };
  work();
}

Tensor constant(const Tensor& tensor) { return detail::Access::make(detail::Access::get(tensor)); }

Tensor call_routine(const Tensor& x, rt::Routine routine) {
  return frontend::apply(rt::Op::routine, {x}, std::move(routine));
}

Tensor precomputed(Callback<Tensor()> compute) {
  rt::Array array;
  outside_trace([&] { array = detail::Access::get(compute()).array(); });
  // One that is not unique is a view of elements that are kept anyway.
  if (is_tracing() && array.is_unique()) array = rt::share_constant(std::move(array));
  return constant(frontend::from_array(std::move(array)));
}

Tensor filled_by(const Spec& type, Callback<void(char*)> fill) {
  rt::Array array = rt::Array::allocate(type);
  fill(array.mutable_data<char>());
  return type.dtype == boolean ? copy_from(array.data(), type.shape, boolean) : frontend::from_array(std::move(array));
}

void rehearse(absl::Span<const Spec> types, Callback<void(const std::vector<Tensor>&)> work) {
  std::optional<frontend::Trace> own;
  frontend::Trace& trace = is_tracing() ? *this_thread.trace : own.emplace("rehearsal");
  const frontend::OpenRegion discarded(trace);
  std::vector<Tensor> values;
  for (const Spec& type : types) values.push_back(trace.tensor_of(trace.builder().parameter(type), {}));
  work(values);
}

Tensor reshape_to(const Tensor& x, absl::Span<const Size> sizes) { return to_sizes(sizes).reshape(x, {}); }

Tensor broadcast_to(const Tensor& x, absl::Span<const Size> sizes) { return to_sizes(sizes).broadcast(x, {}); }

const rt::Graph& graph_of(const ConcreteFunctionBase& function) { return internal_graph(function.graph()); }

}  // namespace gyre::bridge
