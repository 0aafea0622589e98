#include "frontend/function/captured_tensors.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include "runtime/faults.h"

namespace gyre::frontend {

CapturedTensors::CapturedTensors(Trace& trace) {
  if (this_thread.single_traces != 0) return;
  watch_.emplace(trace, Watch::Kind::function);
  trace.watcher().set_stack_top(__builtin_dwarf_cfa());
}

void CapturedTensors::finish(const std::string& function, Tree result) {
  if (!watch_) return;
  const auto refuse = [&](std::string_view deed, const Content& value) {
    throw TraceError(rt::error_message(
        function,
        fmt::format("the function {}, which would happen while it is traced and not when it is called. Keep state "
                    "in a Variable, or pass it in and return it",
                    deed),
        value.symbol() != nullptr ? value.symbol()->where : rt::Location()));
  };
  const Leaves leaves = leaves_of(result);
  const absl::flat_hash_set<const Tensor*> returned(leaves.begin(), leaves.end());
  for (const Tensor* tensor : watch_->traced_survivors()) {
    if (!returned.contains(tensor)) refuse("stores a tensor outside itself", detail::Access::get(*tensor));
  }

  const Assignments assigned = watch_->rewind();
  watch_->close();
  for (size_t i = 0; i < assigned.size(); ++i) {
    if (!assigned[i]) continue;
    const Binding& binding = watch_->bindings()[i];
    const Content before = detail::Access::get(*binding.tensor);
    if (*assigned[i] != before && (before.is_concrete() || binding.was_asked)) {
      refuse("assigns to a tensor that it captured", *assigned[i]);
    }
    assign(*binding.tensor, *assigned[i]);
  }
}

}  // namespace gyre::frontend
