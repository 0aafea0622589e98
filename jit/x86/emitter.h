// Turns steps into x86-64 instructions. It has no scratch register: what would need one is expanded in IR.
#pragma once

#include <asmjit/x86.h>

#include "jit/codegen/emitter.h"

namespace gyre::kir::x86 {

namespace isa = asmjit::x86;
using asmjit::Imm;
using asmjit::InstId;
using asmjit::Operand;
namespace Inst = isa::Inst;

// The hardware's number for each of the allocator's general registers: the argument's first, callee-saved ones last.
inline constexpr std::array<uint8_t, 15> general_ids = {isa::Gp::kIdDi,
                                                        isa::Gp::kIdSi,
                                                        isa::Gp::kIdCx,
                                                        isa::Gp::kIdAx,
                                                        isa::Gp::kIdDx,
                                                        8,
                                                        9,
                                                        10,
                                                        11,
                                                        isa::Gp::kIdBx,
                                                        isa::Gp::kIdBp,
                                                        12,
                                                        13,
                                                        14,
                                                        15};
inline constexpr Register rax_register = 3, rdx_register = 4, first_callee_saved = 9;
// The vector registers that AVX-512 adds.
inline constexpr Register first_upper_register = first_vector_register + 16;

Constraints constraints_of(const Instruction& instruction, const Instruction* code);

class X86Emitter final : public Emitter {
 public:
  X86Emitter(asmjit::CodeHolder& code, int vector_bytes);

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
  void pad_for_jump(int fused_bytes);
  RegisterSet saved_registers() const;
  int stack_adjustment() const;
  bool dirties_upper_halves() const;
  void load_constant(Location to, const Instruction& constant);
  void load_bytes(Register reg, isa::Mem from, int bytes);
  void store_bytes(isa::Mem to, Register reg, int bytes);
  InstId extending_load() const;
  void load();
  void store();
  void call();

  // general.cc: results in general registers, and flags
  void emit_general();
  void two_address(InstId id);
  void add();
  void shift(InstId by_immediate, InstId by_register);
  void test();
  void compare_integers(const Operand& left, const Operand& right, bool for_jump);
  void set_from_test();
  void select_general();
  void convert_to_general();
  void extract_general();
  void wrap_index();
  isa::CondCode take_condition();

  // vector.cc: results in vector registers
  void emit_vector();
  void three_address(InstId id);
  void unary_float(InstId id, const Operand& mode = {});
  void sign_op(InstId id, bool keeps_sign);
  void fma();
  void compare_lanes();
  void convert_to_vector();
  void splat();
  void splat_lane();
  void insert();
  void swap_lanes();
  void permute();
  void logic();
  void pack();
  bool is_evex() const;

  // masks.cc: what writes or reads a mask register
  void emit_mask();
  void compare_to_mask();
  void select_by_mask();
  void expand_mask();
  void load_masked();
  void store_masked();
  void count_true();
  void mask_next(int operand, bool zeroes);
  Imm float_predicate() const;

  static isa::Gp general(Register reg, int bytes);
  static isa::Vec vector(Register reg, int bytes);
  isa::Mem address() const;
  isa::Mem memory(Location location);
  isa::Mem memory(const Image& image) { return isa::ptr(pooled(image)); }
  Operand operand(Location location, int bytes);
  // The current instruction's operand or result, as wide as `bytes` or else as the instruction's type.
  Operand in(int index, int bytes) { return operand(step_->operands[index], bytes); }
  Operand in(int index) { return in(index, bytes_of(instruction_->type)); }
  Operand out(int bytes) { return operand(step_->result, bytes); }
  Operand out() { return out(bytes_of(instruction_->type)); }
  bool is_result(int index) const { return step_->operands[index] == step_->result; }
  bool in_register(int index) const { return step_->operands[index].is_register(); }
  bool is_immediate(int index) const { return step_->operands[index].kind == Location::Kind::immediate; }
  void copy_to_result(int index) { emit_move(step_->result, step_->operands[index], instruction_->type); }

  isa::Assembler a_;
  const Instruction* instruction_ = nullptr;
  const MachineStep* step_ = nullptr;
  isa::CondCode condition_ = {};
  bool has_condition_ = false;  // the flags hold a test that is still to be used
};

}  // namespace gyre::kir::x86
