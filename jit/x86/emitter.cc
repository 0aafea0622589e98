// The x86 emitter's frame, control flow and moves of data.
#include "jit/x86/emitter.h"

#include <algorithm>
#include <bit>

namespace gyre::kir::x86 {
namespace {

constexpr int page_bytes = 4096;

// Skylake and its refreshes do not cache the decoded form of a jump that crosses or ends on a 32-byte boundary.
bool host_has_jump_erratum() {
  constexpr std::array<uint32_t, 7> models = {0x4e, 0x55, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6};
  const asmjit::CpuInfo& cpu = asmjit::CpuInfo::host();
  return cpu.isVendor("INTEL") && cpu.familyId() == 6 && std::ranges::count(models, cpu.modelId()) > 0;
}

}  // namespace

X86Emitter::X86Emitter(asmjit::CodeHolder& code, int vector_bytes) : Emitter(vector_bytes), a_(&code) {
  a_.addEncodingOptions(asmjit::EncodingOptions::kOptimizedAlign | asmjit::EncodingOptions::kOptimizeForSize);
#ifndef NDEBUG
  // Otherwise asmjit encodes whatever it is given, such as an upper register in an instruction that AVX-512 dropped.
  a_.addDiagnosticOptions(asmjit::DiagnosticOptions::kValidateAssembler);
#endif
}

isa::Gp X86Emitter::general(Register reg, int bytes) {
  const uint32_t id = general_ids[reg];
  if (bytes == 8) return isa::gpq(id);
  if (bytes == 4) return isa::gpd(id);
  if (bytes == 2) return isa::gpw(id);
  return isa::gpb_lo(id);
}

isa::Vec X86Emitter::vector(Register reg, int bytes) {
  if (bytes == 64) return isa::zmm(reg - first_vector_register);
  if (bytes == 32) return isa::ymm(reg - first_vector_register);
  return isa::xmm(reg - first_vector_register);
}

isa::Mem X86Emitter::address() const {
  const Location base = step_->operands[base_operand], index = step_->operands[index_operand];
  isa::Mem result = isa::ptr(base.is_register() ? general(base.index, 8) : isa::Gp(isa::rsp),
                             static_cast<int32_t>(instruction_->number));
  if (index.is_register()) result.setIndex(general(index.index, 8), instruction_->shift);
  return result;
}

isa::Mem X86Emitter::memory(Location location) {
  if (location.kind == Location::Kind::slot) return isa::ptr(isa::rsp, slot_offset(location));
  return location.kind == Location::Kind::constant ? memory(image_of(constant(location))) : address();
}

Operand X86Emitter::operand(Location location, int bytes) {
  if (location.is_register()) {
    if (location.index >= first_vector_register) return vector(location.index, bytes);
    if (location.index >= first_mask_register) return isa::k(location.index - first_mask_register + 1);
    return general(location.index, bytes);
  }
  if (location.kind == Location::Kind::immediate) return Imm(constant(location).number);
  isa::Mem result = memory(location);
  if (location.kind == Location::Kind::address && instruction_->by_lane) {
    result.setSize(bytes_of(instruction_->type.elem));
    return instruction_->type.lanes == 8 ? result._1to8() : result._1to16();
  }
  // A constant is padded, so a vector instruction may read more of it than its type has.
  if (location.kind != Location::Kind::constant || in_general_register(instruction_->type)) result.setSize(bytes);
  return result;
}

RegisterSet X86Emitter::saved_registers() const {
  return written_registers() & (set_of(first_mask_register) - set_of(first_callee_saved));
}

// By how much the prologue lowers the stack pointer, before it aligns it further.
int X86Emitter::stack_adjustment() const {
  const bool realigns = frame().alignment > 16;
  const int bytes = (frame().bytes + 7) / 8 * 8 + (realigns ? 8 : 0);
  if (bytes == 0 && !frame().makes_calls) return 0;
  const int pushed = 8 + 8 * std::popcount(saved_registers());
  return bytes + (bytes + pushed) % 16;
}

void X86Emitter::emit_prologue() {
  for_each_register(saved_registers(), [&](Register reg) { a_.push(general(reg, 8)); });
  const bool realigns = frame().alignment > 16;
  if (realigns) a_.mov(isa::rax, isa::rsp);
  // A big frame is touched in steps, so that it cannot skip the guard page.
  constexpr int probe_step = page_bytes / 2;
  if (const int steps = stack_adjustment() / probe_step; steps > 0) {
    const asmjit::Label probe = a_.newLabel();
    a_.mov(isa::ecx, steps);
    a_.bind(probe);
    a_.sub(isa::rsp, probe_step);
    a_.test(isa::dword_ptr(isa::rsp), isa::ecx);
    a_.dec(isa::ecx);
    a_.jnz(probe);
  }
  if (const int rest = stack_adjustment() % probe_step; rest > 0) a_.sub(isa::rsp, rest);
  if (realigns) {
    a_.and_(isa::rsp, -frame().alignment);
    a_.mov(isa::ptr(isa::rsp, stack_adjustment() - 8), isa::rax);
  }
  if (frame().argument_offset >= 0) a_.mov(isa::ptr(isa::rsp, frame().argument_offset), isa::rdi);
}

void X86Emitter::emit_success() { a_.xor_(isa::eax, isa::eax); }

void X86Emitter::emit_epilogue() {
  if (frame().alignment > 16) {
    a_.mov(isa::rsp, isa::ptr(isa::rsp, stack_adjustment() - 8));
  } else if (stack_adjustment() > 0) {
    a_.add(isa::rsp, stack_adjustment());
  }
  for (Register reg = first_mask_register - 1; reg >= first_callee_saved; --reg) {
    if ((saved_registers() & set_of(reg)) != 0) a_.pop(general(reg, 8));
  }
  if (dirties_upper_halves()) a_.vzeroupper();
  a_.ret();
}

// The parallel move may borrow a whole register, through a slot that is as wide.
bool X86Emitter::dirties_upper_halves() const { return frame().widest_vector > 16 || frame().alignment > 16; }

// Keeps the next jump, and the `fused_bytes` of compare that come ahead of it, within one 32-byte window.
void X86Emitter::pad_for_jump(int fused_bytes) {
  constexpr size_t window = 32, jump_bytes = 6;
  static const bool is_needed = host_has_jump_erratum();
  if (is_needed && a_.offset() % window + fused_bytes + jump_bytes >= window)
    a_.align(asmjit::AlignMode::kCode, window);
}

void X86Emitter::emit_branch(const asmjit::Label& to, bool on_false) {
  const isa::CondCode condition = take_condition();
  pad_for_jump(0);
  a_.j(on_false ? isa::negateCond(condition) : condition, to);
}

void X86Emitter::emit_jump(const asmjit::Label& to) {
  pad_for_jump(0);
  a_.jmp(to);
}

void X86Emitter::align_loop() { a_.align(asmjit::AlignMode::kCode, 32); }

void X86Emitter::emit_detour(const Instruction& instruction, const Detour& detour) {
  instruction_ = &instruction;
  step_ = detour.step;
  Location payload = step_->operands[1];
  if (instruction.op == Op::wrap_index) {
    payload = step_->result;
    a_.emit(Inst::kIdAdd, out(), in(1));
    a_.emit(Inst::kIdCmp, out(), in(1));
    a_.jb(detour.back);
    a_.emit(Inst::kIdSub, out(), in(1));
  }
  if (payload.kind != Location::Kind::none) {
    const Register reg = in_vector_register(instruction.type) ? first_vector_register : rdx_register;
    emit_move(Location::in_register(reg), payload, instruction.type);
    a_.mov(isa::rax, isa::ptr(isa::rsp, frame().argument_offset));
    store_bytes(isa::ptr(isa::rax), reg, bytes_of(instruction.type));
  }
  if (instruction.operands[2] != Value::none)
    return emit_move(Location::in_register(rax_register), step_->operands[2], {Elem::i64});
  a_.mov(isa::eax, instruction.number);
}

void X86Emitter::emit_move(Location to, Location from, Type type) {
  const int bytes = bytes_of(type);
  if (to == from) return;
  if (!to.is_register()) return store_bytes(memory(to), from.index, bytes);
  if (from.kind == Location::Kind::constant) return load_constant(to, constant(from));
  if (!from.is_register()) return load_bytes(to.index, memory(from), bytes);
  const InstId id = in_general_register(type) ? Inst::kIdMov
                    : in_mask_register(type)  ? Inst::kIdKmovw
                                              : Inst::kIdVmovaps;
  a_.emit(id, operand(to, bytes), operand(from, bytes));
}

void X86Emitter::load_constant(Location to, const Instruction& constant) {
  const int bytes = bytes_of(constant.type);
  const bool is_zero = is_uniform_constant(constant) && constant.number == 0;
  if (in_general_register(constant.type)) {
    if (is_zero && !has_condition_) {
      a_.xor_(general(to.index, 4), general(to.index, 4));
    } else {
      a_.mov(general(to.index, bytes), constant.number);
    }
  } else if (is_zero && in_vector_register(constant.type)) {
    a_.vxorps(vector(to.index, 16), vector(to.index, 16), vector(to.index, 16));
  } else {
    load_bytes(to.index, memory(image_of(constant)), bytes);
  }
}

void X86Emitter::load_bytes(Register reg, isa::Mem from, int bytes) {
  const InstId id = reg < first_mask_register     ? Inst::kIdMov
                    : reg < first_vector_register ? Inst::kIdKmovw
                    : bytes == 2                  ? Inst::kIdVpbroadcastw
                    : bytes == 4                  ? Inst::kIdVmovss
                    : bytes == 8                  ? Inst::kIdVmovsd
                                                  : Inst::kIdVmovups;
  a_.emit(id, operand(Location::in_register(reg), bytes), from);
}

void X86Emitter::store_bytes(isa::Mem to, Register reg, int bytes) {
  const Operand from = operand(Location::in_register(reg), bytes);
  if (reg < first_vector_register) {
    a_.emit(reg < first_mask_register ? Inst::kIdMov : Inst::kIdKmovw, to, from);
  } else if (bytes == 2) {
    a_.emit(Inst::kIdVpextrw, to, from, Imm(0));
  } else {
    a_.emit(bytes == 4 ? Inst::kIdVmovss : bytes == 8 ? Inst::kIdVmovsd : Inst::kIdVmovups, to, from);
  }
}

void X86Emitter::emit_instruction(const Instruction& instruction, const MachineStep& step) {
  instruction_ = &instruction;
  step_ = &step;
  switch (instruction.op) {
    case Op::load:
      return is_masked(instruction) ? load_masked() : load();
    case Op::store:
      return is_masked(instruction) ? store_masked() : store();
    case Op::call:
      return call();
    case Op::fail_if:
      return emit_branch(add_detour(step).entry, false);
    case Op::prefetch:
      a_.prefetcht0(address());
      return;
    default:
      if (in_mask_register(instruction.type)) return emit_mask();
      return in_vector_register(instruction.type) ? emit_vector() : emit_general();
  }
}

InstId X86Emitter::extending_load() const {
  const auto packing = static_cast<Packing>(instruction_->variant);
  const bool is_signed = packing == Packing::i8 || packing == Packing::i16;
  if (instruction_->type.lanes == 1) return is_signed ? Inst::kIdMovsx : Inst::kIdMovzx;
  if (bytes_in_memory(Elem::i32, packing) == 1) return is_signed ? Inst::kIdVpmovsxbd : Inst::kIdVpmovzxbd;
  return is_signed ? Inst::kIdVpmovsxwd : Inst::kIdVpmovzxwd;
}

void X86Emitter::load() {
  const Type type = instruction_->type;
  const auto packing = static_cast<Packing>(instruction_->variant);
  const int width = bytes_in_memory(type.elem, packing);
  if (packing == Packing::whole) return load_bytes(step_->result.index, address(), bytes_of(type));

  Operand from = operand({Location::Kind::address}, width * type.lanes);
  if (type.lanes == 2) {  // extending from memory would read four lanes
    load_bytes(step_->result.index, address(), 2 * width);
    from = out();
  }
  a_.emit(extending_load(), out(), from);
}

void X86Emitter::store() {
  const Type type = instruction_->type;
  const int bytes = bytes_in_memory(type.elem, static_cast<Packing>(instruction_->variant)) * type.lanes;
  if (!is_immediate(0)) return store_bytes(address(), step_->operands[0].index, bytes);
  const int64_t number = constant(step_->operands[0]).number;
  a_.emit(Inst::kIdMov, operand({Location::Kind::address}, bytes),
          Imm(bytes < 4 ? number & ((1 << 8 * bytes) - 1) : number));
}

// The allocator has emptied every register.
void X86Emitter::call() {
  constexpr std::array<Register, 3> argument_registers = {0, 1, rdx_register};
  for (int i = 0; i < 3 && instruction_->operands[i] != Value::none; ++i) {
    emit_move(Location::in_register(argument_registers[i]), step_->operands[i], {Elem::i64});
  }
  if (dirties_upper_halves()) a_.vzeroupper();
  a_.mov(isa::rax, instruction_->number);
  a_.call(isa::rax);
  emit_move(step_->result, Location::in_register(rax_register), {Elem::i64});
}

}  // namespace gyre::kir::x86
