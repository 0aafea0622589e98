#include "frontend/effects/state.h"

#include <algorithm>
#include <chrono>

#include "runtime/faults.h"
#include "runtime/threads/stop.h"

namespace gyre::frontend {

void StateMutex::lock() {
  if (!rt::can_be_stopped()) return mutex_.lock();
  // By the system's clock, since ThreadSanitizer does not see a wait by the steady one.
  while (!mutex_.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(1))) {
    if (rt::stop_flag()->load(std::memory_order_relaxed) != 0) rt::throw_cancelled({rt::Op::read_variable});
  }
}

rt::VariableCell& VariableState::initialised_cell() {
  if (!cell.value) {
    throw TraceError(rt::error_message(
        "Variable", "it has no value, since the trace that created it did not finish; create it again", {}));
  }
  return cell;
}

StateLease::StateLease(const Externals& externals, absl::Span<const Spec> list_elements) {
  Few<StateMutex*> mutexes;
  bool changes_state = false;
  for (const auto& [variable, is_written] : externals.variables) {
    mutexes.push_back(&variable->mutex);
    changes_state |= is_written;
  }
  for (size_t i = 0; i < externals.lists.size(); ++i) {
    ListState* shared = externals.lists[i].get();
    lists_.push_back(shared != nullptr ? &shared->list : &local_lists_.emplace_front(list_elements[i]));
    if (shared == nullptr) continue;
    mutexes.push_back(&shared->mutex);
    changes_state = true;
  }
  std::ranges::sort(mutexes);  // one order for every thread, so no deadlock
  for (StateMutex* mutex : mutexes) locks_.emplace_back(*mutex);

  snapshots_.reserve(externals.variables.size());
  for (const auto& [variable, is_written] : externals.variables) {
    rt::VariableCell& cell = variable->initialised_cell();
    cells_.push_back(changes_state ? &cell : &snapshots_.emplace_back(cell));
    data_.push_back(is_written ? cell.writable_data() : const_cast<void*>(cell.value.data()));
  }
  if (!changes_state) locks_.clear();
}

rt::Array owned(const rt::Array& array) {
  return array.is_borrowed() ? rt::Array::copy_of(array.data(), array.type()) : array;
}

}  // namespace gyre::frontend
