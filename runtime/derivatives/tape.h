// How the way back gets the values that the way forward had.
//
// It asks for each as a rule needs it, so nothing else is kept. A value of a loop's body or of a branch is computed
// again if that is cheap and needs little; otherwise the forward node gains a result that holds it:
//
//  - A map, or a loop whose trips its shapes decide, stacks it. Stacks are pure, so they batch and vectorise.
//  - Any other loop pushes it to a list. Each run of the loop notes where its part of its lists begins.
//  - A branch passes it out.
//
// That result is a value of the enclosing region, where the same choice is made again. An element that is read from a
// large array is kept by itself, so a loop that updates an array in place never copies it.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <vector>

#include "runtime/derivatives/forward_pass.h"

namespace gyre::rt {

class Tape {
 public:
  Tape(Algebra& algebra, ForwardPass& pass) : a_(algebra), pass_(pass) {}

  // Whether the loop or map can have stacks.
  bool can_stack(const Node& node) const;

  // The builder's innermost region reverses this one. `index` is what a loop's or map's index was, and `trip` counts
  // the trips before it.
  void enter(const Region& region, Value index = Value::none, Value trip = Value::none);
  void leave(const Region& region) { visits_.erase(&region); }

  // A value of the way back that equals one of the way forward.
  Value recall(Value value);
  // The value's shape, without its elements.
  Form form(Value value);
  Form::Size size(Value value, int axis);

  // They must be cleared before the program runs.
  const std::vector<Slot>& lists() const { return lists_; }

 private:
  struct Visit {
    Node* owner;
    int depth;  // of the region that reverses it
    bool stacks;
    Value index, trip;
    Value position = Value::none;  // in its lists
    absl::flat_hash_map<Value, Value> recalled = {};
    absl::flat_hash_map<std::pair<Value, int>, Value> lenders = {};
  };

  Visit* visit_of(Value value);
  Value fetch(Value value, Visit& visit);
  int64_t weight(Value value) const;
  bool is_at_hand(Value value, const Visit& visit);
  bool is_cheap(const Node* node, const Visit& visit);
  bool is_better_recomputed(Value value, const Visit& visit);
  bool is_ragged(Value value, const Visit& visit) const;
  Value through_list(Value value, Visit& visit);
  Value through_branch(Value value, const Visit& visit);
  Value element_by_element(Value value);

  Algebra& a_;
  ForwardPass& pass_;
  absl::node_hash_map<const Region*, Visit> visits_;
  std::vector<Slot> lists_;
};

}  // namespace gyre::rt
