// Carries out a buffer plan: knows each buffer's address and each value's place as the code is emitted.
#pragma once

#include <optional>
#include <vector>

#include "jit/buffers/plan.h"
#include "jit/nest/build_nest.h"
#include "jit/nest/fused_products.h"

namespace gyre::compiler {

class Storage {
 public:
  Storage(const rt::Graph& graph, const Schedule& schedule, const BufferPlan& plan, Emission& emission);

  // Scratch memory is taken when its address is first wanted, so a value that stays in registers takes none.
  kir::Address address_of(BufferId id);
  void set_address(BufferId id, const kir::Address& address) { addresses_[id] = address; }
  void free(const BufferIds& ids);

  // Each gives a value its place, from now on.
  Place& put_in_buffer(rt::Value value);
  Place& put_in_registers(rt::Value value);
  void put_with(rt::Value value, rt::Value other) { places_[value] = places_[other]; }
  void put_scalar(rt::Value value, kir::Value scalar) { put_in_registers(value).pieces.push_back({{}, scalar}); }
  // For one that passes through a loop or a branch as `result` does. Takes any registers from the front of the span.
  void put_like(rt::Value result, rt::Value value, absl::Span<const kir::Value>& registers);

  // A value that reads nothing is not stored, and is computed by each of these.
  Place& place_of(rt::Value value);
  void write(rt::Value value, Place& to);
  kir::Value scalar(rt::Value value) { return read(emission_.builder, place_of(value), {}); }
  // Appends the value's registers, if `result` passes in registers.
  void read_like(rt::Value result, rt::Value value, kir::Values& registers);

  void make_moves(const StepPlan& planned);
  void compute(const Domain& domain, absl::Span<const Statement> statements);

 private:
  PlacePtr memory_of(BufferId id);
  Nest nest_of(const Domain& domain, absl::Span<const Statement> statements);
  void make_move(const Move& move);
  int64_t elements(rt::Value value) const { return graph_.shape(value).elements(); }

  const rt::Graph& graph_;
  const Schedule& schedule_;
  const ValueMap<bool> unrounded_ = unrounded_products(graph_, schedule_);
  const BufferPlan& plan_;
  Emission& emission_;
  ValueMap<PlacePtr> places_;
  std::vector<std::optional<kir::Address>> addresses_;
  std::vector<PlacePtr> scratch_;  // by the buffer that took it
};

}  // namespace gyre::compiler
