// What lies behind Variable and TensorArray, and how a call gets hold of it.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/types/span.h>

#include <cstdint>
#include <forward_list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/memory/state.h"

namespace gyre::frontend {

// A mutex whose lock() throws Cancelled if a stop is requested while it waits.
class StateMutex {
 public:
  void lock();
  void unlock() { mutex_.unlock(); }

 private:
  std::timed_mutex mutex_;
};

struct VariableState {
  Spec type;
  std::string name;
  StateMutex mutex;
  rt::VariableCell cell;  // empty until the trace that created it has computed its initial value

  // Throws TraceError if that trace never did. The caller holds the mutex.
  rt::VariableCell& initialised_cell();
};

struct NewVariable {
  std::shared_ptr<VariableState> state;
  rt::Value initial;
};

struct ListState {
  explicit ListState(const Spec& type) : element(type) {}

  Spec element;
  StateMutex mutex;
  rt::List list{element};

  // One that a trace made has no elements on the host: it is a slot of that trace's graph.
  uint64_t trace_id = 0;
  rt::Slot slot = {};
};

// What fills a graph's slots.
struct Externals {
  struct VariableUse {
    std::shared_ptr<VariableState> state;
    bool is_written = false;
  };
  std::vector<VariableUse> variables;
  std::vector<std::shared_ptr<ListState>> lists;  // null where each call makes its own

  bool empty() const { return variables.empty() && lists.empty(); }
};

// One call's hold on its externals. A call that may change any has them all to itself until it ends; one that only
// reads variables takes their values at one instant and lets go.
class StateLease {
 public:
  StateLease(const Externals& externals, absl::Span<const Spec> list_elements);

  rt::State state() const { return {cells_, lists_}; }
  // The variables' elements, for native code.
  void* const* variable_data() const { return data_.data(); }

 private:
  template <class T>
  using Few = absl::InlinedVector<T, 16>;

  Few<std::unique_lock<StateMutex>> locks_;
  Few<rt::VariableCell> snapshots_;
  std::forward_list<rt::List> local_lists_;
  Few<rt::VariableCell*> cells_;
  Few<void*> data_;
  Few<rt::List*> lists_;
};

// The array, or a copy if its elements are borrowed and so could change or go.
rt::Array owned(const rt::Array& array);

}  // namespace gyre::frontend
