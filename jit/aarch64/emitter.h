// Turns steps into AArch64 instructions. x16 is scratch for addresses, and x17 and v31 for data.
#pragma once

#include <asmjit/arm.h>
#include <asmjit/arm/a64assembler.h>

#include "jit/codegen/emitter.h"

namespace gyre::kir::aarch64 {

namespace isa = asmjit::a64;
using asmjit::Imm;
using asmjit::InstId;
using asmjit::Operand;
using asmjit::arm::CondCode;
using isa::Inst;

// The allocator's registers from these on are callee-saved: x19 to x28, and the low halves of v8 to v15.
inline constexpr Register first_saved_general = 16, first_saved_vector = first_vector_register + 23;
inline constexpr Register scratch_vector = first_vector_register + 31;

Constraints constraints_of(const Instruction& instruction, const Instruction* code);

class NeonEmitter final : public Emitter {
 public:
  NeonEmitter(asmjit::CodeHolder& code, int vector_bytes) : Emitter(vector_bytes), a_(&code) {}

 private:
  // emitter.cc: the frame, control, and moves of data
  asmjit::BaseAssembler& assembler() override { return a_; }
  void emit_prologue() override;
  void emit_success() override;
  void emit_epilogue() override;
  void emit_move(Location to, Location from, Type type) override;
  void emit_instruction(const Instruction& instruction, const MachineStep& step) override;
  void emit_branch(const asmjit::Label& to, bool on_false) override;
  void emit_jump(const asmjit::Label& to) override;
  void emit_detour(const Instruction& instruction, const Detour& detour) override;
  void align_loop() override;
  bool is_far() const;
  int frame_bytes() const;
  std::vector<std::array<Operand, 2>> saved_pairs() const;
  void add_number(const isa::Gp& to, const isa::Gp& from, int64_t number);
  void load_constant(Register reg, const Instruction& constant);
  void transfer(bool is_load, Register reg, const isa::Mem& memory, int bytes);
  void load();
  void store();
  void prefetch();
  void call();

  // general.cc: results in general registers, and flags
  void emit_general();
  void load_routine_address();
  void test();
  void compare_with_number(const Operand& left, int64_t number);
  void convert_to_general();
  void wrap_index();

  // vector.cc: results in vector registers
  void emit_vector();
  void shift_lanes();
  void multiply();
  void compare_lanes();
  void select_lanes();
  void convert_to_vector();
  void splat();
  void insert();

  static isa::Gp general(Register reg, int bytes);
  // A register as a whole scalar of so many bytes, as lanes of `type`, or as one lane.
  static Operand scalar(Register reg, int bytes);
  static Operand arranged(Register reg, Type type);
  static Operand element(Register reg, int width, int lane);
  static isa::Vec as_bytes(Register reg);
  // Where an access of `bytes` finds a slot or the current instruction's address. May go through x16.
  isa::Mem memory(Location location, int bytes);
  isa::Mem memory_at(const isa::Gp& base, int64_t offset, int bytes);
  // The same in a register alone, for the loads that take no other form.
  isa::Mem bare_memory(Location location);

  Register reg(int index) const { return step_->operands[index].index; }
  Register result() const { return step_->result.index; }
  Operand in(int index, Type type) const;
  Operand in(int index) const { return in(index, instruction_->type); }
  Operand out() const { return arranged(result(), instruction_->type); }
  bool is_result(int index) const { return step_->operands[index] == step_->result; }
  bool in_register(int index) const { return step_->operands[index].is_register(); }
  bool is_immediate(int index) const { return step_->operands[index].kind == Location::Kind::immediate; }
  int64_t immediate(int index) const { return constant(step_->operands[index]).number; }
  void copy_to_result(int index) { emit_move(step_->result, step_->operands[index], instruction_->type); }

  isa::Assembler a_;
  const Instruction* instruction_ = nullptr;
  const MachineStep* step_ = nullptr;
  CondCode condition_ = {};
  Operand compared_with_zero_;  // a register that the next branch tests itself, in place of the flags
};

}  // namespace gyre::kir::aarch64
