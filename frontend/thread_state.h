// All that the frontend keeps for each thread.
#pragma once

#include <utility>

namespace gyre::frontend {

class Block;
class Trace;

// What break_ and continue_ would leave.
struct ExitTarget {
  bool in_loop = false;
  Block* block = nullptr;  // the innermost one, in a trace
};

struct ThreadState {
  Trace* trace = nullptr;
  ExitTarget exit_target;
  int eager_scopes = 0;
  int single_traces = 0;
  bool is_repeating = false;  // recording a loop for the second time (control/repetition.h)
  int pending_exits = 0;      // thrown by break_ or continue_, and not yet caught by their loop
  int call_depth = 0;         // of jitted functions whose host code is running
  int cache_stripe = -1;      // which of a cache's read locks this thread takes, once it has taken one
};

inline constinit thread_local ThreadState this_thread;

// Sets the thread's exit target for a while. By default there is none: exits do not cross a functional construct.
class ExitScope {
 public:
  explicit ExitScope(ExitTarget target = {}) : outer_(std::exchange(this_thread.exit_target, target)) {}
  ~ExitScope() { this_thread.exit_target = outer_; }
  ExitScope(const ExitScope&) = delete;
  ExitScope& operator=(const ExitScope&) = delete;

 private:
  ExitTarget outer_;
};

}  // namespace gyre::frontend
