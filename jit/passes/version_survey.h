// Finds the tensors that would be copied only because an old version is needed after a small update.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <utility>

#include "jit/analysis/queries.h"
#include "jit/target/options.h"

namespace gyre::compiler {

class VersionSurvey {
 public:
  VersionSurvey(const rt::Graph& graph, const CompileOptions& options);

  bool finds_nothing() const { return troubled_.empty(); }
  // Whether the value is such a tensor, or else one of its later versions.
  bool is_rewound(rt::Value value) const { return troubled_.contains(facts_[value].root); }
  bool is_version(rt::Value value) const { return is_rewound(value) && facts_[value].root != value; }
  // Whether its memory could not be updated anyway.
  bool is_borrowed(rt::Value value) const { return facts_[value].is_borrowed; }
  // Whether a value from outside a loop, which goes by its first result, is updated in it.
  bool is_updated_in(rt::Value loop, rt::Value value) const { return updated_in_loops_.contains({loop, value}); }

 private:
  struct Facts {
    rt::Value root = rt::Value::none;  // of its family, if it has one
    size_t loop_depth = 0;
    bool is_borrowed = false;
    bool is_superseded = false;  // on the path that the survey is on
  };

  void visit(const rt::Region& region);
  void visit(const rt::Node& node);
  void use(rt::ValueSpan values);
  bool is_small_update(const rt::Node& node) const;

  const rt::Graph& graph_;
  const CompileOptions& options_;
  ValueMap<const rt::Node*> defined_;
  ValueMap<Facts> facts_;
  rt::Values loops_;       // that are open
  rt::Values superseded_;  // in order
  absl::flat_hash_set<rt::Value> troubled_;
  absl::flat_hash_set<std::pair<rt::Value, rt::Value>> updated_in_loops_;
};

}  // namespace gyre::compiler
