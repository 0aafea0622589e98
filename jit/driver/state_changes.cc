#include "jit/driver/state_changes.h"

#include <cstring>

#include "jit/analysis/queries.h"

namespace gyre::compiler {

StateChanges::StateChanges(const rt::Graph& graph)
    : is_assigned_(graph.variables.size()), is_overwritten_(graph.lists.size()) {
  if (graph.variables.empty() && graph.lists.empty()) return;
  for_each_node(graph.body, [&](const rt::Node& node) {
    if (node.op == rt::Op::assign_variable) is_assigned_[node.get<rt::Slot>().index] = true;
    if (node.op == rt::Op::list_write || node.op == rt::Op::list_clear)
      is_overwritten_[node.get<rt::Slot>().index] = true;
  });
}

absl::InlinedVector<void*, 8> StateChanges::variable_data(const rt::State& state) const {
  absl::InlinedVector<void*, 8> data;
  for (rt::VariableCell* cell : state.variables) {
    data.push_back(is_assigned_[data.size()] ? cell->writable_data() : cell->value.mutable_data());
  }
  return data;
}

StateChanges::Snapshot StateChanges::snapshot(const rt::State& state) const {
  Snapshot saved;
  for (size_t i = 0; i < state.variables.size(); ++i) {
    saved.variables.push_back(is_assigned_[i] ? state.variables[i]->value : rt::Array());
  }
  for (size_t i = 0; i < state.lists.size(); ++i) {
    const rt::List& list = *state.lists[i];
    const int64_t bytes = is_overwritten_[i] ? list.size * list.element_bytes : 0;
    saved.list_sizes.push_back(list.size);
    saved.list_bytes.push_back(bytes != 0 ? rt::Array::copy_of(list.data, {{bytes}, u8}) : rt::Array());
  }
  return saved;
}

// A list never gives up its room.
void StateChanges::Snapshot::restore(const rt::State& state) const {
  for (size_t i = 0; i < variables.size(); ++i) {
    if (variables[i]) state.variables[i]->value = variables[i];
  }
  for (size_t i = 0; i < list_sizes.size(); ++i) {
    state.lists[i]->size = list_sizes[i];
    if (list_bytes[i]) std::memcpy(state.lists[i]->data, list_bytes[i].data(), list_bytes[i].bytes());
  }
}

}  // namespace gyre::compiler
