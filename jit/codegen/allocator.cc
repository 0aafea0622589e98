// The allocator within a block: operands, results and eviction.
#include "jit/codegen/allocator.h"

#include <algorithm>
#include <utility>

#include "runtime/log.h"

namespace gyre::kir {
namespace {

std::vector<Constraints> constraints_of_all(const Routine& routine, ConstraintsOf constraints_of) {
  std::vector<Constraints> all(routine.code.size());
  for (size_t i = 0; i < all.size(); ++i) {
    const Instruction& instruction = routine.code[i];
    if (instruction.op == Op::constant || is_control(instruction.op) || is_join(instruction.op)) continue;
    all[i] = constraints_of(instruction, routine.code.data());
    if (instruction.folded >= 0) all[i].memory = all[i].pooled = 0;
  }
  return all;
}

}  // namespace

Allocation allocate_registers(const Routine& routine, const compiler::Target& target, ConstraintsOf constraints_of) {
  rt::ensure(std::min(target.general_registers, target.vector_registers) >= compiler::min_registers,
             "the target has too few registers");
  return Allocator(routine, target, constraints_of).run();
}

void Allocator::RegisterFile::put(Register reg, Value value, bool is_dirty) {
  holds[reg] = value;
  occupied |= set_of(reg);
  dirty = is_dirty ? dirty | set_of(reg) : dirty & ~set_of(reg);
}

Register Allocator::RegisterFile::find(Value value) const {
  RegisterSet rest = occupied;
  while (rest != 0 && holds[first_of(rest)] != value) rest &= rest - 1;
  return first_of(rest);
}

Allocator::Allocator(const Routine& routine, const compiler::Target& target, ConstraintsOf constraints_of)
    : routine_(routine),
      vector_bytes_(target.vector_bytes),
      banks_(banks_of(target)),
      constraints_(constraints_of_all(routine, constraints_of)),
      liveness_(routine, constraints_),
      values_(routine.code.size()) {}

Allocation Allocator::run() && {
  block_ = add_block(0);
  for (position_ = 0; position_ < std::ssize(routine_.code); ++position_) {
    switch (routine_.code[position_].op) {
      case Op::constant:
      case Op::carry:
      case Op::phi:
        break;
      case Op::begin_loop:
        begin_loop();
        break;
      case Op::exit_if:
        exit_if();
        break;
      case Op::end_loop:
        end_loop();
        break;
      case Op::begin_if:
        begin_if();
        break;
      case Op::begin_else:
        begin_else();
        break;
      case Op::end_if:
        end_if();
        break;
      default:
        allocate_instruction();
    }
  }
  for (const Block& block : allocation_.blocks) {
    for (const MachineStep& step : block.steps)
      allocation_.written |= step.result.is_register() ? set_of(step.result.index) : 0;
  }
  return std::move(allocation_);
}

void Allocator::allocate_instruction() {
  const auto value = static_cast<Value>(position_);
  const Instruction& instruction = routine_[value];
  const Constraints& allowed = constraints_[position_];
  MachineStep step{.instruction = value, .type = instruction.type};
  vacate(allowed.clobbered);
  if ((allowed.barred & file_.occupied) != 0) leave_barred(instruction, allowed.barred);
  const RegisterSet reloaded = place_operands(allowed, step);

  RegisterSet read = 0, tied = 0;
  for (int i = 0; i < operand_count; ++i) {
    const Value operand = instruction.operands[i];
    if (step.operands[i].is_register()) {
      read |= set_of(step.operands[i].index);
      if (contains(allowed.tied, i)) tied |= set_of(step.operands[i].index);
    }
    if (operand != Value::none && state(operand).reg != no_register && !is_live(operand, region()))
      unbind(state(operand).reg);
  }
  if (has_result(instruction)) {
    const RegisterSet forbidden = allowed.barred | (allowed.tied != 0 ? read & ~tied : 0);
    // With no operand tied, sharing the first one's register lets a mere copy vanish.
    if (allowed.tied == 0 && step.operands[0].is_register()) tied = set_of(step.operands[0].index);
    const Register reg = choose_result(bank_for(value) & ~forbidden, tied, allowed.tied != 0 ? tied & reloaded : 0);
    step.result = Location::in_register(reg);
    if (is_live(value, region())) define(value, reg);
  }
  append(block_, step);
}

// Returns the registers that it had to load.
RegisterSet Allocator::place_operands(const Constraints& allowed, MachineStep& step) {
  const Instruction& instruction = routine_[step.instruction];
  RegisterSet locked = allowed.clobbered | allowed.barred, reloaded = 0;
  OperandSet absent = 0;
  int from_memory = -1;
  for (int i = 0; i < operand_count; ++i) {
    const Value operand = instruction.operands[i];
    if (operand == Value::none) continue;
    const Register reg = state(operand).reg;
    if (contains(allowed.immediate, i)) {
      step.operands[i] = {Location::Kind::immediate, position_of(operand)};
    } else if (reg != no_register || contains(allowed.anywhere, i)) {
      step.operands[i] = locate(operand, reg);
      locked |= set_of(reg);
    } else {
      absent |= 1 << i;
      if (contains(routine_[operand].op == Op::constant ? allowed.pooled : allowed.memory, i)) from_memory = i;
    }
  }
  if (instruction.folded >= 0) step.operands[instruction.folded] = {Location::Kind::address};

  for (int i = 0; (absent >> i) != 0; ++i) {
    if (!contains(absent, i)) continue;
    const Value operand = instruction.operands[i];
    if (i != from_memory && state(operand).reg == no_register) {
      const RegisterSet candidates = bank_for(operand) & ~locked;
      const RegisterSet wanted = set_of(loops_.empty() ? no_register : loops_.back().head.find(operand));
      const bool returns = routine_[operand].op != Op::carry && (wanted & candidates & ~file_.occupied) != 0;
      const Register reg = returns ? first_of(wanted) : take(candidates);
      append(block_, MachineStep::move(Location::in_register(reg), in_memory(operand), routine_[operand].type));
      bind(operand, reg, false);
      locked |= set_of(reg);
      if (!returns) reloaded |= set_of(reg);
    }
    step.operands[i] = locate(operand, state(operand).reg);
  }
  return reloaded;
}

// An expendable register's value is no harder to load again than to copy.
Register Allocator::choose_result(RegisterSet allowed, RegisterSet tied, RegisterSet expendable) {
  const RegisterSet free = allowed & ~file_.occupied;
  const Register preferred = preferred_register(static_cast<Value>(position_));
  if ((set_of(preferred) & free) != 0) return preferred;
  const bool overwrites = constraints_[position_].tied != 0;
  const RegisterSet reserved = loops_.empty() ? 0 : loops_.back().head.occupied;
  if (const RegisterSet dying = tied & free & (overwrites ? all_registers : ~reserved); dying != 0)
    return least_wanted(dying);
  if (expendable == 0) return take(allowed);
  const Register reg = choose_victim(expendable);
  evict(reg);
  return reg;
}

void Allocator::define(Value value, Register reg) {
  if (reg != no_register) bind(value, reg, true);
  // The next value of a carry that lives in memory goes straight to the carry's slot if it is evicted.
  const Value carry = liveness_.destiny(value);
  if (carry == Value::none || routine_[carry].operands[1] != value || state(carry).home != no_register) return;
  if (liveness_.region_after(position_of(carry)) != region() || is_live(carry, region())) return;
  if (bytes_of(routine_[carry].type) != bytes_of(routine_[value].type)) return;
  Slot& slot = allocation_.slots[state(value).slot = in_memory(carry).index];
  slot.end = std::max(slot.end, liveness_.end_of(value));
}

void Allocator::vacate(RegisterSet registers) {
  for_each_register(registers & file_.occupied, [&](Register reg) {
    const RegisterSet free = bank_for(file_.holds[reg]) & ~file_.occupied & ~registers;
    free == 0 ? evict(reg) : relocate(reg, least_wanted(free));
  });
}

void Allocator::leave_barred(const Instruction& instruction, RegisterSet barred) {
  const auto register_of = [&](Value operand) { return operand == Value::none ? no_register : state(operand).reg; };
  RegisterSet locked = barred;
  for (const Value operand : instruction.operands) locked |= set_of(register_of(operand));
  for (const Value operand : instruction.operands) {
    if ((set_of(register_of(operand)) & barred) == 0) continue;
    const Register reg = take(bank_for(operand) & ~locked);
    relocate(register_of(operand), reg);
    locked |= set_of(reg);
  }
}

void Allocator::relocate(Register from, Register to) {
  const Value value = file_.holds[from];
  const bool is_dirty = (file_.dirty & set_of(from)) != 0;
  append(block_, MachineStep::move(Location::in_register(to), Location::in_register(from), routine_[value].type));
  unbind(from);
  bind(value, to, is_dirty);
}

Register Allocator::take(RegisterSet allowed) {
  if (const RegisterSet free = allowed & ~file_.occupied; free != 0) return least_wanted(free);
  const Register reg = choose_victim(allowed);
  // The instruction in hand reads no barred register, so a free one can take the victim.
  const RegisterSet refuge = constraints_[position_].barred & bank_for(file_.holds[reg]) & ~file_.occupied;
  refuge == 0 ? evict(reg) : relocate(reg, least_wanted(refuge));
  return reg;
}

// One that the loop's head does not use, or else the one that it needs last.
Register Allocator::least_wanted(RegisterSet free) const {
  if (loops_.empty()) return first_of(free);
  const Loop& loop = loops_.back();
  if ((free & ~loop.head.occupied) != 0) return first_of(free & ~loop.head.occupied);
  Register best = no_register;
  int latest = -1;
  for_each_register(free, [&](Register reg) {
    const Value held = loop.head.holds[reg];
    const int due = position_of(held) > loop.region->begin ? position_of(routine_[held].operands[1]) : loop.region->end;
    if (due <= latest) return;
    latest = due;
    best = reg;
  });
  return best;
}

Register Allocator::choose_victim(RegisterSet allowed) {
  const int loop_begin = loops_.empty() ? 0 : loops_.back().region->begin;
  Register victim = no_register;
  int64_t best = -1;
  for_each_register(allowed, [&](Register reg) {
    const Value value = file_.holds[reg];
    const bool needs_store = (file_.dirty & set_of(reg)) != 0 && position_of(value) > loop_begin;
    const bool is_carried = needs_store && (routine_[value].op == Op::carry || preferred_register(value) == reg);
    const int64_t distance = liveness_.distance(value, position_, region());
    const int64_t score = distance * (is_carried ? 1 : needs_store ? 2 : is_held_at_head(reg) ? 4 : 6);
    if (score <= best) return;
    best = score;
    victim = reg;
  });
  rt::ensure(victim != no_register, "an instruction needs more registers than the target has");
  return victim;
}

void Allocator::evict(Register reg) {
  if ((file_.dirty & set_of(reg)) != 0) save(file_.holds[reg], reg, block_);
  unbind(reg);
}

void Allocator::save(Value value, Register reg, int block) {
  for (Loop& loop : loops_) {
    if (position_of(value) > loop.region->begin) continue;
    // An invariant is stored ahead of the outermost such loop, unless it was in memory by then.
    reg = loop.head.find(value);
    if ((loop.head.dirty & set_of(reg)) == 0) return;
    loop.head.dirty &= ~set_of(reg);
    block = loop.preheader;
    break;
  }
  append(block, MachineStep::move(in_memory(value), Location::in_register(reg), routine_[value].type));
}

void Allocator::bind(Value value, Register reg, bool is_dirty) {
  file_.put(reg, value, is_dirty);
  state(value).reg = static_cast<int8_t>(reg);
}

void Allocator::unbind(Register reg) {
  state(file_.holds[reg]).reg = no_register;
  file_.occupied &= ~set_of(reg);
  file_.dirty &= ~set_of(reg);
}

Location Allocator::in_memory(Value value) {
  const Instruction& instruction = routine_[value];
  if (instruction.op == Op::constant) return {Location::Kind::constant, position_of(value)};
  int& slot = state(value).slot;
  if (slot < 0) {
    // Carries and phis are written on the edges that lead to them.
    Slot fresh{bytes_of(instruction.type), position_of(value), liveness_.end_of(value)};
    if (instruction.op == Op::carry) {
      const Region& loop = liveness_.region(liveness_.region_after(position_of(value)));
      fresh.begin = loop.begin;
      fresh.end = std::max(fresh.end, loop.end);
    } else if (instruction.op == Op::phi) {
      while (routine_.code[fresh.begin].op == Op::phi) --fresh.begin;
      fresh.begin = liveness_.region(liveness_.region_after(fresh.begin - 1)).begin;
    }
    slot = static_cast<int>(allocation_.slots.size());
    allocation_.slots.push_back(fresh);
  }
  return {Location::Kind::slot, slot};
}

Location Allocator::locate(Value value, Register reg) {
  return reg != no_register ? Location::in_register(reg) : in_memory(value);
}

Register Allocator::preferred_register(Value value) const {
  const Value carry = liveness_.destiny(value);
  return carry == Value::none ? no_register : values_[index_of(carry)].home;
}

bool Allocator::is_held_at_head(Register reg) const {
  if (loops_.empty()) return false;
  const RegisterFile& head = loops_.back().head;
  return (head.occupied & set_of(reg)) != 0 && head.holds[reg] == file_.holds[reg];
}

void Allocator::append(int block, const MachineStep& step) { allocation_.blocks[block].steps.push_back(step); }

}  // namespace gyre::kir
