// The steps of plan_vectors. Each that gives false has said why.
#pragma once

#include <string>
#include <utility>

#include "jit/loops/vector_plan.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {

class VectorPlanner {
 public:
  VectorPlanner(const rt::Graph& graph, const ValueMap<const rt::Node*>& defined, const LoopParts& loop, bool encloses,
                const CompileOptions& options)
      : graph_(graph),
        defined_(defined),
        loop_(loop),
        encloses_(encloses),
        options_(options),
        trips_(integer_constant(defined[loop.limit()])),
        largest_(largest_computed(graph, loop.body)),
        picks_columns_(!encloses && picks_columns(graph, loop)) {}

  std::optional<VectorPlan> run(std::optional<IndexFacts>& facts) &&;

 private:
  // vector_plan.cc
  bool has_plain_shape() const;
  bool has_known_ops() const;
  bool has_shared_lengths() const;
  bool assign_roles();
  bool settles_ties();
  bool is_used(rt::Value parameter) const;
  bool has_narrow_trips() const;
  bool has_simple_control() const;
  bool keeps_faults_in_order();
  void choose_lanes();
  void use_blocks();
  int64_t largest_shared() const;
  bool gains() const;
  void describe() const;
  std::string name_of(const LoopArray& array) const;
  std::string at(const rt::Node& node) const;

  // vector_accesses.cc
  void place_indices(const rt::Region& region, bool is_masked);
  void narrow_index(const rt::Node& cast);
  bool is_regular(const Index& index) const;
  void place_index(const Subscript& subscript, int64_t size, bool is_masked);
  std::optional<Index> over_inner_trips(const Index& index, bool is_high) const;
  Subscripts planned_subscripts(const rt::Node& access) const;
  bool replaces_all(const LoopArray& array, const ArrayAccess& access) const;
  bool keeps_accesses_in_order();
  bool keeps_order(const LoopArray& array, const ArrayAccess& later, const ArrayAccess& earlier);
  bool can_write(const LoopArray& array, const ArrayAccess& access);
  bool is_better_mirrored() const;
  void add_test(std::vector<Conditions> alternatives);

  template <class... Args>
  bool refuse(fmt::format_string<Args...> why, Args&&... args) const {
    if (options_.remarks != nullptr) {
      remark(options_, loop_.node, "is not vectorised: {}", fmt::format(why, std::forward<Args>(args)...));
    }
    return false;
  }

  const rt::Graph& graph_;
  const ValueMap<const rt::Node*>& defined_;
  const LoopParts& loop_;
  bool encloses_;
  const CompileOptions& options_;
  std::optional<int64_t> trips_;
  int64_t largest_;
  bool picks_columns_;
  const IndexFacts* facts_ = nullptr;
  VectorPlan plan_;
  TripCost cost_;
  bool has_check_ = false;
  std::vector<std::string> tested_;  // what the tests are for, in a user's words
};

}  // namespace gyre::compiler
