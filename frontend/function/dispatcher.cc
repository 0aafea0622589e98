#include "frontend/function/dispatcher.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <new>
#include <optional>

#include "runtime/faults.h"
#include "runtime/log.h"

namespace gyre::frontend {
namespace {

// So many traces, or evictions, earn a function its one warning.
constexpr int64_t warning_threshold = 10;

}  // namespace

Dispatcher::Dispatcher(FunctionOptions options)
    : options_(std::move(options)), cache_(options_.cache_capacity), signature_traces_(options_.cache_capacity) {
  if (options_.cache_capacity < 1) {
    throw ValueError(rt::error_message(
        name(), fmt::format("cache_capacity must be at least 1, not {}", options_.cache_capacity), {}));
  }
  for (const Spec& type : options_.signature) placeholder(type);  // refuses a negative size
  for (const Spec& type : options_.signature) has_open_sizes_ |= !type.shape.is_known();
}

void Dispatcher::check_signature(Tree arguments) const {
  if (!options_.signature.empty()) check_arguments(arguments, options_.signature, name(), "the signature");
}

ProgramPtr Dispatcher::build(const detail::Call& call, const Arguments& arguments) try {
  const Clock::time_point start = Clock::now();
  check_signature(call.arguments);
  explain_miss(arguments);
  TracedPtr traced =
      options_.signature.empty() ? trace(call, arguments.types()) : trace_for_signature(call)->function();
  auto program = std::make_shared<Program>(std::move(traced), arguments, options_.cache_capacity, compiles_, start);
  warn_if_thrashing();
  return program;
} catch (const std::bad_alloc&) {
  throw OutOfMemory(rt::error_message(name(), "out of memory while tracing or compiling", {}));
}

bool Dispatcher::run_on_shared_or_known_code(const detail::Call& call, const Arguments& arguments,
                                             detail::MakeResult make_result) try {
  if (cache_.with_known_item(arguments.key(), [&](const Program& exact) { exact.call(arguments, make_result); })) {
    return true;
  }
  check_signature(call.arguments);
  const int64_t compiled = *compiles_;
  if (!trace_for_signature(call)->try_call(arguments, make_result)) return false;
  if (*compiles_ == compiled) ++shared_hits_;
  return true;
} catch (const std::bad_alloc&) {
  throw OutOfMemory(rt::error_message(name(), "out of memory while tracing or compiling", {}));
}

std::shared_ptr<const OpenFunction> Dispatcher::trace_for_signature(const detail::Call& call) {
  Key key = structure_of(call.arguments);
  key.push_back(reinterpret_cast<uintptr_t>(&call.types));
  return signature_traces_.get(
      key, [&] { return std::make_shared<OpenFunction>(trace(call, options_.signature), compiles_); });
}

Dispatcher::TracedPtr Dispatcher::trace(const detail::Call& call, const std::vector<Spec>& types) {
  // The first trace may create variables, so it runs alone. Later ones run side by side.
  if (!has_traced_) {
    const std::lock_guard lock(first_trace_mutex_);
    if (!has_traced_) {
      TraceOutcome first = trace_function(name(), call, types, true);
      ++traces_;
      if (first.created_variables) {
        first = trace_function(name(), call, types, false);
        ++traces_;
      }
      has_traced_ = true;
      return first.function;
    }
  }
  TracedPtr traced = trace_function(name(), call, types, false).function;
  ++traces_;
  return traced;
}

void Dispatcher::explain_miss(const Arguments& arguments) {
  const Outline outline = outline_of(arguments.tree(), "args");
  std::optional<std::vector<std::string>> nearest;
  for (const ProgramPtr& program : cache_.most_recent_first()) {
    std::vector<std::string> lines = differences(program->outline(), outline);
    if (!nearest || lines.size() < nearest->size()) nearest = std::move(lines);
    if (nearest->size() <= 1) break;
  }
  std::string text = "the cache was empty";
  if (nearest) text = nearest->empty() ? "the C++ types of the arguments differed" : absl::StrJoin(*nearest, "; ");
  const std::lock_guard lock(miss_mutex_);
  last_miss_ = std::move(text);
}

void Dispatcher::warn_if_thrashing() {
  if (has_warned_) return;
  const FunctionStats now = stats();
  if (std::max(now.traces, now.evictions) < warning_threshold || has_warned_.exchange(true)) return;
  const bool retraces = now.traces >= warning_threshold;
  rt::warn(fmt::format("{} has been {} {} times. The last change was {}. {}", name(), retraces ? "traced" : "compiled",
                       retraces ? now.traces : now.compiles, last_miss(),
                       retraces
                           ? "Pass values that change as tensors, and give sizes that change a signature with any_dim"
                           : "Pad to fewer shapes, or raise cache_capacity"));
}

FunctionStats Dispatcher::stats() {
  const auto [hits, entries, evictions] = cache_.counts();
  return {traces_, *compiles_, hits + shared_hits_, entries, evictions};
}

std::string Dispatcher::last_miss() {
  const std::lock_guard lock(miss_mutex_);
  return last_miss_;
}

}  // namespace gyre::frontend
