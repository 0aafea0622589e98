// A recorded body stands for every trip, which is right only if the host code would record the same on each. C++ state
// that changes from trip to trip, such as a counter or a swapped pointer, is invisible to a trace. So a loop is
// recorded twice, the second time from where the first left off, and the two must agree.
//
// Loops inside a second recording are recorded once, since the first has tried them. A body at depth d of a nest
// therefore runs d + 1 times.
#pragma once

#include <gyre/callback.h>

#include <optional>
#include <string_view>

#include "frontend/trace/trace.h"

namespace gyre::frontend {

class Repetition {
 public:
  // `record` records the loop or map, and hands its node to add(). A count that is known to be 0 or 1 needs no check.
  static void run(Trace& trace, std::string_view construct, const Tensor& count, Callback<void(Repetition&)> record);

  // For a caller that follows its program's state by other means.
  static Repetition once(Trace& trace) { return {trace, "loop", false}; }

  // Whether the loop will be recorded again.
  bool is_first_of_two() const { return repeats_ && !first_; }

  // Gives the node's results. The second recording's first `chained` carries must start from the first one's results.
  rt::Values add(rt::Node node, size_t chained);

 private:
  Repetition(Trace& trace, std::string_view construct, bool repeats)
      : trace_(trace), construct_(construct), repeats_(repeats) {}

  Trace& trace_;
  std::string_view construct_;
  bool repeats_;
  std::optional<rt::Node> first_;
};

}  // namespace gyre::frontend
