// A move is ready once no other waits to read its destination. When none is, what remains are disjoint cycles: setting
// one source aside lets a whole cycle unwind, so one spare place serves them all.
#include "jit/codegen/parallel_move.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <array>

namespace gyre::kir {
namespace {

class MoveSequencer {
 public:
  MoveSequencer(absl::Span<Move> moves, const Banks& usable, int vector_bytes,
                absl::FunctionRef<Location(int)> spare_slot, std::vector<MachineStep>& steps)
      : moves_(moves), usable_(usable), vector_bytes_(vector_bytes), spare_slot_(spare_slot), steps_(steps) {}

  void run() {
    for (Move& move : moves_) {
      if (move.to == move.from) {
        settle(move.to);
      } else {
        ++place(move.from).readers;
        place(move.to).writer = &move;
      }
    }
    for (Move& move : moves_) offer(move.to);
    drain();
    for (Move& move : moves_) {
      if (move.to == move.from) continue;
      const Register reg = free_register(move.type);
      const Location source = move.from;
      move.from = reg != no_register ? Location::in_register(reg) : spare_slot_(0);
      copy(move.from, source, move.type);
      ++place(move.from).readers;
      finish_reading(source);
      drain();
    }
  }

 private:
  struct Place {
    int readers = 0;
    Move* writer = nullptr;
  };

  Place& place(Location location) {
    if (location.is_register()) return registers_[location.index];
    return location.kind == Location::Kind::slot ? slots_[int{location.index}] : constants_;
  }

  void settle(Location location) {
    if (location.is_register()) settled_ |= set_of(location.index);
  }

  void offer(Location location) {
    Place& here = place(location);
    if (here.readers > 0 || here.writer == nullptr) return;
    ready_[location.is_register() ? 1 : 0].push_back(here.writer);
    here.writer = nullptr;
  }

  void finish_reading(Location source) {
    --place(source).readers;
    offer(source);
  }

  // Slots are filled first, while there are registers to go through.
  void drain() {
    while (!ready_[0].empty() || !ready_[1].empty()) {
      auto& ready = ready_[ready_[0].empty() ? 1 : 0];
      Move& move = *ready.back();
      ready.pop_back();
      copy(move.to, move.from, move.type);
      settle(move.to);
      finish_reading(move.from);
      move.from = move.to;
    }
  }

  RegisterSet bank(Type type) const { return usable_[bank_of(type)]; }

  // The type that fills the kind of register that this one takes.
  Type whole_register(Type type) const {
    if (in_mask_register(type)) return {Elem::mask32, max_lanes};
    return {Elem::i64, static_cast<uint8_t>(in_vector_register(type) ? vector_bytes_ / 8 : 1)};
  }

  Register free_register(Type type) const {
    RegisterSet candidates = bank(type) & ~settled_;
    while (candidates != 0 && registers_[first_of(candidates)].readers > 0) candidates &= candidates - 1;
    return first_of(candidates);
  }

  void copy(Location to, Location from, Type type) {
    if (to.is_register() || from.is_register()) return steps_.push_back(MachineStep::move(to, from, type));
    const Register free = free_register(type);
    const Location through = Location::in_register(free != no_register ? free : first_of(bank(type)));
    const Type whole = whole_register(type);
    if (free == no_register) copy(spare_slot_(1), through, whole);
    copy(through, from, type);
    copy(to, through, type);
    if (free == no_register) copy(through, spare_slot_(1), whole);
  }

  absl::Span<Move> moves_;
  Banks usable_;
  RegisterSet settled_ = 0;
  int vector_bytes_;
  absl::FunctionRef<Location(int)> spare_slot_;
  std::vector<MachineStep>& steps_;
  std::array<Place, register_count> registers_;
  absl::flat_hash_map<int, Place> slots_;
  Place constants_;
  std::array<absl::InlinedVector<Move*, 32>, 2> ready_;
};

}  // namespace

void append_parallel_move(absl::Span<Move> moves, const Banks& usable, int vector_bytes,
                          absl::FunctionRef<Location(int)> spare_slot, std::vector<MachineStep>& steps) {
  MoveSequencer(moves, usable, vector_bytes, spare_slot, steps).run();
}

}  // namespace gyre::kir
