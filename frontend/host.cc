#include <fmt/format.h>
#include <gyre/error.h>
#include <gyre/host.h>
#include <gyre/location.h>

#include <forward_list>

#include "runtime/location.h"
#include "runtime/log.h"
#include "runtime/threads/float_mode.h"
#include "runtime/threads/parallel.h"
#include "runtime/threads/stop.h"

namespace gyre {

// Loops poll one flag, so a scope listens to its own token and to those of the scopes around it.
struct StopScope::State {
  struct Raise {
    rt::StopFlag* flag;
    void operator()() const { flag->store(1, std::memory_order_relaxed); }
  };

  static inline constinit thread_local State* innermost = nullptr;

  std::stop_token token;
  State* outer = innermost;
  const rt::StopFlag* outer_flag = nullptr;
  rt::StopFlag flag = 0;
  std::forward_list<std::stop_callback<Raise>> listeners;
};

StopScope::StopScope(std::stop_token token) : state_(std::make_unique<State>()) {
  state_->token = std::move(token);
  for (const State* scope = state_.get(); scope != nullptr; scope = scope->outer) {
    state_->listeners.emplace_front(scope->token, State::Raise{&state_->flag});
  }
  state_->outer_flag = rt::exchange_stop_flag(&state_->flag);
  State::innermost = state_.get();
}

StopScope::~StopScope() {
  State::innermost = state_->outer;
  rt::exchange_stop_flag(state_->outer_flag);
}

LocationScope::LocationScope(std::string_view file, uint32_t line)
    : outer_(rt::exchange_scope_place(rt::intern_place(file, line))) {}

LocationScope::~LocationScope() { rt::exchange_scope_place(static_cast<const rt::NamedPlace*>(outer_)); }

FlushSubnormals::FlushSubnormals(bool flush) : flushed_before_(rt::FloatMode::exchange_flushing(flush)) {}

FlushSubnormals::~FlushSubnormals() { rt::FloatMode::exchange_flushing(flushed_before_); }

void set_num_threads(int count) {
  if (count < 0)
    throw ValueError(fmt::format("set_num_threads: {} is negative; pass 1 or more, or 0 for the default", count));
  rt::set_thread_count(count);
}

int num_threads() { return rt::thread_count(); }

LogHandler set_log_handler(LogHandler handler) { return rt::set_warning_handler(std::move(handler)); }

}  // namespace gyre
