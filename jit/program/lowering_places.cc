// Who holds which place, and how values get to where they are wanted.
#include <algorithm>
#include <utility>

#include "jit/program/lowering.h"
#include "jit/tiling/nest_emitter.h"

namespace gyre::compiler {

using rt::Value;

void Lowering::bind(Value value, PlacePtr place) {
  ++place->holders;
  Binding& binding = bindings_[value];
  if (binding.place) --binding.place->holders;
  binding = {std::move(place), level_};
}

void Lowering::release(Value value) {
  Binding& binding = bindings_[value];
  if (!binding.place || binding.owner != level_) return;
  --binding.place->holders;
  binding.place.reset();
}

void Lowering::release_all(const rt::Region& region) {
  for (const Value value : region.parameters) release(value);
  for (const Value value : region.results) release(value);
}

PlacePtr Lowering::place_of(Value value) {
  if (schedule_.stored[value]) return bindings_[value].place;
  const int64_t size = elements(value);
  if (size == 0) return emission_.allocate(graph_.dtype(value), 0);
  const rt::Node& node = *schedule_.defined[value];
  if (node.op == rt::Op::constant) return emission_.literal(node.get<rt::Literal>().array);

  Nest nest = nest_for(Domain::of(graph_.shape(value)), {Statement{value, value}});
  const Tiling tiling = choose_tiling(nest, emission_);
  const bool fits_registers = !tiling.first_looped(nest) && size <= max_register_elements;
  PlacePtr place =
      fits_registers ? emission_.registers(graph_.dtype(value), size) : emission_.allocate(graph_.dtype(value), size);
  nest.stores.front().place = place.get();
  emit_nest(nest, tiling, emission_);
  return place;
}

void Lowering::write(Value value, Place& to) {
  if (schedule_.stored[value]) {
    if (bindings_[value].place.get() != &to) emit_copy(*bindings_[value].place, to, emission_);
  } else if (to.size != 0 && schedule_.defined[value]->op != rt::Op::uninitialized) {
    Nest nest = nest_for(Domain::of(graph_.shape(value)), {Statement{value, value}});
    nest.stores.front().place = &to;
    emit_nest(nest, choose_tiling(nest, emission_), emission_);
  }
}

// A parallel move: no destination is written while another delivery has yet to read it.
void Lowering::deliver(std::vector<Delivery> deliveries) {
  struct Move {
    PlacePtr from;
    PlacePtr to;
  };
  std::vector<Move> moves;
  for (const auto& [value, to] : deliveries) {
    if (schedule_.stored[value] && bindings_[value].place != to) moves.push_back({bindings_[value].place, to});
  }
  while (!moves.empty()) {
    const auto ready = std::ranges::find_if(
        moves, [&](const Move& move) { return std::ranges::find(moves, move.to, &Move::from) == moves.end(); });
    if (ready != moves.end()) {
      emit_copy(*ready->from, *ready->to, emission_);
      moves.erase(ready);
      continue;
    }
    const PlacePtr blocked = moves.front().to;
    const PlacePtr aside = emission_.allocate(blocked->dtype, blocked->size);
    emit_copy(*blocked, *aside, emission_);
    for (Move& move : moves) {
      if (move.from == blocked) move.from = aside;
    }
  }
  for (const auto& [value, to] : deliveries) {
    if (!schedule_.stored[value]) write(value, *to);
  }
}

// The first hint stands. Values that are already made are past hinting.
void Lowering::hint(Value value, const PlacePtr& place) {
  for (; value != Value::none && !bindings_[value].place && hints_[value].expired();
       value = schedule_.continues[value]) {
    hints_[value] = place;
  }
}

PlacePtr Lowering::memory_for(Value value) {
  PlacePtr wanted = hints_[value].lock();
  return wanted && wanted->holders == 0 ? wanted : emission_.allocate(graph_.dtype(value), elements(value));
}

bool Lowering::dies_in(const Step& step, Value value) const {
  const Read* read = step.read_of(value);
  return read != nullptr && read->last && bindings_[value].owner == level_;
}

bool Lowering::is_sole_holder(Value value) const {
  const PlacePtr& place = bindings_[value].place;
  return place && place->writable && place->holders == 1 && emission_.options.enables(Optimization::in_place);
}

// The value's place, in memory alone, for a successor to write to.
PlacePtr Lowering::take_over(Value value) {
  const PlacePtr& place = bindings_[value].place;
  emission_.address_of(*place);
  place->pieces.clear();
  return place;
}

// Memory for `later` that starts with the contents of `earlier`.
PlacePtr Lowering::continue_in_memory(const Step& step, Value earlier, Value later) {
  const bool is_free = dies_in(step, earlier) && step.read_of(earlier)->access == consumed && is_sole_holder(earlier);
  if (is_free && !bindings_[earlier].place->in_registers()) return take_over(earlier);
  PlacePtr place = memory_for(later);
  write(earlier, *place);
  return place;
}

size_t Lowering::widest_element(const rt::Node& node) const {
  size_t widest = 4;
  const auto consider = [&](const rt::Node& each) {
    for (const Value result : each.results) {
      if (elements(result) > 1 && is_float(graph_.dtype(result)))
        widest = std::max(widest, size_of(graph_.dtype(result)));
    }
  };
  for (const rt::Region& region : node.regions) std::ranges::for_each(region.nodes, consider);
  for (const Value result : node.results) {
    if (elements(result) > 1) widest = std::max(widest, size_of(graph_.dtype(result)));
  }
  return widest;
}

std::optional<RegisterLayout> Lowering::layout_for(const rt::Node& node, size_t result, size_t widest) const {
  const Value value = node.results[result];
  if (schedule_.updated[value] && elements(value) > 0) return std::nullopt;
  const int vector_bytes = emission_.options.enables(Optimization::vectors) ? emission_.options.target.vector_bytes : 0;
  return RegisterLayout::of(graph_.type(value), widest, vector_bytes);
}

}  // namespace gyre::compiler
