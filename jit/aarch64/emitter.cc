// The AArch64 emitter's frame, control flow and moves of data.
#include "jit/aarch64/emitter.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

namespace gyre::kir::aarch64 {
namespace {

constexpr int probe_step = 4096;

InstId id_for(const Operand& data, InstId general, InstId vector) {
  return data.as<isa::Reg>().isGp() ? general : vector;
}

// The hardware's number for a vector register: v0-v7, v16-v30, the callee-saved v8-v15, and the scratch v31.
uint32_t vector_id(Register reg) {
  const int number = reg - first_vector_register;
  return number < 8 || reg == scratch_vector ? number
         : reg < first_saved_vector          ? number + 8
                                             : reg - first_saved_vector + 8;
}

}  // namespace

isa::Gp NeonEmitter::general(Register reg, int bytes) {
  const uint32_t id = reg < first_saved_general ? reg : reg + 3;
  if (bytes == 8) return isa::x(id);
  return isa::w(id);
}

Operand NeonEmitter::scalar(Register reg, int bytes) {
  if (reg < first_vector_register) return general(reg, bytes);
  const isa::Vec whole = isa::v(vector_id(reg));
  return bytes == 2   ? Operand(whole.h())
         : bytes == 4 ? Operand(whole.s())
         : bytes == 8 ? Operand(whole.d())
                      : Operand(whole.q());
}

Operand NeonEmitter::arranged(Register reg, Type type) {
  if (type.lanes == 1) return scalar(reg, bytes_of(type));
  const isa::Vec whole = isa::v(vector_id(reg));
  return bytes_of(type.elem) == 8 ? Operand(whole.d2()) : type.lanes == 2 ? Operand(whole.s2()) : Operand(whole.s4());
}

Operand NeonEmitter::element(Register reg, int width, int lane) {
  const isa::Vec whole = isa::v(vector_id(reg));
  return width == 8 ? whole.d(lane) : whole.s(lane);
}

isa::Vec NeonEmitter::as_bytes(Register reg) { return isa::v(vector_id(reg)).b16(); }

Operand NeonEmitter::in(int index, Type type) const {
  if (!is_immediate(index)) return arranged(reg(index), type);
  return bytes_of(type.elem) == 4 ? Imm(static_cast<uint32_t>(immediate(index))) : Imm(immediate(index));
}

// In as many immediates as it takes: two, below 16 MB.
void NeonEmitter::add_number(const isa::Gp& to, const isa::Gp& from, int64_t number) {
  const InstId id = number < 0 ? Inst::kIdSub : Inst::kIdAdd;
  constexpr int64_t low_bits = 0xfff, largest = 0xfff000;
  isa::Gp source = from;
  for (int64_t rest = std::abs(number); rest != 0 || source != to; source = to) {
    const int64_t part = rest > low_bits ? std::min(rest & ~low_bits, largest) : rest;
    a_.emit(id, to, source, Imm(part));
    rest -= part;
  }
}

isa::Mem NeonEmitter::memory_at(const isa::Gp& base, int64_t offset, int bytes) {
  if ((offset >= -256 && offset < 256) || (offset > 0 && offset % bytes == 0 && offset < 4096 * bytes)) {
    return isa::ptr(base, static_cast<int32_t>(offset));
  }
  add_number(isa::x16, base, offset);
  return isa::ptr(isa::x16);
}

isa::Mem NeonEmitter::memory(Location location, int bytes) {
  if (location.kind == Location::Kind::slot) return memory_at(isa::sp, slot_offset(location), bytes);
  const isa::Gp base = in_register(base_operand) ? general(reg(base_operand), 8) : isa::Gp(isa::sp);
  if (!in_register(index_operand)) return memory_at(base, instruction_->number, bytes);
  if (instruction_->shift == 0) return isa::ptr(base, general(reg(index_operand), 8));
  if (1 << instruction_->shift != bytes) return bare_memory(location);
  return isa::ptr(base, general(reg(index_operand), 8), isa::lsl(instruction_->shift));
}

isa::Mem NeonEmitter::bare_memory(Location location) {
  const bool is_slot = location.kind == Location::Kind::slot;
  const int64_t offset = is_slot ? slot_offset(location) : instruction_->number;
  isa::Gp base = !is_slot && in_register(base_operand) ? general(reg(base_operand), 8) : isa::Gp(isa::sp);
  const bool is_indexed = !is_slot && in_register(index_operand);
  if (offset != 0 || (is_indexed && base.isSP())) {
    add_number(isa::x16, base, offset);
    base = isa::x16;
  }
  if (!is_indexed) return isa::ptr(base);
  a_.add(isa::x16, base, general(reg(index_operand), 8), isa::lsl(instruction_->shift));
  return isa::ptr(isa::x16);
}

// Conditional branches and loads of literals reach 1 MB. No step takes this much, with its detour and its constant.
bool NeonEmitter::is_far() const {
  constexpr size_t most_step_bytes = 64;
  return step_count() * most_step_bytes >= size_t{1} << 20;
}

int NeonEmitter::frame_bytes() const { return (frame().bytes + 15) / 16 * 16; }

// An odd register out is paired with scratch.
std::vector<std::array<Operand, 2>> NeonEmitter::saved_pairs() const {
  std::vector<std::array<Operand, 2>> pairs;
  if (frame().makes_calls) pairs.push_back({isa::x29, isa::x30});
  auto add_pairs = [&](Register first, Register end, const Operand& filler) {
    int count = 0;
    for_each_register(written_registers() & (set_of(end) - set_of(first)), [&](Register saved) {
      if (count % 2 == 0) pairs.push_back({filler, filler});
      pairs.back()[count++ % 2] = scalar(saved, 8);
    });
  };
  add_pairs(first_saved_general, first_vector_register, isa::x17);
  add_pairs(first_saved_vector, scratch_vector, scalar(scratch_vector, 8));
  return pairs;
}

void NeonEmitter::emit_prologue() {
  for (const auto& [first, second] : saved_pairs())
    a_.emit(id_for(first, Inst::kIdStp, Inst::kIdStp_v), first, second, isa::ptr_pre(isa::sp, -16));
  // A big frame is touched in steps, so that it cannot skip the guard page.
  if (const int steps = frame_bytes() / probe_step; steps > 0) {
    const asmjit::Label probe = a_.newLabel();
    a_.mov(isa::x16, steps);
    a_.bind(probe);
    add_number(isa::sp, isa::sp, -probe_step);
    a_.str(isa::xzr, isa::ptr(isa::sp));
    a_.subs(isa::x16, isa::x16, 1);
    a_.b_ne(probe);
  }
  add_number(isa::sp, isa::sp, -(frame_bytes() % probe_step));
  if (frame().argument_offset >= 0) a_.str(isa::x0, memory_at(isa::sp, frame().argument_offset, 8));
}

void NeonEmitter::emit_success() { a_.mov(isa::w0, 0); }

void NeonEmitter::emit_epilogue() {
  add_number(isa::sp, isa::sp, frame_bytes());
  const auto pairs = saved_pairs();
  for (auto pair = pairs.rbegin(); pair != pairs.rend(); ++pair) {
    a_.emit(id_for((*pair)[0], Inst::kIdLdp, Inst::kIdLdp_v), (*pair)[0], (*pair)[1], isa::ptr_post(isa::sp, 16));
  }
  a_.ret(isa::x30);
}

void NeonEmitter::emit_branch(const asmjit::Label& to, bool on_false) {
  const CondCode condition = on_false ? asmjit::arm::negateCond(condition_) : condition_;
  const Operand tested = std::exchange(compared_with_zero_, {});
  auto branch = [&](CondCode when, const asmjit::Label& target) {
    if (tested.isNone()) {
      a_.b(when, target);
    } else {
      a_.emit(when == CondCode::kEQ ? Inst::kIdCbz : Inst::kIdCbnz, tested, target);
    }
  };
  if (!is_far()) return branch(condition, to);
  const asmjit::Label skip = a_.newLabel();
  branch(asmjit::arm::negateCond(condition), skip);
  a_.b(to);
  a_.bind(skip);
}

void NeonEmitter::emit_jump(const asmjit::Label& to) { a_.b(to); }
void NeonEmitter::align_loop() { a_.align(asmjit::AlignMode::kCode, 16); }

void NeonEmitter::emit_detour(const Instruction& instruction, const Detour& detour) {
  instruction_ = &instruction;
  step_ = detour.step;
  Location payload = step_->operands[1];
  if (instruction.op == Op::wrap_index) {
    payload = step_->result;
    a_.emit(Inst::kIdAdd, out(), out(), in(1));
    a_.emit(Inst::kIdCmp, out(), in(1));
    condition_ = CondCode::kLO;
    emit_branch(detour.back, false);
    a_.emit(Inst::kIdSub, out(), out(), in(1));
  }
  if (payload.kind != Location::Kind::none) {
    const Register through = in_vector_register(instruction.type) ? scratch_vector : 0;
    emit_move(Location::in_register(through), payload, instruction.type);
    a_.ldr(isa::x16, memory_at(isa::sp, frame().argument_offset, 8));
    transfer(false, through, isa::ptr(isa::x16), bytes_of(instruction.type));
  }
  if (instruction.operands[2] != Value::none)
    return emit_move(Location::in_register(0), step_->operands[2], {Elem::i64});
  a_.mov(isa::w0, static_cast<uint32_t>(instruction.number));
}

void NeonEmitter::emit_move(Location to, Location from, Type type) {
  const int bytes = bytes_of(type);
  if (to == from) return;
  if (!to.is_register()) return transfer(false, from.index, memory(to, bytes), bytes);
  if (from.kind == Location::Kind::constant) return load_constant(to.index, constant(from));
  if (!from.is_register()) return transfer(true, to.index, memory(from, bytes), bytes);
  if (in_vector_register(type)) {
    a_.emit(Inst::kIdMov_v, as_bytes(to.index), as_bytes(from.index));
  } else {
    a_.mov(general(to.index, bytes), general(from.index, bytes));
  }
}

void NeonEmitter::load_constant(Register reg, const Instruction& constant) {
  const int bytes = bytes_of(constant.type);
  if (!in_vector_register(constant.type)) {
    a_.mov(general(reg, bytes), bytes == 4 ? Imm(static_cast<uint32_t>(constant.number)) : Imm(constant.number));
  } else if (is_uniform_constant(constant) && (constant.number == 0 || constant.number == -1)) {
    a_.movi(as_bytes(reg), constant.number & 0xff);
  } else if (!is_far()) {
    transfer(true, reg, isa::ptr(pooled(image_of(constant))), bytes);
  } else {
    const auto words = std::bit_cast<std::array<uint64_t, sizeof(Image) / 8>>(image_of(constant));
    a_.mov(isa::x17, words[0]);
    a_.emit(Inst::kIdDup_v, arranged(reg, {Elem::i64, 2}), isa::x17);
    if (words[1] == words[0]) return;
    a_.mov(isa::x17, words[1]);
    a_.emit(Inst::kIdIns_v, element(reg, 8, 1), isa::x17);
  }
}

void NeonEmitter::transfer(bool is_load, Register reg, const isa::Mem& memory, int bytes) {
  const Operand data = scalar(reg, bytes);
  a_.emit(is_load ? id_for(data, Inst::kIdLdr, Inst::kIdLdr_v) : id_for(data, Inst::kIdStr, Inst::kIdStr_v), data,
          memory);
}

void NeonEmitter::emit_instruction(const Instruction& instruction, const MachineStep& step) {
  instruction_ = &instruction;
  step_ = &step;
  switch (instruction.op) {
    case Op::load:
      return load();
    case Op::store:
      return store();
    case Op::call:
      return call();
    case Op::prefetch:
      return prefetch();
    case Op::fail_if:
      return emit_branch(add_detour(step).entry, false);
    default:
      return in_vector_register(instruction.type) ? emit_vector() : emit_general();
  }
}

void NeonEmitter::load() {
  const Type type = instruction_->type;
  const auto packing = static_cast<Packing>(instruction_->variant);
  const int width = bytes_in_memory(type.elem, packing), bytes = width * type.lanes;
  const bool is_signed = packing == Packing::i8 || packing == Packing::i16;
  const isa::Mem from = memory({Location::Kind::address}, bytes);
  if (packing != Packing::whole && type.lanes == 1) {
    a_.emit(width == 1 ? (is_signed ? Inst::kIdLdrsb : Inst::kIdLdrb) : (is_signed ? Inst::kIdLdrsh : Inst::kIdLdrh),
            out(), from);
    return;
  }
  transfer(true, result(), from, bytes);
  if (packing == Packing::whole) return;
  const isa::Vec lanes = as_bytes(result());
  const InstId extend = is_signed ? Inst::kIdSshll_v : Inst::kIdUshll_v;
  if (width == 1) a_.emit(extend, lanes.h8(), lanes.b8(), Imm(0));
  a_.emit(extend, lanes.s4(), lanes.h4(), Imm(0));
}

void NeonEmitter::store() {
  const Type type = instruction_->type;
  const int bytes = bytes_in_memory(type.elem, static_cast<Packing>(instruction_->variant)) * type.lanes;
  const isa::Mem to = memory({Location::Kind::address}, bytes);
  if (type.lanes > 1 || bytes >= 4) return transfer(false, reg(0), to, bytes);
  a_.emit(bytes == 1 ? Inst::kIdStrb : Inst::kIdStrh, in(0), to);
}

// This asmjit has no prfm, so `prfm pldl1keep, [base, #offset]` is encoded here.
void NeonEmitter::prefetch() {
  const int64_t offset = instruction_->number;
  const bool encodes = in_register(base_operand) && !in_register(index_operand) && offset >= 0 && offset % 8 == 0;
  const uint32_t base = encodes ? general(reg(base_operand), 8).id() : bare_memory({Location::Kind::address}).baseId();
  a_.comment("prfm pldl1keep");
  a_.embedUInt32(0xf9800000 | (encodes ? offset / 8 : 0) << 10 | base << 5);
}

// The allocator has emptied every register.
void NeonEmitter::call() {
  for (int i = 0; i < 3 && instruction_->operands[i] != Value::none; ++i) {
    emit_move(Location::in_register(i), step_->operands[i], {Elem::i64});
  }
  a_.mov(isa::x16, instruction_->number);
  a_.blr(isa::x16);
  emit_move(step_->result, Location::in_register(0), {Elem::i64});
}

}  // namespace gyre::kir::aarch64
