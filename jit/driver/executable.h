// A traced graph, made ready to run on inputs of given types.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/types/span.h>

#include <memory>
#include <string>
#include <vector>

#include "jit/driver/native_code.h"
#include "jit/target/target.h"
#include "runtime/graph/graph.h"
#include "runtime/interpreter/plan.h"
#include "runtime/memory/state.h"

namespace gyre::compiler {

class Stages;

// Nearly always one native function. Where a shape is known only at run time it is several, with the host between
// them; where the machine cannot run emitted code it is the interpreter. Any number of threads may run it at once.
class Executable {
 public:
  // Specialises the graph to inputs of known shapes, and compiles it.
  Executable(const rt::Graph& traced, absl::Span<const rt::Type> inputs);
  ~Executable();

  // The specialised graph. A result's shape is partial only if it depends on data.
  const rt::Graph& graph() const { return graph_; }

  // The whole program as one function, for the caller's hot path. Null if it is staged or interpreted.
  const NativeCode* native() const { return native_.get(); }

  // Whether all arithmetic so far has run as emitted code, in one stage or several.
  bool is_native() const;

  // Null unless it is staged.
  const Stages* stages() const { return stages_.get(); }

  // Works in every case. The inputs have the types given to the constructor.
  rt::Arrays run(rt::ArraySpan inputs, const rt::State& state = {}) const;

  // Joins a text, such as the assembly, about each graph that is compiled: of a staged program, about the stages whose
  // shapes are known ahead.
  std::string describe(absl::FunctionRef<std::string(const rt::Graph&)> text_of) const;

 private:
  rt::Graph graph_;
  std::vector<bool> assigned_;  // by variable
  std::unique_ptr<NativeCode> native_;
  std::unique_ptr<Stages> stages_;
  rt::RegionPlan plan_;  // if it is interpreted
};

}  // namespace gyre::compiler
