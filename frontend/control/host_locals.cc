#include "frontend/control/host_locals.h"

#include <algorithm>

#include "runtime/faults.h"
#include "runtime/threads/stack.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_MAKE_MEM_DEFINED(start, bytes) 0
#endif

namespace gyre::frontend {
namespace {

// A stack has padding, which memory checkers must not see being read. Volatile keeps this from becoming a memcpy.
__attribute__((no_sanitize("address", "thread"))) std::vector<uintptr_t> copy_of_stack(
    std::span<const uintptr_t> stack) {
  std::vector<uintptr_t> copy(stack.size());
  const volatile uintptr_t* word = stack.data();
  for (uintptr_t& each : copy) each = *word++;
  static_cast<void>(VALGRIND_MAKE_MEM_DEFINED(copy.data(), stack.size_bytes()));
  return copy;
}

}  // namespace

HostLocals::HostLocals(std::string_view construct, rt::Location where, const void* caller)
    : construct_(construct), where_(where) {
  if (this_thread.trace == nullptr || this_thread.single_traces != 0) return;
  const void* top = this_thread.trace->watcher().stack_top();
  if (top == nullptr) return;  // the code is the library's own
  if (!rt::share_stack(caller, top)) {
    throw TraceError(rt::error_message(
        construct, "it is on another stack than the jitted function that is being traced; call both on one", where));
  }
  const uintptr_t bytes = reinterpret_cast<uintptr_t>(top) - reinterpret_cast<uintptr_t>(caller);
  stack_ = {static_cast<const uintptr_t*>(caller), bytes / sizeof(uintptr_t)};
  before_ = copy_of_stack(stack_);
}

void HostLocals::check(absl::Span<const Tree> followed, std::span<const std::byte> excused) const {
  if (stack_.empty()) return;
  const std::vector<uintptr_t> after = copy_of_stack(stack_);
  for (size_t i = 0; i < after.size(); ++i) {
    const void* word = &stack_[i];
    const bool is_excused = !excused.empty() && word < excused.data() + excused.size() &&
                            &stack_[i] + 1 > static_cast<const void*>(excused.data());
    if (after[i] == before_[i] || is_excused || this_thread.trace->watcher().follows(word) ||
        std::ranges::any_of(followed, [&](Tree tree) { return tree.holds(word); })) {
      continue;
    }
    throw TraceError(rt::error_message(
        construct_,
        "the body changes C++ state from outside it, such as a counter, a flag or a container, which compiled code "
        "cannot carry. Keep that state in a Tensor or a TensorArray, declare it inside the body, or name a container "
        "that is swapped in the loop's `include`",
        where_));
  }
}

}  // namespace gyre::frontend
