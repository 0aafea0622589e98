// Reverse mode: goes through the program's nodes from last to first, and moves each result's cotangent to its operands.
#pragma once

#include <vector>

#include "runtime/derivatives/activity.h"
#include "runtime/derivatives/cotangents.h"
#include "runtime/derivatives/shadows.h"

namespace gyre::rt {

class Reverser {
 public:
  Reverser(Algebra& algebra, const Activity& activity, Region& program);

  // Gives the cotangents of the parameters, for those of the leading results. The program changes to suit.
  Values run(ValueSpan cotangents);

 private:
  // reverse.cc: the walk, stores and marks.
  void reverse(const Region& region);
  void reverse_access(const Node& node, Store store);
  void reverse_checkpoint(const Node& node);
  void reverse_custom_jvp(const Node& node);
  void reverse_custom_vjp(const Node& node);
  // Adds to the cotangent of a value, if it is active. None stands for zero.
  void give(Value value, Value cotangent);
  Value take(Value value) { return cotangents_.total(value, cotangents_.take(value)); }
  bool may_discard(const Node& node) const;
  Guard guard(const Node& node, Guard side) const { return may_discard(node) ? side : Guard::none; }
  Values take_all(ValueSpan values);

  // reverse_ops.cc: the ops without regions.
  void reverse_op(const Node& node);
  void reverse_elementwise(const Node& node, Value cotangent);
  const Node* made_by(Value value, Op op) const;
  bool reverse_increment(const Node& node, Op read, Value cotangent, Value part);
  bool reverse_roll(const Node& node, Value cotangent);
  void reverse_update(const Node& node, Value cotangent);
  void reverse_scatter(const Node& node, Value cotangent);
  void reverse_concatenate(const Node& node, Value cotangent);
  void reverse_pad(const Node& node, Value cotangent);
  void reverse_matmul(const Node& node, Value cotangent);
  Value unbroadcast(Value cotangent, Value operand, Value result, int last_axes_kept = 0);
  bool are_distinct(const Node& scatter) const;
  Values recall_all(ValueSpan values);

  // reverse_control.cc: loops, branches and maps.
  bool is_better_run_again(const Node& loop) const;
  void reverse_loop(const Node& node);
  void reverse_branch(const Node& node);
  void reverse_map(const Node& node);
  void give_stacked(Value value, const Cotangent& rows, const Value*& stacks);

  Algebra& a_;
  const Activity& activity_;
  Region& program_;
  ForwardPass pass_;
  Tape tape_;
  Cotangents cotangents_;
  Shadows shadows_;
};

}  // namespace gyre::rt
