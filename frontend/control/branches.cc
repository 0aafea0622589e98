#include <gyre/imperative.h>

#include <algorithm>
#include <ranges>

#include "frontend/control/block.h"
#include "frontend/control/host_locals.h"
#include "frontend/control/scalars.h"
#include "frontend/tensor/apply.h"
#include "runtime/faults.h"

namespace gyre {
namespace frontend {
namespace {

// Runs the arm that the selector picks, or records them all. An index out of range picks the last.
void branch(std::string_view construct, const Tensor& selector, size_t arm_count, Callback<void(size_t)> run_arm,
            const std::string& name, rt::Location where) {
  if (const std::optional<int64_t> known = known_value(selector)) {
    return run_arm(std::min(static_cast<size_t>(*known), arm_count - 1));
  }
  Trace& trace = *this_thread.trace;
  const rt::Value value = trace.value_of(selector, where);
  const HostLocals locals(construct, where);
  Branching branching(trace, Watch::Kind::branch, construct, name, where);
  for (size_t i = 0; i < arm_count; ++i) {
    const size_t position = selector.dtype() == boolean ? 1 - i : i;  // in the order of the source text
    branching.record_arm(position, [&] { run_arm(position); });
    locals.check();
  }
  Block::join_and_proceed(trace, branching, value, arm_count);
}

void run_if_given(const std::function<void()>& body) {
  if (body) body();
}

void check_in_loop(std::string_view construct, rt::Location where) {
  if (this_thread.exit_target.in_loop) return;
  throw TraceError(rt::error_message(construct,
                                     "there is no loop to leave. Call it in the body of while_, for_ or for_each, with "
                                     "no jitted function or functional loop or branch in between",
                                     where));
}

}  // namespace
}  // namespace frontend

void if_(const Operand& predicate, Callback<void()> then) {
  if_(predicate, then, [] {});
}

void if_(const Operand& predicate, Callback<void()> then, Callback<void()> otherwise, const NameOption& options) {
  const auto run_arm = [&](size_t position) { position == 1 ? then() : otherwise(); };
  frontend::branch("if_", frontend::as_predicate("if_", predicate), 2, run_arm, options.name, predicate.where());
}

void switch_(const Operand& index, const std::vector<std::function<void()>>& branches,
             const std::function<void()>& otherwise, const NameOption& options) {
  const auto run_arm = [&](size_t i) { frontend::run_if_given(i < branches.size() ? branches[i] : otherwise); };
  frontend::branch("switch_", frontend::as_integer("switch_", "the index", index), branches.size() + 1, run_arm,
                   options.name, index.where());
}

void case_(const std::vector<Case>& cases, const std::function<void()>& otherwise, const NameOption& options,
           std::source_location where) {
  Tensor first_true = std::ssize(cases);
  for (int64_t i = std::ssize(cases) - 1; i >= 0; --i) {
    const Tensor holds = frontend::as_predicate("case_", {cases[i].predicate, where});
    first_true = frontend::apply(rt::Op::select, {holds, Tensor(i), first_true}, {}, where);
  }
  const auto run_arm = [&](size_t i) { frontend::run_if_given(i < cases.size() ? cases[i].body : otherwise); };
  frontend::branch("case_", first_true, cases.size() + 1, run_arm, options.name, where);
}

void break_(std::source_location where) {
  frontend::check_in_loop("break_", where);
  frontend::throw_exit({.is_break = true});
}

void continue_(std::source_location where) {
  frontend::check_in_loop("continue_", where);
  frontend::throw_exit({.is_break = false});
}

void break_if(const Operand& predicate) {
  frontend::check_in_loop("break_if", predicate.where());
  if_(predicate, [] { break_(); });
}

}  // namespace gyre
