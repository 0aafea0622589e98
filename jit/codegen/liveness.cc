// A carry's initial value is used at its loop's begin, and its next value at the loop's end. A phi's operands are used
// at the ends of their arms.
#include "jit/codegen/liveness.h"

#include <algorithm>
#include <cstdint>

namespace gyre::kir {

Liveness::Liveness(const Routine& routine, absl::Span<const Constraints> constraints)
    : routine_(routine), region_after_(routine.code.size()), lifetimes_(routine.code.size()) {
  find_regions();
  find_uses(constraints);
  find_pressure(find_lifetimes());
  if (regions_.size() > 1) find_destinies(constraints);
}

void Liveness::find_regions() {
  regions_.emplace_back();
  int current = 0;
  auto open = [&](int position, bool is_loop, bool is_rare) {
    const Region& parent = regions_[current];
    const int index = static_cast<int>(regions_.size());
    if (is_loop) regions_[parent.loop].is_innermost = false;
    regions_.push_back({.is_loop = is_loop,
                        .parent = current,
                        .begin = position,
                        .loop = is_loop ? index : parent.loop,
                        .loop_depth = parent.loop_depth + is_loop,
                        .rarity = parent.rarity + is_rare});
    current = index;
  };
  auto close = [&](int position) {
    regions_[current].end = regions_[current].resume = position;
    current = regions_[current].parent;
  };
  for (int position = 0; position < std::ssize(routine_.code); ++position) {
    const Instruction& instruction = routine_.code[position];
    const Op op = instruction.op;
    if (op == Op::exit_if) regions_[current].last_exit = position;
    if (op == Op::end_if) regions_[region_after_[regions_[current].begin - 1]].resume = position;
    if (op == Op::end_loop || op == Op::begin_else || op == Op::end_if) close(position);
    if (op == Op::begin_loop || op == Op::begin_if || op == Op::begin_else) {
      open(position, op == Op::begin_loop, op == Op::begin_if && instruction.variant != 0);
    }
    region_after_[position] = current;
  }
}

void Liveness::find_uses(absl::Span<const Constraints> constraints) {
  const std::vector<Instruction>& code = routine_.code;
  const int size = static_cast<int>(code.size());
  auto visit_uses = [&](auto visit) {
    auto visit_merges = [&](Op op, int head, int operand, int position) {
      for (int i = head + 1; i < size && code[i].op == op; ++i) visit(code[i].operands[operand], Use{position, false});
    };
    for (int position = 0; position < size; ++position) {
      const Op op = code[position].op;
      if (op == Op::begin_loop) {
        visit_merges(Op::carry, position, 0, position);
      } else if (op == Op::end_loop) {
        visit_merges(Op::carry, regions_[region_after_[position - 1]].begin, 1, position);
      } else if (op == Op::begin_else) {
        visit_merges(Op::phi, regions_[region_after_[position]].end, 0, position);
      } else if (op == Op::end_if) {
        visit_merges(Op::phi, position, 1, position);
      } else if (op != Op::carry && op != Op::phi) {
        const Constraints& allowed = constraints[position];
        const OperandSet optional = allowed.memory | allowed.pooled | allowed.anywhere;
        for (int i = 0; i < operand_count; ++i) {
          const Value operand = code[position].operands[i];
          if (operand == Value::none || contains(allowed.immediate, i)) continue;
          if (contains(allowed.anywhere, i) && routine_[operand].op == Op::constant) continue;
          visit(operand, Use{position, !contains(optional, i)});
        }
      }
    }
  };
  visit_uses([&](Value value, Use) { ++lifetimes_[index_of(value)].uses_end; });
  int total = 0;
  for (Lifetime& lifetime : lifetimes_) {
    lifetime.next_use = total;
    total += lifetime.uses_end;
    lifetime.uses_end = lifetime.next_use;
  }
  uses_.resize(total);
  visit_uses([&](Value value, Use use) { uses_[lifetimes_[index_of(value)].uses_end++] = use; });
}

// Also lists each loop's invariants. Returns by how much the number of live values changes at each position.
std::vector<std::array<int, bank_count>> Liveness::find_lifetimes() {
  std::vector<std::array<int, bank_count>> changes(routine_.code.size());
  for (int defined = 0; defined < std::ssize(lifetimes_); ++defined) {
    Lifetime& lifetime = lifetimes_[defined];
    const Instruction& instruction = routine_.code[defined];
    const Region& home = regions_[regions_[region_after_[defined]].loop];
    auto count_as_live = [&](int from, int to) {
      if (instruction.op == Op::constant) return;
      ++changes[from][bank_of(instruction.type)];
      --changes[to][bank_of(instruction.type)];
    };
    int start = defined;
    lifetime.last_use = lifetime.end = defined;
    for (int use = lifetime.next_use; use < lifetime.uses_end; ++use) {
      const int position = uses_[use].position;
      if (position > home.end && start < home.end) {  // behind its loop's last exit, it is not needed for this use
        count_as_live(start, std::max(lifetime.end, home.last_exit));
        start = home.end;
      }
      lifetime.end = std::max(lifetime.end, position);
      for (int loop = regions_[region_after_[position - 1]].loop; lifetime.last_use <= regions_[loop].begin;
           loop = regions_[regions_[loop].parent].loop) {
        regions_[loop].invariants.push_back(static_cast<Value>(defined));
        lifetime.end = std::max(lifetime.end, regions_[loop].end);
      }
      lifetime.last_use = position;
    }
    count_as_live(start, lifetime.end);
  }
  return changes;
}

void Liveness::find_pressure(const std::vector<std::array<int, bank_count>>& changes) {
  std::array<int, bank_count> live = {};
  std::vector<std::array<int, bank_count>> live_at_begin(regions_.size());
  for (int position = 0; position < std::ssize(changes); ++position) {
    const Op op = routine_.code[position].op;
    const Region& here = regions_[region_after_[position]];
    Region& loop = regions_[here.loop];
    for (int bank = 0; bank < bank_count; ++bank) {
      live[bank] += changes[position][bank];
      if (op == Op::begin_loop) live_at_begin[here.loop][bank] = live[bank];
      if (here.rarity != loop.rarity) continue;
      const int outside = live_at_begin[here.loop][bank];
      loop.pressure[bank] = std::max(loop.pressure[bank], live[bank] - outside);
      if (op == Op::end_loop) {
        const int index = region_after_[position - 1], across = live_at_begin[index][bank] - outside;
        const Region& inner = regions_[index];
        const auto invariants =
            std::ranges::count_if(inner.invariants, [&](Value value) { return bank_of(routine_[value].type) == bank; });
        const int demand = std::max(inner.crowding[bank], inner.pressure[bank] + static_cast<int>(invariants));
        loop.pressure[bank] = std::max(loop.pressure[bank], across + inner.pressure[bank]);
        loop.crowding[bank] = std::max(loop.crowding[bank], across + demand);
      }
      loop.crowding[bank] = std::max(loop.crowding[bank], loop.pressure[bank]);
    }
  }
}

// A destiny spreads backwards from a carry's next value, through operands that die where they are used. Given the
// choice, it follows those that descend from the same carry, so that a chain of updates stays in one register.
void Liveness::find_destinies(absl::Span<const Constraints> constraints) {
  const std::vector<Instruction>& code = routine_.code;
  const int size = static_cast<int>(code.size());
  auto can_pass_on = [&](int position, int i) {
    const Value operand = code[position].operands[i];
    if (operand == Value::none || routine_[operand].op == Op::constant) return false;
    if (bank_of(routine_[operand].type) != bank_of(code[position].type)) return false;
    if (constraints[position].tied != 0 && !contains(constraints[position].tied, i)) return false;
    return routine_[operand].op == Op::carry || lifetimes_[index_of(operand)].last_use <= position;
  };

  std::vector<Value> origins(size, Value::none);
  for (int position = 0; position < size; ++position) {
    const bool is_carry = code[position].op == Op::carry;
    for (int i = is_carry ? 0 : base_operand - 1; i >= 0 && origins[position] == Value::none; --i) {
      const Value operand = code[position].operands[i];
      if (!can_pass_on(position, i) || (is_carry && lifetimes_[index_of(operand)].last_use > position)) continue;
      origins[position] = origins[index_of(operand)];
    }
    if (is_carry && origins[position] == Value::none) origins[position] = static_cast<Value>(position);
  }

  auto offer = [&](Value value, Value destiny) {
    Value& current = lifetimes_[index_of(value)].destiny;
    if (current == Value::none && value != destiny && routine_[value].op != Op::constant) current = destiny;
  };
  for (int position = size - 1; position >= 0; --position) {
    const Instruction& instruction = code[position];
    if (instruction.op == Op::end_loop) {
      const int begin = regions_[region_after_[position - 1]].begin;
      for (int carry = begin + 1; code[carry].op == Op::carry; ++carry) {
        const Value next = code[carry].operands[1];
        Value& destiny = lifetimes_[index_of(next)].destiny;
        if (position_of(next) < begin || (destiny != Value::none && position_of(destiny) > begin)) continue;
        if (routine_[next].op == Op::carry && region_after_[position_of(next)] == region_after_[carry]) continue;
        if (destiny != Value::none) offer(static_cast<Value>(carry), destiny);
        destiny = static_cast<Value>(carry);
      }
    }
    const Value destiny = lifetimes_[position].destiny;
    if (destiny == Value::none) continue;
    if (instruction.op == Op::phi) offer(instruction.operands[1], destiny);
    Value heir = instruction.op == Op::phi || instruction.op == Op::carry ? instruction.operands[0] : Value::none;
    for (int i = 0, best = 0; i < base_operand && !is_join(instruction.op); ++i) {
      if (!can_pass_on(position, i)) continue;
      const Value operand = instruction.operands[i];
      const int merit = operand == destiny                                         ? 3
                        : origins[index_of(operand)] == origins[index_of(destiny)] ? 2
                                                                                   : constraints[position].tied != 0;
      if (merit == 0 || merit < best) continue;
      best = merit;
      heir = operand;
    }
    if (heir != Value::none) offer(heir, destiny);
  }
}

const Liveness::Use* Liveness::first_use_behind(Value value, int position) {
  Lifetime& lifetime = lifetimes_[index_of(value)];
  while (lifetime.next_use < lifetime.uses_end && uses_[lifetime.next_use].position <= position) ++lifetime.next_use;
  return uses_.data() + lifetime.next_use;
}

int Liveness::distance(Value value, int position, int region) {
  const Use* use = first_use_behind(value, position);
  const Use* const end = uses_.data() + lifetimes_[index_of(value)].uses_end;
  for (; region >= 0; region = regions_[region].parent) {
    const Region& here = regions_[region];
    if (use != end && use->position <= here.end) return use->position - position;
    if (!here.is_loop) {
      use = std::partition_point(use, end, [&](const Use& later) { return later.position <= here.resume; });
    } else if (position_of(value) < here.begin) {
      return next_trip;
    } else if (position >= here.last_exit) {
      return dead;
    }
  }
  return dead;
}

int64_t Liveness::benefit(Value value, const Region& loop) {
  constexpr int deepest = 8, log_trips = 3;
  const Use* const end = uses_.data() + lifetimes_[index_of(value)].uses_end;
  int64_t total = 0;
  for (const Use* use = first_use_behind(value, loop.begin); use != end && use->position <= loop.end; ++use) {
    const Region& there = regions_[region_after_[use->position - 1]];
    if (there.rarity != loop.rarity) continue;
    total += int64_t{use->needs_register ? 4 : 1}
             << (log_trips * std::min(there.loop_depth - loop.loop_depth, deepest));
  }
  return total;
}

}  // namespace gyre::kir
