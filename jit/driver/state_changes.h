// Which of its variables and lists a graph changes, and how to undo a call that has to start again.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/memory/state.h"

namespace gyre::compiler {

class StateChanges {
 public:
  explicit StateChanges(const rt::Graph& graph);

  // The variables' elements, for native code. One that is only read is left alone, so that threads may share it.
  absl::InlinedVector<void*, 8> variable_data(const rt::State& state) const;

  struct Snapshot {
    void restore(const rt::State& state) const;

    rt::Arrays variables;  // empty where unchanged
    absl::InlinedVector<int64_t, 2> list_sizes;
    rt::Arrays list_bytes;  // of those whose elements may be overwritten
  };
  Snapshot snapshot(const rt::State& state) const;

 private:
  std::vector<bool> is_assigned_;     // by variable
  std::vector<bool> is_overwritten_;  // by list
};

}  // namespace gyre::compiler
