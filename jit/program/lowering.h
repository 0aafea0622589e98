// Walks the steps of each region, keeping track of where every stored value is.
//
// A value holds its place from its step until its last reader's. Only the region that owns a value ever releases it: a
// loop's body owns its carries but nothing it captures, and a branch is given the values that die with it. A value
// that is about to die, and is its place's only holder, can hand the place on: that is how updates and carries avoid
// copies. In the other direction, whoever knows where a result must end up leaves a hint along the chain of values
// that will continue one another, so that the first of them is computed there. Where either fails, the value is copied.
#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <vector>

#include "jit/emission/register_layout.h"
#include "jit/nest/build_nest.h"
#include "jit/program/lower.h"

namespace gyre::compiler {

class Lowering {
 public:
  Lowering(const rt::Graph& graph, const Schedule& schedule, const CompileOptions& options);
  Lowered run() &&;

 private:
  struct Binding {
    PlacePtr place;
    int owner = 0;  // the nesting level of the region that may release it
  };

  // A region's result, and the memory that it must end up in.
  struct Delivery {
    rt::Value value;
    PlacePtr to;
  };

  struct Carry;

  // lowering.cc
  void lower_region(const rt::Region& region);
  void lower_step(const Step& step);
  void lower_kernel(const Step& step);
  void lower_update(const Step& step, const Step* next);
  Nest nest_for(const Domain& domain, absl::Span<const Statement> statements);

  // lowering_places.cc
  void bind(rt::Value value, PlacePtr place);
  void release(rt::Value value);
  void release_all(const rt::Region& region);
  // A value that reads nothing is not stored, and is made here.
  PlacePtr place_of(rt::Value value);
  void write(rt::Value value, Place& to);
  void deliver(std::vector<Delivery> deliveries);
  void hint(rt::Value value, const PlacePtr& place);
  PlacePtr memory_for(rt::Value value);
  bool dies_in(const Step& step, rt::Value value) const;
  bool is_sole_holder(rt::Value value) const;
  PlacePtr take_over(rt::Value value);
  PlacePtr continue_in_memory(const Step& step, rt::Value earlier, rt::Value later);
  std::optional<RegisterLayout> layout_for(const rt::Node& node, size_t result, size_t widest) const;
  size_t widest_element(const rt::Node& node) const;

  // lowering_loops.cc
  void lower_loop(const Step& step);
  std::vector<Carry> start_carries(const Step& step, const LoopParts& loop);
  void lower_trips(const LoopParts& loop, std::vector<Carry>& carries, absl::Span<const PlacePtr> stacks,
                   kir::Value first, kir::Value end);
  void enter_trip(const rt::Region& region, kir::Value index, const std::vector<Carry>& carries);
  void end_trip(const LoopParts& loop, const std::vector<Carry>& carries, absl::Span<const PlacePtr> rows);
  void finish_carries(const LoopParts& loop, std::vector<Carry>& carries);

  // lowering_branches.cc
  void lower_branch(const Step& step);
  kir::Values select_branch(kir::Value selector, size_t first, size_t last,
                            absl::FunctionRef<kir::Values(size_t)> emit);

  // lowering_effects.cc
  void lower_effect(const rt::Node& node);
  void lower_print(const rt::Node& node);
  void lower_list_op(const rt::Node& node);
  void detach_readers(rt::Slot variable);
  void detach_readers_of_assigned(const rt::Node& node);

  kir::Value scalar(rt::Value value) { return read(builder_, *place_of(value), {}); }
  int64_t elements(rt::Value value) const { return graph_.shape(value).elements(); }

  const rt::Graph& graph_;
  const Schedule& schedule_;
  Emission emission_;  // ahead of all that holds places, whose slots go back to its arenas
  kir::Builder& builder_;
  ValueMap<Binding> bindings_;
  ValueMap<std::weak_ptr<Place>> hints_;
  std::vector<PlacePtr> variables_;
  int level_ = 0;
};

}  // namespace gyre::compiler
