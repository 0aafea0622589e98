#include "jit/program/storage.h"

#include <cstddef>
#include <utility>

#include "jit/tiling/nest_emitter.h"

namespace gyre::compiler {

Storage::Storage(const rt::Graph& graph, const Schedule& schedule, const BufferPlan& plan, Emission& emission)
    : graph_(graph),
      schedule_(schedule),
      plan_(plan),
      emission_(emission),
      places_(graph),
      addresses_(plan.buffers.size()),
      scratch_(plan.buffers.size()) {
  for (BufferId id = 0; id < std::ssize(plan.buffers); ++id) {
    const auto from_table = [&](size_t table) { set_address(id, {emission.buffer(table, plan.buffers[id].index)}); };
    if (plan.buffers[id].kind == Buffer::Kind::input) from_table(offsetof(Buffers, inputs));
    if (plan.buffers[id].kind == Buffer::Kind::output) from_table(offsetof(Buffers, outputs));
    if (plan.buffers[id].kind == Buffer::Kind::variable) from_table(offsetof(Buffers, variables));
  }
}

kir::Address Storage::address_of(BufferId id) {
  if (!addresses_[id]) {
    scratch_[id] = emission_.allocate(plan_.buffers[id].dtype, plan_.buffers[id].elements);
    addresses_[id] = scratch_[id]->address;
  }
  return *addresses_[id];
}

void Storage::free(const BufferIds& ids) {
  for (const BufferId id : ids) scratch_[id].reset();
}

PlacePtr Storage::memory_of(BufferId id) {
  const Buffer& buffer = plan_.buffers[id];
  PlacePtr place = emission_.memory_at(address_of(id), buffer.dtype, buffer.elements);
  place->writable = buffer.kind != Buffer::Kind::variable;
  return place;
}

Place& Storage::put_in_buffer(Value value) { return *(places_[value] = memory_of(plan_.buffer_of[value])); }

Place& Storage::put_in_registers(Value value) {
  return *(places_[value] = emission_.registers(graph_.dtype(value), elements(value)));
}

void Storage::put_like(Value result, Value value, absl::Span<const kir::Value>& registers) {
  if (const RegisterLayout* layout = plan_.layout_of(result)) return layout->fill(put_in_registers(value), registers);
  put_in_buffer(value);
}

void Storage::read_like(Value result, Value value, kir::Values& registers) {
  const RegisterLayout* layout = plan_.layout_of(result);
  if (layout != nullptr && !layout->pieces.empty()) layout->read_from(place_of(value), emission_.builder, registers);
}

Nest Storage::nest_of(const Domain& domain, absl::Span<const Statement> statements) {
  const auto place = [&](Value value) -> Place& {
    for (const Statement& each : statements) {
      if (each.reads_in_place && each.update->operands[0] == value) return *places_[each.target];
    }
    return *places_[value];
  };
  return build_kernel_nest({graph_, schedule_, unrounded_, emission_, place}, domain, statements);
}

Place& Storage::place_of(Value value) {
  if (schedule_.stored[value]) return *places_[value];
  const rt::Node* node = schedule_.defined[value];
  if (elements(value) != 0 && node->op == rt::Op::constant) {
    return *(places_[value] = emission_.literal(node->get<rt::Literal>().array));
  }
  places_[value].reset();
  if (elements(value) == 0) return put_in_registers(value);
  compute(Domain::of(graph_.shape(value)), {Statement{value, value}});
  return *places_[value];
}

void Storage::write(Value value, Place& to) {
  if (schedule_.stored[value]) return emit_copy(*places_[value], to, emission_);
  if (to.size == 0 || schedule_.defined[value]->op == rt::Op::uninitialized) return;
  Nest nest = nest_of(Domain::of(graph_.shape(value)), {Statement{value, value}});
  nest.stores.front().place = &to;
  emit_nest(nest, choose_tiling(nest, emission_), emission_);
}

void Storage::compute(const Domain& domain, absl::Span<const Statement> statements) {
  for (const Statement& statement : statements) {
    if (statement.update != nullptr) put_in_buffer(statement.target);
  }
  Nest nest = nest_of(domain, statements);
  const Tiling tiling = choose_tiling(nest, emission_);
  for (Store& store : nest.stores) {
    const Value target = store.target;
    const bool fits_registers = !tiling.first_looped(nest) && !store.inner && elements(target) <= max_register_elements;
    if (const PlacePtr earlier_parts = places_[target]; earlier_parts == nullptr && fits_registers) {
      put_in_registers(target);
    } else if (!schedule_.stored[target]) {
      places_[target] = emission_.allocate(graph_.dtype(target), elements(target));
    } else if (earlier_parts == nullptr) {
      put_in_buffer(target);
    } else if (!fits_registers && !earlier_parts->address) {
      Place& memory = put_in_buffer(target);
      if (earlier_parts->in_registers()) emit_copy(*earlier_parts, memory, emission_);
    }
  }
  for (Store& store : nest.stores) store.place = places_[store.target].get();
  emit_nest(nest, tiling, emission_);
}

void Storage::make_moves(const StepPlan& planned) {
  for (const Move& move : planned.moves) make_move(move);
}

void Storage::make_move(const Move& move) {
  if (move.kind == Move::Kind::fill) return write(move.value, *memory_of(move.to));
  const PlacePtr& place = places_[move.value];
  if (place != nullptr && place->in_registers()) {
    emit_copy(*place, *memory_of(move.kind == Move::Kind::trade ? move.from : move.to), emission_);
  } else if (move.kind == Move::Kind::copy) {
    emit_copy(*memory_of(move.from), *memory_of(move.to), emission_);
  }
  if (move.kind != Move::Kind::trade) return;
  const kir::Address from = address_of(move.from);
  set_address(move.from, address_of(move.to));
  set_address(move.to, from);
}

}  // namespace gyre::compiler
