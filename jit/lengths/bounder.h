// The rewriter behind bound_lengths. Every Value here is of the new graph.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <optional>
#include <string>
#include <string_view>

#include "jit/lengths/algebra.h"
#include "jit/lengths/bound_lengths.h"
#include "jit/passes/known_values.h"
#include "jit/passes/rewriter.h"

namespace gyre::compiler {

// The size of one axis.
struct Size {
  static Size fixed(int64_t size) { return {size, size}; }
  bool is_fixed() const { return typical == 0; }
  bool is(int64_t size) const { return is_fixed() && bound == size; }

  Linear length;
  int64_t bound;
  int64_t typical = 0;
  rt::Value value = rt::Value::none;  // the length, behind the checks that make it safe to use
  std::optional<int> guess = {};      // if the bound is a growing carry's
};
using Sizes = absl::InlinedVector<Size, 2>;

// The positions first, first + step, ...
struct Stretch {
  Linear first;
  Size count;
  int64_t step = 1;
};

class Bounder final : public Rewriter {
 public:
  Bounder(const rt::Graph& graph, const LengthPlan& plan);
  BoundedGraph bound() &&;

 private:
  // A value that is `whole` with only the positions of one axis that a mask chooses.
  struct Selection {
    rt::Value mask;
    int axis;  // from the end
    rt::Value whole;
    bool is_positions = false;
  };

  struct Facts {
    Sizes sizes;                          // empty if they are its shape
    bool is_resized = false;              // along every axis that has a length, by the nodes that made it
    rt::Value storage = rt::Value::none;  // the whole buffer that it is the start of
    std::optional<Linear> below = {};     // its elements lie in [0, below)
    std::optional<Selection> selection = {};
  };

  // What is known in a region, and forgotten at its end.
  class Scope;
  struct Carry;
  using Trip = absl::FunctionRef<rt::Values(rt::ValueSpan index_and_carries)>;
  struct LoopPlan {
    Linear limit;
    rt::Values initial = {};
    rt::Loop attributes = {};
    bool has_stacks = true;
  };

  // bounder.cc
  rt::Values rewrite(const rt::Node& node) override;
  rt::Value rewrite_pure(const rt::Node& node);
  rt::Values rewrite_effect(const rt::Node& node);
  rt::Values inline_inner(const rt::Region& region, rt::ValueSpan arguments);
  rt::Value note_number(const rt::Node& node, rt::Value value);
  std::optional<Linear> formula_for(const rt::Node& node);
  Limits limits_for(const rt::Node& node) const;
  void note_unknowns(rt::ValueSpan values);
  Linear number(rt::Value scalar) const;
  rt::Value elementwise(const rt::Node& node, rt::Values operands);
  rt::Value reduce(const rt::Node& node, rt::Value x);
  rt::Value matmul(rt::Value a, rt::Value b);
  rt::Value sort(rt::Value x, rt::Value first, const rt::Sorting& sorting);

  // sizes.cc
  Sizes sizes_of(rt::Value x) const;
  Size derived(const Linear& length, int64_t typical, int64_t at_most = INT64_MAX);
  Size size_for(const Linear& length, int64_t typical, int64_t row_bytes, int64_t at_most = INT64_MAX);
  int guess_number(rt::Value old, int axis) const;
  int64_t guessed_bound(int guess, int64_t row_bytes) const;
  int64_t guessed_typical(int guess) const;
  rt::Value within_guess(const Size& size, int64_t bound, int guess);
  rt::Value value_of(const Size& size);
  rt::Value require(rt::Value x, rt::Value holds, rt::Value a, rt::Value b, rt::Requirement requirement);
  Size required(Size size, rt::Value holds, std::string_view problem, const Linear& a, const Linear& b = 0);
  rt::Value resize(rt::Value x, int axis, const Size& to, rt::Value stretches = rt::Value::none);
  rt::Value with_sizes(rt::Value x, const Sizes& sizes);
  rt::Value from_storage(rt::Value buffer, const Sizes& sizes);
  rt::Value inheriting(rt::Value x, const Sizes& sizes);
  rt::Value resized(rt::Value x);
  rt::Value expanded(rt::Value x, const Sizes& sizes);
  rt::Value never_reached(const Size& failing, const Sizes& sizes, DType dtype);
  rt::Value conform(rt::Value x, int axis, const Size& to, bool may_stretch);
  rt::Value conform(rt::Value x, const Sizes& to, bool may_stretch);
  Size broadcast_size(const Size& a, const Size& b);
  Sizes broadcast_sizes(Sizes a, Sizes b);
  Sizes broadcast_together(absl::Span<rt::Value> values);

  // movement.cc
  rt::Value rearrange(const rt::Node& node, rt::ValueSpan operands);
  Sizes sizes_from_extents(const rt::Node& node, rt::ValueSpan operands) const;
  Stretch resolve_span(const Linear& size, const Linear& start, const Linear& stop, int64_t step);
  Stretch resolve_span(const Size& size, const rt::Range& range);
  Stretch resolve_row(const Linear& size, const Linear& start, const Linear& stop);
  rt::Value range(const rt::Node& node, rt::ValueSpan operands);
  rt::Value positions(const Stretch& span, DType dtype = i64, int trailing_axes = 0);
  rt::Value with_unit_axes(rt::Value x, int trailing);
  rt::Value slice_window(rt::Value x, const rt::Window& window);
  rt::Value write(rt::Value buffer, rt::Value part, absl::Span<const Stretch> box);
  rt::Value write_at_start(rt::Value buffer, rt::Value part);
  rt::Value storage_of(rt::Value x, const Shape& shape);
  rt::Value base_of(rt::Value x);
  rt::Value concatenate(const rt::Node& node, rt::Values parts);
  rt::Value pad(rt::Value x, rt::Value fill, const rt::Padding& padding);

  // reshapes.cc
  rt::Value reshape_node(const rt::Node& node, rt::ValueSpan operands);
  rt::Value regroup(rt::Value x, Sizes to);
  rt::Value join_axes(rt::Value x, int first, int last);
  rt::Value split_axis(rt::Value x, int axis, const Sizes& into);

  // indexing.cc
  rt::Value index(const rt::Node& node, rt::Values operands);
  rt::Value checked_index(rt::Value index, const Size& size, int axis, rt::Bounds bounds, bool is_inside);
  rt::Value nonzero(rt::Value mask);
  const Selection* selection_of(rt::Value x) const;
  std::optional<rt::Value> whole_of(rt::Value x, const Selection& like) const;
  void select_elementwise(const rt::Node& node, rt::ValueSpan operands, rt::Value result);
  std::optional<rt::Value> reduce_selection(const rt::Node& node, rt::Value x);
  std::optional<rt::Value> update_selection(const rt::Node& node, rt::ValueSpan operands, const Selection& chosen);
  rt::Value choose(const Selection& selection, rt::Value chosen, rt::Value others);

  // control.cc
  void find_appends(const rt::Region& region);
  rt::Values rewrite_loop(const rt::Node& node);
  rt::Values add_loop(const LoopPlan& plan, Trip body, const Trip* condition = nullptr);
  Carry start_carry(rt::Value initial, const std::optional<Shape>& invariant, size_t position, rt::Values& operands);
  rt::Value receive(const Carry& carry, absl::FunctionRef<rt::Value(const rt::Type&)> next);
  void hand_on(const Carry& carry, rt::Value current, rt::Value next, rt::Values& results);
  Carry stack_row(rt::Value row, rt::Value index, const Size& count, int outside, bool is_reversed,
                  rt::Values& results);
  rt::Values rewrite_branch(const rt::Node& node);

  // maps.cc
  rt::Values rewrite_map(const rt::Node& node);
  rt::Values add_map(const rt::Node& node, rt::ValueSpan operands);
  rt::Value cumsum(rt::Value x, int axis);

  const LengthPlan& plan_;
  Algebra algebra_;
  KnownValues known_;
  absl::flat_hash_map<rt::Value, Facts> facts_;
  absl::flat_hash_map<rt::Value, Linear> numbers_;                       // of the integer scalars
  std::vector<std::pair<Linear, Size>> guessed_;                         // in the open regions
  absl::flat_hash_set<std::pair<rt::Value, rt::Value>> broadcast_from_;  // a length, and one that it came of
  absl::flat_hash_set<const rt::Node*> appends_;                         // concatenations that extend a carry
  int64_t trusted_bound_;                                                // larger ones are only the limits of a dtype
  const rt::Node* node_ = nullptr;                                       // being rewritten
  std::string loop_name_;
  int open_loops_ = 0;
};

class Bounder::Scope {
 public:
  explicit Scope(Bounder& bounder) : bounder_(bounder), known_(bounder.known_), guessed_(bounder.guessed_.size()) {}
  ~Scope() {
    bounder_.guessed_.erase(bounder_.guessed_.begin() + static_cast<ptrdiff_t>(guessed_), bounder_.guessed_.end());
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  Bounder& bounder_;
  KnownValues::Scope known_;
  size_t guessed_;
};

Shape bounds_of(const Sizes& sizes);
bool all_fixed(const Sizes& sizes);
// Sizes [first, last).
Sizes part_of(const Sizes& sizes, int first, int last = max_rank);
Sizes operator+(Sizes front, const Sizes& back);

}  // namespace gyre::compiler
