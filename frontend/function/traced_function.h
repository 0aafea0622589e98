// Running a user's function to record its graph.
#pragma once

#include <gyre/function.h>

#include <memory>
#include <string>
#include <vector>

#include "frontend/function/arguments.h"
#include "frontend/trace/trace.h"

namespace gyre::frontend {

// How deeply the host code of jitted functions may call one another, in a trace or eagerly.
inline constexpr int max_call_depth = 200;

struct TracedFunction {
  Recording recording;
  Key argument_structure;
  std::shared_ptr<const void> result_prototype;  // the function's result, with its tensors undefined
};

struct TraceOutcome {
  std::shared_ptr<const TracedFunction> function;
  // If so, the graph is that of a first call, unlike later ones: the variables now have their values, so trace again.
  bool created_variables = false;
};

// `types` are those of the graph's parameters, one for each tensor of the arguments.
TraceOutcome trace_function(const std::string& name, const detail::Call& call, const std::vector<Spec>& types,
                            bool may_create_variables);

// One level of host code of jitted functions, which break_ and continue_ do not cross.
class HostCall {
 public:
  explicit HostCall(const std::string& name);
  ~HostCall() { --this_thread.call_depth; }
  HostCall(const HostCall&) = delete;
  HostCall& operator=(const HostCall&) = delete;

 private:
  ExitScope no_exits_;
};

}  // namespace gyre::frontend
