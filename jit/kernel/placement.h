// Decides where the builder's instructions go, and shares those that are equal.
//
// Each open loop, branch and parallel section is a scope with a body of its own, which joins its parent's only when it
// closes. So appending to an outer body puts an instruction ahead of all the scopes inside it, and hoisting is no
// pass: a pure instruction simply goes to the deepest scope among its operands', or to the innermost scope that is not
// a loop if that is deeper.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <string_view>
#include <vector>

#include "jit/kernel/function.h"

namespace gyre::kir {

class Placement {
 public:
  enum class Kind : uint8_t { routine, loop, branch };

  // A carry that goes up by the same step on every trip.
  struct Stride {
    Value carry, first, step;
  };

  struct Scope {
    Kind kind;
    int id;
    int floor;  // the depth of the innermost scope that is not a loop
    int loop;   // the depth of the innermost loop, or 0
    std::vector<Value> body;

    std::vector<Value> carries;   // of a loop
    std::vector<Stride> strides;  // likewise; the first is its counter

    Value frame = Value::none;  // of a routine
    int stack_bytes = 0;
    int64_t tasks = 0;

    Value head = Value::none;  // of a branch: its begin_if, and once that is done, the first arm
    std::vector<Scope> first_arm;
    Values results;
  };

  explicit Placement(const compiler::Target& target);

  Function& function() { return function_; }
  const Instruction& operator[](Value value) const { return function_[value]; }

  Value constant(const Instruction& instruction);
  Value pure(const Instruction& instruction);
  // At the end of the innermost scope.
  Value pinned(const Instruction& instruction);
  // In the scope at `depth`, but not yet in its body.
  Value create(const Instruction& instruction, int depth);
  void note_exit(Value exit);

  int depth() const { return static_cast<int>(scopes_.size()) - 1; }
  Scope& scope(int depth) { return scopes_[depth]; }
  Scope& innermost() { return scopes_.back(); }
  Scope& innermost_routine();
  Scope& open(Kind kind);
  Scope close();
  void reopen(Scope scope);
  void at_depth(int depth, absl::FunctionRef<void()> emit);

  // The depth of the innermost open scope that holds a value. Throws if it may not be used from here.
  int level(Value value) const;
  // Whether the value's own scope is still open.
  bool is_open(Value value) const { return extents_[facts_[index_of(value)].scope].state == State::open; }
  bool is_invariant(Value value) const { return level(value) < scopes_.back().loop; }
  bool is_in_routine(Value value, const Scope& routine) const;
  // About how many operations after its loop's float carries a value is ready: 0 if it does not depend on them.
  int lateness(Value value) const;

 private:
  enum class State : uint8_t { open, finished_loop, hidden };

  // What is remembered of a scope.
  struct Extent {
    State state;
    int depth, parent, routine;
    Value first_exit = Value::none;
  };
  struct Facts {
    int scope, lateness;
  };
  struct Hash {
    size_t operator()(const Instruction& instruction) const;
  };

  void check_operands(const Instruction& instruction) const;

  Function function_;
  std::vector<Facts> facts_;
  std::vector<Scope> scopes_;
  std::vector<Extent> extents_;
  absl::flat_hash_map<Instruction, Value, Hash> shared_;
};

}  // namespace gyre::kir
