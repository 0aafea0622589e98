// Programs in which a shape is known only at run time.
//
// The host drives the nodes that decide such a shape, and the control flow around them. Each maximal run of other
// nodes is a stage: a graph of its own, compiled for the shapes that reach it.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "jit/target/target.h"
#include "runtime/interpreter/plan.h"

namespace gyre::compiler {

// The most compilations that a stage keeps. One that runs once a call then forgets the least recently used. One inside
// a host loop could meet a new shape on every trip, so it stops compiling, warns, and gives further shapes to the
// eager kernels.
inline constexpr size_t max_stage_variants = 64;

class Stage;

class Stages {
 public:
  // Compiles the stages whose shapes are known already. The graph must outlive this.
  explicit Stages(const rt::Graph& graph);
  ~Stages();

  rt::Arrays run(rt::ArraySpan inputs, const rt::State& state) const;

  // Of the stages whose shapes are known ahead.
  std::string describe(absl::FunctionRef<std::string(const rt::Graph&)> text_of) const;

  // False once a stage has had to run uncompiled.
  bool is_native() const;

  size_t count() const { return stages_.size(); }
  // By all stages, so far.
  size_t compilations() const;

 private:
  const rt::Graph& graph_;
  std::vector<std::unique_ptr<Stage>> stages_;  // last first
  rt::RegionPlan plan_;
};

}  // namespace gyre::compiler
