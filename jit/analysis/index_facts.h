// What a program's loops and branches say about its integers: that j < i in a triangular loop, or k >= 0 in a branch.
//
// A fact is an Index that is not negative. To bound an index, its newest value is replaced by what a fact allows, and
// so on outwards until intervals decide. A fact is used only to replace its own newest value. So whatever is proved
// from a loop's limit or condition concerns something that changes in that loop, and that no pass hoists out of it.
//
// Facts hold only where the program really runs. A pass that runs a branch or a trip for lanes that would not have
// run it must make its indices safe again.
#pragma once

#include <absl/container/node_hash_map.h>
#include <absl/numeric/int128.h>

#include <optional>
#include <vector>

#include "jit/analysis/affine.h"
#include "jit/analysis/intervals.h"
#include "jit/analysis/lengths.h"

namespace gyre::compiler {

// All that an i32 or an i64 can hold.
inline Interval index_range(DType dtype) {
  return dtype == i32 ? Interval{INT32_MIN, INT32_MAX} : Interval{INT64_MIN, INT64_MAX};
}

// The least and the greatest of an index over the axes of a shape.
Index lowest(const Index& index, const Shape& shape);
Index highest(const Index& index, const Shape& shape);

class IndexFacts {
 public:
  explicit IndexFacts(const rt::Graph& graph);

  const rt::Node* definition(rt::Value value) const { return defined_[value]; }
  Interval interval(rt::Value value) const { return intervals_[value]; }
  // Whether an axis of it stops at a run-time length. Its index then describes the whole bound, and cannot replace it.
  bool has_length(rt::Value value) const { return !lengths_[value].empty(); }
  // The region that defines it.
  const rt::Region& home(rt::Value value) const { return *origins_[value].scope->region; }
  // Whether the value is a parameter or a result in the region, or in one inside it.
  bool is_inside(rt::Value value, const rt::Region& region) const;

  // As AffineValues gives it, but also through the casts, clamps and checks that surely change nothing.
  std::optional<Index> index(rt::Value value) const { return affine_[value]; }
  // The same if it cannot have wrapped. Failing that, a scalar is a term of its own.
  std::optional<Index> exact(rt::Value value) const;
  // At least the trips of a loop that has any, in values from outside it.
  Index trips(const LoopParts& loop) const;

  // The operand that a check, a remainder, a minimum, a maximum or a select surely gives, or none.
  rt::Value same_as(rt::Value value) const { return same_as_[value]; }
  // What every element of a boolean surely is.
  std::optional<bool> truth(rt::Value value) const { return truths_[value]; }

  // These hold whenever `where` runs. The index has no axes.
  bool is_at_least(const Index& index, absl::int128 bound, const rt::Region& where) const;
  bool is_at_most(const Index& index, absl::int128 bound, const rt::Region& where) const;
  bool lies_within(const Index& index, const Shape& shape, Interval range, const rt::Region& where) const;
  bool lies_within(rt::Value value, Interval range, const rt::Region& where) const;

 private:
  struct Fact {
    rt::Value subject;
    Index index;
  };
  struct Scope {
    const rt::Region* region = nullptr;
    const Scope* parent = nullptr;
    std::vector<Fact> facts;
  };
  struct Origin {
    const Scope* scope = nullptr;
    int order = 0;
  };

  // index_facts.cc
  Scope& open(const rt::Region& region, const Scope* parent);
  void visit(const Scope& scope);
  void visit_loop(const LoopParts& loop, const Scope& outer);
  void visit_plain(const rt::Node& node, const rt::Region& where);
  rt::Value chosen_operand(const rt::Node& node, const rt::Region& where) const;
  std::optional<bool> decide(const rt::Node& node, const rt::Region& where) const;
  void gather_facts(rt::Value condition, bool holds, const rt::Region& where, std::vector<Index>& facts,
                    int depth = 0) const;
  void add_fact(Scope& scope, const Index& index) const;

  // index_proofs.cc
  rt::Value newest(const Index& index) const;
  bool exceeds(rt::Value a, rt::Value b, int64_t margin, const rt::Region& where) const;
  bool prove(Index index, absl::int128 bound, const Scope& scope, int& steps) const;
  bool prove_by(const Index& fact, rt::Value subject, const Index& index, absl::int128 bound, const Scope& scope,
                int& steps) const;
  bool prove_by_definition(rt::Value subject, const Index& index, absl::int128 bound, const Scope& scope,
                           int& steps) const;

  const rt::Graph& graph_;
  ValueMap<const rt::Node*> defined_;
  ValueMap<Interval> intervals_;
  ValueLengths lengths_;
  AffineValues affine_;
  ValueMap<Origin> origins_;
  ValueMap<rt::Value> same_as_;
  ValueMap<std::optional<bool>> truths_;
  mutable ValueMap<std::optional<bool>> is_exact_;  // found when first wanted
  absl::node_hash_map<const rt::Region*, Scope> scopes_;
  int order_ = 0;
  mutable int depth_ = 0;
};

}  // namespace gyre::compiler
