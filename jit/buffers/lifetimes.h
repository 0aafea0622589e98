// The first half of buffer assignment: a buffer for every value, when it is needed, and the moves that this would take.
#pragma once

#include <absl/container/inlined_vector.h>

#include <vector>

#include "jit/buffers/plan.h"

namespace gyre::compiler {

// Time runs through the program's text, with the arms of a branch one after another. A step has four moments, so that
// what is last read in one may share a buffer with what is first written in the next.
enum Moment : uint8_t { moves_read, moves_write, work_reads, work_writes, moments };

// A set of times.
class Lifetime {
 public:
  void add(int first, int last);
  void add(const Lifetime& other);
  bool contains(int time) const { return overlaps(time, time); }
  bool overlaps(const Lifetime& other) const;
  bool empty() const { return spans_.empty(); }
  int first() const { return spans_.front().first; }
  int last() const { return spans_.back().last; }

 private:
  struct Span {
    int first;
    int last;
  };
  bool overlaps(int first, int last) const;

  absl::InlinedVector<Span, 1> spans_;  // in order, with gaps between them
};

// Where a StepPlan stands in the program.
struct StepTime {
  int time = 0;
  int region_start = 0;
  int region_end = 0;
  int parent = -1;                 // the step that owns its region
  const rt::Node* loop = nullptr;  // the innermost around it
  int loop_depth = 0;

  bool region_holds(const Lifetime& life) const { return region_start <= life.first() && life.last() <= region_end; }
};

struct Lifetimes {
  std::vector<Lifetime> of_buffer;
  ValueMap<const rt::Node*> last_reader;  // null for the function's end
  std::vector<StepTime> of_step;
  std::vector<int> step_at;  // by time / moments
};

// Fills an empty plan. Its moves are as yet unordered copies and fills, which all happen at once.
Lifetimes find_lifetimes(const rt::Graph& graph, const Schedule& schedule, const CompileOptions& options,
                         BufferPlan& plan);

}  // namespace gyre::compiler
