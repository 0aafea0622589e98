// The allocator between blocks: loop heads, exits and merges.
#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <utility>

#include "jit/codegen/allocator.h"
#include "jit/codegen/parallel_move.h"

namespace gyre::kir {

// The latch comes ahead of the head. So even when the back edge has moves, a loop that tests at its bottom takes one
// branch a trip.
void Allocator::begin_loop() {
  const Region& loop = liveness_.region(region());
  const Edge entry = {block_, file_};
  drop_dead_values(loop.parent);
  RegisterFile head;
  for (int bank = 0; bank < bank_count && banks_[bank] != 0; ++bank) plan_head(loop, bank, entry.file, head);
  connect(entry, head, merges_behind(position_, Op::carry), 0, loop.parent);
  adopt(head);

  const int rarity = allocation_.blocks[block_].rarity, latch = add_block(rarity);
  block_ = add_block(rarity);
  allocation_.blocks[entry.block].next = allocation_.blocks[latch].next = block_;
  allocation_.blocks[latch].is_aligned = loop.is_innermost;
  loops_.push_back({&loop, entry.block, latch, head});
}

void Allocator::plan_head(const Region& loop, int bank, const RegisterFile& entry, RegisterFile& head) {
  const int size = std::popcount(banks_[bank]);
  std::vector<Value> carries;
  for (const Instruction& carry : merges_behind(position_, Op::carry)) {
    if (bank_of(carry.type) == bank) carries.push_back(value_of(carry));
  }
  constexpr int working_registers = 3;
  const int room = size - std::clamp(loop.pressure[bank] - static_cast<int>(carries.size()), 0, working_registers);
  if (std::ssize(carries) > room) {
    std::ranges::stable_sort(carries, {}, [&](Value carry) { return liveness_.distance(carry, position_, region()); });
    carries.resize(room);
  }

  // First those that are in the right register already, so that the others do not take it.
  std::vector<Value> homeless;
  for (Value invariant : choose_invariants(loop, bank, static_cast<int>(carries.size()))) {
    const Register reg = state(invariant).reg;
    if (reg == no_register) {
      homeless.push_back(invariant);
    } else {
      head.put(reg, invariant, (file_.dirty & set_of(reg)) != 0);
    }
  }
  auto settle = [&](Value carry, Register reg) {
    if ((set_of(reg) & ~head.occupied) == 0) return false;
    head.put(reg, carry, true);
    state(carry).home = static_cast<int8_t>(reg);
    return true;
  };
  std::erase_if(carries, [&](Value carry) { return settle(carry, preferred_register(carry)); });
  std::erase_if(carries, [&](Value carry) { return settle(carry, entry.find(routine_[carry].operands[0])); });
  for (Value carry : carries) settle(carry, least_wanted(banks_[bank] & ~head.occupied));
  for (Value invariant : homeless) head.put(least_wanted(banks_[bank] & ~head.occupied), invariant, false);
}

// The values from outside that stay in registers throughout a loop.
std::vector<Value> Allocator::choose_invariants(const Region& loop, int bank, int carries) {
  std::vector<std::pair<int64_t, Value>> ranked;
  for (Value value : loop.invariants) {
    const int64_t benefit = bank_of(routine_[value].type) == bank ? liveness_.benefit(value, loop) : 0;
    if (benefit > 0) ranked.emplace_back(benefit, value);
  }
  const int size = std::popcount(banks_[bank]);
  int spare = size - std::max(loop.pressure[bank], carries) - static_cast<int>(ranked.size());
  if (spare < 0) {
    // One register is left for the others to pass through.
    std::ranges::sort(ranked, std::greater());
    ranked.resize(
        std::clamp<int>(size - std::max(loop.crowding[bank], carries) - 1, 0, static_cast<int>(ranked.size())));
  }
  std::vector<Value> chosen;
  RegisterSet idle = file_.occupied & banks_[bank];
  for (auto [benefit, value] : ranked) {
    chosen.push_back(value);
    idle &= ~set_of(state(value).reg);
  }
  for (; spare > 1 && idle != 0; --spare, idle &= idle - 1) chosen.push_back(file_.holds[first_of(idle)]);
  return chosen;
}

void Allocator::exit_if() {
  const int test_block = block_, rarity = allocation_.blocks[block_].rarity, way_out = add_block(rarity + 1);
  loops_.back().exits.push_back({way_out, file_});
  block_ = add_block(rarity);
  allocation_.blocks[test_block].taken = way_out;
  allocation_.blocks[test_block].next = block_;
  drop_dead_values(region());
}

void Allocator::end_loop() {
  const Loop loop = std::move(loops_.back());
  loops_.pop_back();
  const auto carries = merges_behind(loop.region->begin, Op::carry);
  allocation_.blocks[block_].next = loop.latch;
  // All that outlives the back edge is an invariant, and those that the head lacks are in memory.
  file_.dirty = 0;
  connect({loop.latch, file_}, loop.head, carries, 1, region());
  for (const Instruction& carry : carries) state(value_of(carry)).home = no_register;

  adopt(loop.exits.back().file);
  drop_dead_values(region());
  block_ = add_block(allocation_.blocks[loop.latch].rarity);
  for (const Edge& exit : loop.exits) {
    if (&exit != &loop.exits.back()) connect(exit, file_, {}, 0, region());
    allocation_.blocks[exit.block].next = block_;
  }
}

void Allocator::begin_if() {
  const int test_block = block_;
  const bool is_rare = routine_.code[position_].variant != 0;
  branches_.push_back({test_block, is_rare, {test_block, file_}});
  block_ = add_block(allocation_.blocks[test_block].rarity + is_rare);
  allocation_.blocks[test_block].taken = block_;
  drop_dead_values(region());
}

void Allocator::begin_else() {
  Branch& branch = branches_.back();
  const Edge entry = std::exchange(branch.pending, {block_, file_});
  block_ = add_block(allocation_.blocks[branch.test_block].rarity);
  allocation_.blocks[branch.test_block].next = block_;
  adopt(entry.file);
  drop_dead_values(region());
}

// The second arm decides, as it is often empty and never rare.
void Allocator::end_if() {
  const Branch branch = branches_.back();
  branches_.pop_back();
  const Edge &first = branch.pending, second = {block_, file_};
  drop_dead_values(region());
  for_each_register(branch.is_rare ? 0 : file_.occupied, [&](Register reg) {
    const Register other = first.file.find(file_.holds[reg]);
    if ((first.file.dirty & set_of(other)) != 0) file_.dirty |= set_of(reg);
    if (other == no_register) unbind(reg);
  });
  const auto phis = merges_behind(position_, Op::phi);
  for (const Instruction& phi : phis) place_phi(value_of(phi), first.file, second.file);

  block_ = add_block(allocation_.blocks[second.block].rarity);
  connect(first, file_, phis, 0, region());
  connect(second, file_, phis, 1, region());
  allocation_.blocks[first.block].next = allocation_.blocks[second.block].next = block_;
}

void Allocator::place_phi(Value phi, const RegisterFile& first, const RegisterFile& second) {
  const RegisterSet free = bank_for(phi) & ~file_.occupied;
  const Operands& operands = routine_[phi].operands;
  for (Register reg : {preferred_register(phi), second.find(operands[1]), first.find(operands[0])}) {
    if ((set_of(reg) & free) != 0) return define(phi, reg);
  }
  define(phi, least_wanted(free));
}

// Ends an edge with what turns its file into `to`. Each of the carries or phis in `merges` takes its `operand`.
void Allocator::connect(const Edge& edge, const RegisterFile& to, absl::Span<const Instruction> merges, int operand,
                        int region) {
  auto is_merge = [&](Value value) {
    return !merges.empty() && value >= value_of(merges.front()) && value <= value_of(merges.back());
  };
  for_each_register(edge.file.dirty, [&](Register reg) {
    const Value value = edge.file.holds[reg];
    if ((to.dirty & set_of(to.find(value))) == 0 && is_live(value, region)) save(value, reg, edge.block);
  });

  absl::InlinedVector<Move, register_count> moves;
  auto add_move = [&](Value value, Register reg, Value source) {
    const bool stays = (edge.file.occupied & set_of(reg)) != 0 && edge.file.holds[reg] == source;
    moves.push_back({locate(value, reg), locate(source, stays ? reg : edge.file.find(source)), routine_[value].type});
  };
  for_each_register(to.occupied, [&](Register reg) {
    if (!is_merge(to.holds[reg])) add_move(to.holds[reg], reg, to.holds[reg]);
  });
  for (const Instruction& merge : merges) add_move(value_of(merge), to.find(value_of(merge)), merge.operands[operand]);
  if (std::ranges::all_of(moves, [](const Move& move) { return move.to == move.from; })) return;

  auto spare_slot = [&](int which) {
    if (spare_slots_[which] < 0) {
      spare_slots_[which] = static_cast<int>(allocation_.slots.size());
      allocation_.slots.push_back({vector_bytes_, 0, std::numeric_limits<int>::max()});
    }
    return Location{Location::Kind::slot, spare_slots_[which]};
  };
  append_parallel_move(absl::MakeSpan(moves), banks_, vector_bytes_, spare_slot, allocation_.blocks[edge.block].steps);
}

absl::Span<const Instruction> Allocator::merges_behind(int position, Op op) const {
  const auto rest = absl::MakeConstSpan(routine_.code).subspan(position + 1);
  return rest.first(std::ranges::find_if(rest, [&](const Instruction& later) { return later.op != op; }) -
                    rest.begin());
}

void Allocator::adopt(const RegisterFile& file) {
  for_each_register(file_.occupied, [&](Register reg) { unbind(reg); });
  for_each_register(file.occupied, [&](Register reg) { bind(file.holds[reg], reg, (file.dirty & set_of(reg)) != 0); });
}

void Allocator::drop_dead_values(int region) {
  for_each_register(file_.occupied, [&](Register reg) {
    if (!is_live(file_.holds[reg], region)) unbind(reg);
  });
}

int Allocator::add_block(int rarity) {
  allocation_.blocks.push_back({.rarity = rarity});
  return static_cast<int>(allocation_.blocks.size()) - 1;
}

}  // namespace gyre::kir
