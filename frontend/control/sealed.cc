#include "frontend/control/sealed.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include "frontend/trace/trace.h"
#include "runtime/faults.h"
#include "runtime/format.h"

namespace gyre::frontend {

void run_sealed(const SealedBody& site, Callback<void()> body, Tree state) {
  Trace* trace = this_thread.trace;
  if (trace == nullptr) return body();
  Watch watch(*trace, Watch::Kind::sealed);
  body();
  Assignments assigned = watch.rewind();
  watch.close();

  const Leaves leaves = leaves_of(state);
  const absl::flat_hash_set<const Tensor*> own(leaves.begin(), leaves.end());
  constexpr std::string_view remedy = "Return the value from the body, or use while_, for_ or if_";
  for (size_t i = 0; i < assigned.size(); ++i) {
    if (!assigned[i]) continue;
    const Binding& binding = watch.bindings()[i];
    Content next = *std::move(assigned[i]);
    const Content before = detail::Access::get(*binding.tensor);
    const bool had_value = trace->can_use(before) || (before.symbol() != nullptr && before.symbol()->may_be_defined);
    if (!own.contains(binding.tensor) && had_value && next != before && next != binding.stand_in) {
      if (site.repeats && binding.stand_in.is_defined()) {
        throw TraceError(rt::error_message(
            site.construct,
            fmt::format("the body reads and assigns a tensor from outside it, which a trace does not carry. {}",
                        remedy),
            site.where));
      }
      next = Content::untraceable(fmt::format("its last value{} was assigned in the body of the {} at {}. {}",
                                              made_at(next), site.construct, rt::to_string(site.where), remedy));
    }
    assign(*binding.tensor, std::move(next));
  }
}

}  // namespace gyre::frontend
