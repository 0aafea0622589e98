// What a program reads and writes besides its arguments and results.
#pragma once

#include <absl/types/span.h>

#include "runtime/memory/array.h"
#include "runtime/memory/list.h"

namespace gyre::rt {

// A variable's current value, whose type never changes. Readers share the array, so writing in place copies it first
// if one of them still holds it.
struct VariableCell {
  Array value;

  void* writable_data() {
    value.make_unique();
    return value.mutable_data();
  }
};

// One for each of a graph's variables and lists.
struct State {
  absl::Span<VariableCell* const> variables;
  absl::Span<List* const> lists;
};

}  // namespace gyre::rt
