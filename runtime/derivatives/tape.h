// How the way back gets the values that the way forward had.
//
// It asks for each as a rule needs it, so nothing else is kept. A value of a loop's body or of a branch is computed
// again if that is cheap and needs little; otherwise the forward node gains a result that holds it:
//
//  - A map, or a loop whose trips its shapes decide, stacks it. Stacks are pure, so they batch and vectorise.
//  - Any other loop pushes it to a list. Each run of the loop notes where its part of its lists begins.
//  - A branch passes it out.
//
// That result is a value of the enclosing region, where the same choice is made again. A part that is read from a
// large array is kept by itself, or read again once the array has been rewound (versions.h). So a loop that updates an
// array in place never copies it.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <vector>

#include "runtime/derivatives/versions.h"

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

  // An array that is being rewound has one version at a time. It is held by a value of the innermost region.
  void hold(Value version, Value contents) { held_[version] = {contents, a_.builder.depth()}; }
  bool holds(Value version) const { return held_.contains(version); }
  Value release(Value version) { return held_.extract(version).mapped().contents; }
  // Goes back from the result of an update to its base.
  void undo(const Node& update);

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

  struct Held {
    Value contents;
    int depth;
  };

  // tape.cc
  Visit* visit_of(Value value);
  bool is_held_at(Value value, int depth) const;
  Value fetch(Value value, Visit& visit);
  double weight(Value value) const { return rt::weight(a_.type(value)); }
  bool is_at_hand(Value value, const Visit& visit);
  bool is_changed_in_part(Value value, const Visit& reader);
  bool is_worth_its_whole(const Node& read, const Visit& visit);
  bool is_cheap(const Node* node, const Visit& visit);
  bool is_better_recomputed(Value value, const Visit& visit);
  Value through_list(Value value, Visit& visit);
  Value through_branch(Value value, const Visit& visit);

  // tape_sizes.cc
  bool is_ragged(Value value, const Visit& visit) const;
  Value lender_for(const SizeSource& source);
  Value in_blocks(Value value);
  Value blocks_in(const Form& form);
  void push_blocks(Value x, Slot list);
  Value read_blocks(Value first, const Form& form, Slot list);

  Algebra& a_;
  ForwardPass& pass_;
  absl::node_hash_map<const Region*, Visit> visits_;
  absl::flat_hash_map<Value, Held> held_;
  std::vector<Slot> lists_;
};

}  // namespace gyre::rt
