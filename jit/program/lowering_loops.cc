// Loops. Small carries go round in registers, and large ones stay put or trade pointers. Rows are computed where they
// belong in their stack.
#include <algorithm>
#include <cstddef>
#include <limits>
#include <utility>

#include "jit/analysis/work.h"
#include "jit/program/lowering.h"
#include "jit/tiling/nest_emitter.h"

namespace gyre::compiler {

using kir::Binary;
using kir::Compare;
using rt::Value;

struct Lowering::Carry {
  std::optional<RegisterLayout> layout;
  CarryMode mode = CarryMode::in_place;
  kir::Values registers;  // or its pointer, then its spare's
  PlacePtr entry;         // the memory that it starts in
  PlacePtr spare_entry;
  PlacePtr current;  // inside the loop
  PlacePtr spare;

  bool trades_pointers() const { return !layout && mode != CarryMode::in_place; }
};

void Lowering::lower_loop(const Step& step) {
  const rt::Node& node = *step.node;
  const LoopParts loop(node);
  detach_readers_of_assigned(node);
  const kir::Value limit = scalar(loop.limit());
  std::vector<Carry> carries = start_carries(step, loop);
  absl::InlinedVector<PlacePtr, 2> stacks;
  for (const Value stack : rt::ValueSpan(node.results).subspan(loop.carries)) {
    bind(stack, stacks.emplace_back(memory_for(stack)));
  }

  const std::optional<int64_t> trips = integer_constant(schedule_.defined[loop.limit()]);
  const bool is_independent = loop.carries == 0 && loop.condition == nullptr && !rt::has_effect(node);
  if (is_independent && trips > 1 && !node.get<rt::Loop>().reverse &&
      emission_.should_go_parallel(estimated_work(graph_, schedule_.defined, node))) {
    const kir::Builder::Tasks tasks = emission_.begin_parallel(*trips);
    lower_trips(loop, carries, stacks, tasks.first, tasks.last);
    emission_.end_parallel();
  } else {
    lower_trips(loop, carries, stacks, emission_.integer(0), limit);
  }
  finish_carries(loop, carries);
}

// Until the loop starts, each result holds its carry's memory, so that no other carry takes it.
std::vector<Lowering::Carry> Lowering::start_carries(const Step& step, const LoopParts& loop) {
  const size_t widest = widest_element(loop.node);
  std::vector<Carry> carries(loop.carries);
  for (size_t i = 0; i < loop.carries; ++i) {
    carries[i].layout = layout_for(loop.node, i, widest);
    carries[i].mode = schedule_.carry_mode[loop.node.results[i]];
  }
  // Carries that trade pointers are all in memory, or they do not trade.
  for (size_t i = 0; i < loop.carries; ++i) {
    const auto* source = std::ranges::find(loop.body.parameters, loop.body.results[i]);
    if (carries[i].mode != CarryMode::moved) continue;
    const Carry& giver = carries[source - loop.body.parameters.begin() - 1];
    if (carries[i].layout || giver.layout) carries[i].mode = CarryMode::swapped;
  }
  for (size_t i = 0; i < loop.carries; ++i) {
    Carry& carry = carries[i];
    const Value result = loop.node.results[i];
    if (carry.layout) {
      carry.layout->read_from(*place_of(loop.initial(i)), builder_, carry.registers);
      continue;
    }
    // A traded carry is copied out at the end, and keeps its hint for then.
    bind(result,
         carry.entry = continue_in_memory(step, loop.initial(i), carry.trades_pointers() ? loop.parameter(i) : result));
    if (!carry.trades_pointers()) continue;
    carry.registers.push_back(builder_.pointer(*carry.entry->address));
    if (carry.mode == CarryMode::moved) continue;
    carry.spare_entry = emission_.allocate(carry.entry->dtype, carry.entry->size);
    carry.registers.push_back(builder_.pointer(*carry.spare_entry->address));
  }
  for (size_t i = 0; i < loop.carries; ++i) {
    if (carries[i].entry && bindings_[loop.initial(i)].place == carries[i].entry) release(loop.initial(i));
    release(loop.node.results[i]);
  }
  return carries;
}

void Lowering::lower_trips(const LoopParts& loop, std::vector<Carry>& carries, absl::Span<const PlacePtr> stacks,
                           kir::Value first, kir::Value end) {
  constexpr double max_unpolled_work = 1e6;  // well under a millisecond
  const rt::Node& node = loop.node;
  const rt::Loop& attributes = node.get<rt::Loop>();
  const std::optional<int64_t> trips = integer_constant(schedule_.defined[loop.limit()]);
  const bool is_endless = trips == std::numeric_limits<int64_t>::max();
  const std::string name =
      attributes.name.empty() && !emission_.loops.empty() ? emission_.loops.back().name : attributes.name;
  emission_.loops.push_back({builder_.depth(), trips, name});
  builder_.begin_loop();
  const int outer_depth = std::exchange(emission_.region_depth, builder_.depth());
  ++level_;

  const kir::Value trip = builder_.carry(first);
  for (Carry& carry : carries) {
    for (kir::Value& value : carry.registers) value = builder_.carry(value);
    if (carry.layout) continue;
    // A place of its own, which changes on every trip and outlives none.
    const auto inside = [&](const kir::Address& address) {
      return emission_.memory_at(address, carry.entry->dtype, carry.entry->size);
    };
    carry.current = inside(carry.trades_pointers() ? kir::Address{carry.registers[0]} : *carry.entry->address);
    if (carry.spare_entry) carry.spare = inside({carry.registers[1]});
  }
  // A limit that no loop can reach needs no test. The carries of a loop with no exit would have no value after it.
  if (!is_endless || loop.condition == nullptr) builder_.exit_if(builder_.compare(Compare::less_equal, end, trip));
  const kir::Value one = emission_.integer(1);
  const kir::Value index =
      attributes.reverse ? builder_.binary(Binary::sub, builder_.binary(Binary::sub, end, one), trip) : trip;

  if (loop.condition != nullptr) {
    enter_trip(*loop.condition, index, carries);
    for (const Carry& carry : carries) {
      if (carry.current) ++carry.current->holders;  // the body still needs it
    }
    lower_region(*loop.condition);
    builder_.exit_if(builder_.unary(kir::Unary::bit_not, scalar(loop.condition->results.front())));
    release_all(*loop.condition);
    for (const Carry& carry : carries) {
      if (carry.current) --carry.current->holders;
    }
  }
  if (!trips || estimated_work(graph_, schedule_.defined, node, /*at_most=*/true) > max_unpolled_work) {
    const kir::Value flag =
        builder_.load({kir::Elem::i32}, {emission_.frame_field(offsetof(Frame, stop))}, kir::Packing::u8);
    builder_.fail_if(builder_.compare(Compare::not_equal, flag, builder_.integer({kir::Elem::i32}, 0)),
                     emission_.fault(FaultSite::Kind::cancelled, node));
  }

  enter_trip(loop.body, index, carries);
  for (size_t i = 0; i < carries.size(); ++i) {
    if (carries[i].layout || carries[i].mode == CarryMode::moved) continue;
    hint(loop.body.results[i], carries[i].spare ? carries[i].spare : carries[i].current);
  }
  absl::InlinedVector<PlacePtr, 2> rows;
  for (size_t i = 0; i < stacks.size(); ++i) {
    const Value row = loop.body.results[loop.carries + i];
    const kir::Address& stack = *stacks[i]->address;
    const int64_t row_bytes = elements(row) * static_cast<int64_t>(size_of(stacks[i]->dtype));
    const kir::Address at{builder_.pointer({stack.base, 0, stack.index, stack.scale}), stack.offset, index, row_bytes};
    hint(row, rows.emplace_back(emission_.memory_at(at, stacks[i]->dtype, elements(row))));
  }
  lower_region(loop.body);
  end_trip(loop, carries, rows);
  release_all(loop.body);
  builder_.set_next(trip, builder_.binary(Binary::add, trip, one));

  --level_;
  emission_.region_depth = outer_depth;
  builder_.end_loop();
  emission_.loops.pop_back();
}

void Lowering::enter_trip(const rt::Region& region, kir::Value index, const std::vector<Carry>& carries) {
  PlacePtr counter = emission_.registers(i64, 1);
  counter->pieces.push_back({{}, index});
  bind(region.parameters[0], std::move(counter));
  for (size_t i = 0; i < carries.size(); ++i) {
    const Value parameter = region.parameters[i + 1];
    PlacePtr place = carries[i].current;
    if (carries[i].layout) {
      place = emission_.registers(graph_.dtype(parameter), elements(parameter));
      absl::Span<const kir::Value> values = carries[i].registers;
      carries[i].layout->fill(*place, values);
    }
    bind(parameter, std::move(place));
  }
}

void Lowering::end_trip(const LoopParts& loop, const std::vector<Carry>& carries, absl::Span<const PlacePtr> rows) {
  std::vector<Delivery> deliveries;
  std::vector<std::optional<size_t>> taker(carries.size());
  for (size_t i = 0; i < carries.size(); ++i) {
    const Carry& carry = carries[i];
    const Value next = loop.body.results[i];
    if (carry.layout) {
      kir::Values values;
      carry.layout->read_from(*place_of(next), builder_, values);
      for (size_t k = 0; k < values.size(); ++k) builder_.set_next(carry.registers[k], values[k]);
    } else if (carry.mode == CarryMode::moved) {
      const auto giver =
          static_cast<size_t>(std::ranges::find(loop.body.parameters, next) - loop.body.parameters.begin() - 1);
      taker[giver] = i;
      builder_.set_next(carry.registers[0], carries[giver].registers[0]);
    } else {
      deliveries.push_back({next, carry.spare ? carry.spare : carry.current});
    }
  }
  // A spare becomes current, and is replaced by the buffer that falls free at the end of its chain of takers.
  for (size_t i = 0; i < carries.size(); ++i) {
    if (!carries[i].spare) continue;
    size_t last = i;
    while (taker[last]) last = *taker[last];
    builder_.set_next(carries[i].registers[0], carries[i].registers[1]);
    builder_.set_next(carries[i].registers[1], carries[last].registers[0]);
  }
  for (size_t i = 0; i < rows.size(); ++i) deliveries.push_back({loop.body.results[carries.size() + i], rows[i]});
  deliver(std::move(deliveries));
}

// Which buffer a traded carry ends in is known only at run time, so it is copied out, once.
void Lowering::finish_carries(const LoopParts& loop, std::vector<Carry>& carries) {
  for (Carry& carry : carries) {
    if (carry.trades_pointers()) ++carry.entry->holders;
  }
  for (size_t i = 0; i < carries.size(); ++i) {
    if (!carries[i].layout && !carries[i].trades_pointers()) bind(loop.node.results[i], carries[i].entry);
  }
  for (size_t i = 0; i < carries.size(); ++i) {
    Carry& carry = carries[i];
    const Value result = loop.node.results[i];
    if (carry.layout) {
      bind(result, emission_.registers(graph_.dtype(result), elements(result)));
      absl::Span<const kir::Value> values = carry.registers;
      carry.layout->fill(*bindings_[result].place, values);
    } else if (carry.trades_pointers()) {
      bind(result, memory_for(result));
      emit_copy(*carry.current, *bindings_[result].place, emission_);
    }
  }
  for (Carry& carry : carries) {
    if (carry.trades_pointers()) --carry.entry->holders;
  }
}

}  // namespace gyre::compiler
