#include "python/native/interrupt.h"

#include <csignal>
#include <ctime>

#include "frontend/binding.h"
#include "python/native/native.h"

namespace gyre::python {
namespace {

constinit std::atomic<uint8_t> interrupted = 0;
constinit std::atomic<void (*)(int)> python_handler = nullptr;
unsigned long main_thread = 0;
timespec last_look = {};

void on_interrupt(int number) {
  static constinit std::atomic<bool> is_passing_on = false;  // a handler that we displaced may call us in turn
  if (is_passing_on.exchange(true)) return;
  python_handler.load()(number);
  interrupted = 1;
  is_passing_on = false;
}

// `signal.signal` replaces our handler, as a notebook does for every cell. Looking costs more than a small call, so it
// is done once in a tick of the coarse clock.
void keep_handler_installed() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  if (now.tv_nsec == last_look.tv_nsec && now.tv_sec == last_look.tv_sec) return;
  last_look = now;
  struct sigaction action = {};
  sigaction(SIGINT, nullptr, &action);
  const auto handler = action.sa_handler;
  if ((action.sa_flags & SA_SIGINFO) != 0 || handler == on_interrupt || handler == SIG_IGN || handler == SIG_DFL)
    return;
  python_handler = handler;
  action.sa_handler = on_interrupt;
  sigaction(SIGINT, &action, nullptr);
}

}  // namespace

void Interruptible::note_main_thread() {
  main_thread = nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
}

bool Interruptible::ends_the_call() {
  if (PyThread_get_thread_ident() != main_thread) return true;
  static const nb::handle signals = nb::module_::import_("_signal").release();
  return signals.attr("getsignal")(SIGINT).is(signals.attr("default_int_handler"));
}

Interruptible::Interruptible() {
  if (PyThread_get_thread_ident() != main_thread) return;
  keep_handler_installed();
  if (interrupted.load(std::memory_order_relaxed) != 0) {
    interrupted = 0;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
  outer_ = binding::exchange_stop_flag(&interrupted);
}

Interruptible::~Interruptible() {
  if (outer_ != nullptr) binding::exchange_stop_flag(outer_);
}

}  // namespace gyre::python
