// Outside jit a transform traces its function, but it has the arguments. So when the function reads a tensor on the
// host, the nodes recorded so far can be run. A function that reads nothing pays nothing.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <vector>

#include "frontend/trace/trace.h"

namespace gyre::frontend {

// It serves its trace from its construction to its destruction.
class EagerValues {
 public:
  // Gives the trace a parameter for each input.
  EagerValues(Trace& trace, rt::ArraySpan inputs);
  ~EagerValues();
  EagerValues(const EagerValues&) = delete;
  EagerValues& operator=(const EagerValues&) = delete;

  const rt::Values& parameters() const { return parameters_; }

  // The value's elements, or none if only the run can know them. Throws TraceError if they have a derivative, which
  // the host would lose.
  static rt::Array read(const Trace& trace, rt::Value value, rt::Location where);

  // While this lasts, the innermost open region is one that runs once. It is differentiated by `arguments`, if any.
  class Followed {
   public:
    Followed(Trace& trace, rt::ValueSpan arguments);
    ~Followed();
    Followed(const Followed&) = delete;
    Followed& operator=(const Followed&) = delete;

   private:
    EagerValues* values_;
  };

 private:
  struct Progress {
    int depth;
    rt::Values arguments = {};
    size_t nodes = 0;  // that have been dealt with
  };

  static EagerValues* of(const Trace& trace);
  rt::Array known(rt::Value value) const;
  void catch_up(Progress& progress);
  void run(const rt::Node& node);

  Trace& trace_;
  EagerValues* outer_;
  rt::Values parameters_;
  std::vector<Progress> regions_;
  absl::flat_hash_map<rt::Value, rt::Array> known_;
  absl::flat_hash_set<rt::Value> differentiated_;
};

}  // namespace gyre::frontend
