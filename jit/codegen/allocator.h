// The register allocator: one pass over a routine, in order.
//
// Its whole state is a RegisterFile. A live value that is in no register is in its slot, or is a constant; one that is
// in a register is in its slot too unless the register is dirty. When registers run out, the value whose next use is
// furthest goes, favouring those that need no store.
//
// Control flow is structured, so wherever paths meet, one of them decides the file and the others conform to it by a
// parallel move. A loop's head is planned before its body: the carries, then as many invariants as the body's own
// values leave room for. Whatever the body does to an invariant, its store happens ahead of the loop. A value that is
// destined to be a carry's next takes that carry's register, so most back edges move nothing.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "jit/codegen/allocation.h"
#include "jit/codegen/liveness.h"

namespace gyre::kir {

class Allocator {
 public:
  Allocator(const Routine& routine, const compiler::Target& target, ConstraintsOf constraints_of);

  Allocation run() &&;

 private:
  struct RegisterFile {
    std::array<Value, register_count> holds = {};  // where occupied
    RegisterSet occupied = 0, dirty = 0;

    void put(Register reg, Value value, bool is_dirty);
    Register find(Value value) const;
  };

  // The end of a block whose moves wait until its successor's file is known.
  struct Edge {
    int block;
    RegisterFile file;
  };

  struct Loop {
    const Region* region;
    int preheader, latch;
    RegisterFile head;
    std::vector<Edge> exits;
  };

  struct Branch {
    int test_block;
    bool is_rare;
    Edge pending;  // the way into the second arm, and then the way out of the first
  };

  struct ValueState {
    int8_t reg = no_register;
    int8_t home = no_register;  // of a carry whose loop is open: its register at the head
    int slot = -1;
  };

  // allocator.cc: within a block
  void allocate_instruction();
  RegisterSet place_operands(const Constraints& allowed, MachineStep& step);
  Register choose_result(RegisterSet allowed, RegisterSet tied, RegisterSet expendable);
  void define(Value value, Register reg);
  void vacate(RegisterSet registers);
  void leave_barred(const Instruction& instruction, RegisterSet barred);
  void relocate(Register from, Register to);
  Register take(RegisterSet allowed);
  Register least_wanted(RegisterSet free) const;
  Register choose_victim(RegisterSet allowed);
  void evict(Register reg);
  void save(Value value, Register reg, int block);
  void bind(Value value, Register reg, bool is_dirty);
  void unbind(Register reg);
  Location in_memory(Value value);
  Location locate(Value value, Register reg);
  Register preferred_register(Value value) const;
  bool is_held_at_head(Register reg) const;
  void append(int block, const MachineStep& step);

  // allocator_control.cc: between blocks
  void begin_loop();
  void plan_head(const Region& loop, int bank, const RegisterFile& entry, RegisterFile& head);
  std::vector<Value> choose_invariants(const Region& loop, int bank, int carries);
  void exit_if();
  void end_loop();
  void begin_if();
  void begin_else();
  void end_if();
  void place_phi(Value phi, const RegisterFile& first, const RegisterFile& second);
  void connect(const Edge& edge, const RegisterFile& to, absl::Span<const Instruction> merges, int operand, int region);
  absl::Span<const Instruction> merges_behind(int position, Op op) const;
  void adopt(const RegisterFile& file);
  void drop_dead_values(int region);
  int add_block(int rarity);

  ValueState& state(Value value) { return values_[index_of(value)]; }
  Value value_of(const Instruction& instruction) const {
    return static_cast<Value>(&instruction - routine_.code.data());
  }
  RegisterSet bank_for(Value value) const { return banks_[bank_of(routine_[value].type)]; }
  int region() const { return liveness_.region_after(position_); }
  bool is_live(Value value, int region) { return liveness_.distance(value, position_, region) != Liveness::dead; }

  const Routine& routine_;
  int vector_bytes_;
  Banks banks_;
  std::vector<Constraints> constraints_;
  Liveness liveness_;

  Allocation allocation_;
  std::vector<ValueState> values_;
  std::array<int, 2> spare_slots_ = {-1, -1};
  RegisterFile file_;
  std::vector<Loop> loops_;
  std::vector<Branch> branches_;
  int position_ = 0;
  int block_ = 0;
};

}  // namespace gyre::kir
