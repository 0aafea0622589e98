// while_, for_ and for_each: eager, unrolled in a trace, or recorded as one loop.
#include <fmt/format.h>
#include <gyre/imperative.h>

#include "frontend/control/block.h"
#include "frontend/control/host_locals.h"
#include "frontend/control/loop_variables.h"
#include "frontend/control/scalars.h"
#include "frontend/tensor/apply.h"
#include "runtime/faults.h"
#include "runtime/threads/stop.h"

namespace gyre {
namespace frontend {
namespace {

// After a break that only the run decides, the host cannot tell when an unrolled loop ends.
constexpr int64_t max_trips_after_traced_break = 1000;

using TripBody = Callback<void(const Tensor& trip)>;

template <class Result>
Result evaluate_condition(Callback<Result()> condition) {
  const ExitScope no_exits;
  return condition();
}

void run_eagerly(const LoopSite& site, int64_t limit, Callback<bool()> condition, TripBody body) {
  const HostVariables variables(site);
  const ExitScope target({.in_loop = true});
  bool is_running = true;
  for (int64_t trip = 0; is_running && trip < limit && evaluate_condition(condition); ++trip) {
    rt::poll_stop(site.where);
    if (const std::optional<ExitSignal> exit = catch_exit([&] { body(trip); })) is_running = !exit->is_break;
    variables.end_trip();
  }
  variables.end_loop();
}

// Records a trip of an unrolled loop that happens only if `running`, and gives whether the loop may go on.
rt::Value record_trip_if(Trace& trace, rt::Value running, const LoopSite& site, Callback<void()> body) {
  Branching branching(trace, Watch::Kind::branch, site.construct, site.options.name, site.where);
  branching.add_skip(0, {trace.truth(false), trace.truth(false)});
  branching.open_arm();
  const rt::Value goes_on = Block::record_trip(trace, body);
  branching.close_arm(1, {goes_on, goes_on}, false);
  return branching.join(running, 2, trace.watcher().tick()).running;
}

// Past an exit that only the run decides, the host code goes on where the eager program might not. So from there it may
// change no local, but for the condition's `own_state`.
void unroll(Trace& trace, const LoopSite& site, int64_t limit, Callback<bool()> condition,
            std::span<const std::byte> own_state, Callback<void()> body) {
  const HostVariables variables(site);
  std::optional<HostLocals> locals;
  const auto watch_locals = [&, caller = __builtin_dwarf_cfa()] { locals.emplace(site.construct, site.where, caller); };
  const auto trip = [&] {
    if (!evaluate_condition(condition)) break_();
    body();
  };
  rt::Value running = trace.truth(true);
  for (int64_t trips = 0, guarded = 0; trips < limit && running != trace.truth(false); ++trips) {
    rt::poll_stop(site.where);
    if (running != trace.truth(true) && ++guarded > max_trips_after_traced_break) {
      throw LimitError(rt::error_message(
          site.construct,
          fmt::format(
              "a C++ condition unrolls the loop, and this one is still true {} trips after a break that depends "
              "on a tensor. Return a Tensor from the condition, such as Tensor(true)",
              max_trips_after_traced_break),
          site.where));
    }
    if (guarded != 0) watch_locals();
    running = guarded == 0 ? Block::record_trip(trace, trip, watch_locals) : record_trip_if(trace, running, site, trip);
    if (locals) std::exchange(locals, {})->check({}, own_state);
    variables.end_trip();
  }
  variables.end_loop();
}

// A condition region gives nothing but its verdict. So a condition that leaves tensors behind becomes the start of
// the body instead, followed by a break.
void record_condition(Trace& trace, LoopRecorder& loop, const Watch& watch, Callback<Tensor()> condition,
                      rt::Location where) {
  const int64_t assignments = watch.assignments();
  const rt::Value holds = trace.value_of(evaluate_condition(condition), where);
  if (watch.assignments() == assignments && !watch.has_survivors()) return loop.end_condition(holds);
  if_({trace.tensor_of(holds, where), where}, [] {}, [] { break_(); });
}

// A loop that tensors steer: by a count, unless that is undefined, and by a condition, if there is one.
void tensor_loop(const LoopSite& site, const Tensor& count, std::optional<Callback<Tensor()>> condition,
                 TripBody body) {
  const rt::LoopScope named(site.options.name);
  const Tensor limit = trip_limit(site.construct, count, site.options.max_iterations, site.where);
  const auto holds = [&] { return as_predicate(site.construct, {(*condition)(), site.where}); };
  if (!is_tracing()) {
    return run_eagerly(site, *known_value(limit), [&] { return !condition || known_value(holds()) != 0; }, body);
  }

  Trace& trace = *this_thread.trace;
  const rt::Value limit_value = trace.value_of(limit, site.where);
  const HostLocals locals(site.construct, site.where);
  std::vector<Tree> named_trees;
  for (const auto* list : {&site.options.vars, &site.options.include}) {
    for (const LoopVariable& variable : *list) named_trees.push_back(variable.tree());
  }
  Repetition::run(trace, site.construct, limit, [&](Repetition& repetition) {
    LoopRecorder loop(trace, repetition, {site.options.name}, site.where);
    TracedVariables variables(trace, loop, site);
    const rt::Value running = Block::record_trip(trace, [&] {
      if (condition) record_condition(trace, loop, variables.watch(), holds, site.where);
      body(loop.index());
    });
    if (running != trace.truth(true)) loop.end_unless(running);
    variables.finish(limit_value);
    locals.check(named_trees);
  });
}

}  // namespace
}  // namespace frontend

void detail::tensor_while(Callback<Tensor()> condition, Callback<void()> body, const LoopOptions& options,
                          std::source_location where) {
  frontend::tensor_loop({"while_", options, where}, {}, condition, [&](const Tensor&) { body(); });
}

void detail::host_while(Callback<bool()> condition, std::span<const std::byte> own_state, Callback<void()> body,
                        const LoopOptions& options, std::source_location where) {
  const rt::LoopScope named(options.name);
  const frontend::LoopSite site{"while_", options, where};
  const int64_t limit = frontend::trip_limit("while_", {}, options.max_iterations, where).item<int64_t>(where);
  if (frontend::Trace* trace = frontend::this_thread.trace)
    return frontend::unroll(*trace, site, limit, condition, own_state, body);
  frontend::run_eagerly(site, limit, condition, [&](const Tensor&) { body(); });
}

void for_(const Operand& start, const Operand& stop, Callback<void(const Tensor&)> body, const LoopOptions& options) {
  for_(start, stop, 1, body, options);
}

void for_(const Operand& start, const Operand& stop, const Operand& step, Callback<void(const Tensor&)> body,
          const LoopOptions& options) {
  const frontend::IntegerRange range("for_", start, stop, step);
  frontend::tensor_loop({"for_", options, start.where()}, range.count(), std::nullopt,
                        [&](const Tensor& trip) { body(range.at(trip)); });
}

void for_each(const Operand& rows, Callback<void(const Tensor&)> body, const LoopOptions& options) {
  const Tensor whole = frontend::to_tensor(rows);  // a copy, since the body may assign to the original
  const Tensor count = frontend::leading_size("for_each", detail::Tree(whole), "the tensor", rows.where());
  frontend::tensor_loop({"for_each", options, rows.where()}, count, std::nullopt,
                        [&](const Tensor& trip) { body(frontend::row_of(whole, trip, rows.where())); });
}

}  // namespace gyre
