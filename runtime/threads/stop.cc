#include "runtime/threads/stop.h"

#include <utility>

#include "runtime/faults.h"

namespace gyre::rt {
namespace {

constinit const StopFlag never_set = 0;
constinit thread_local const StopFlag* thread_stop_flag = &never_set;

}  // namespace

const StopFlag* stop_flag() noexcept { return thread_stop_flag; }

bool can_be_stopped() noexcept { return thread_stop_flag != &never_set; }

const StopFlag* exchange_stop_flag(const StopFlag* flag) noexcept { return std::exchange(thread_stop_flag, flag); }

void poll_stop(Location where) {
  if (thread_stop_flag->load(std::memory_order_relaxed) != 0) throw_cancelled({Op::while_loop, where});
}

}  // namespace gyre::rt
