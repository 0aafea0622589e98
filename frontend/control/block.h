// Imperative branches in a trace, and how break_ and continue_ pass through them.
//
// A graph has no jumps, so exits become data. A block (a loop's trip, or an arm of a branch) yields two booleans, its
// Exits. An exit that is certain unwinds the host code to the end of its block, which then yields constants. Joining
// the arms of a branch joins their Exits too. If the result is not constant, the rest of the enclosing block is
// recorded under a guard: one more branch, which stays open until that block ends. Many guards in a row are merged, so
// that they do not nest without end.
//
// Constants join to constants, and two different ones to the branch's own predicate, so a loop pays only for the exits
// that it has: no flag without a break, and no guard after an exit that ends the body.
#pragma once

#include <gyre/callback.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/control/join.h"
#include "frontend/tensor/tree.h"
#include "frontend/trace/trace.h"
#include "runtime/location.h"

namespace gyre::frontend {

struct Exits {
  rt::Value running;  // no break has happened
  rt::Value active;   // no break or continue has
};

// Unwinds to the end of the block, or eagerly of the trip. Not a std::exception, so that users' handlers let it pass.
struct ExitSignal {
  bool is_break;
  rt::Value running = rt::Value::none;  // if it is known only at run time whether this is a break
};

[[noreturn]] void throw_exit(const ExitSignal& signal);
// Gives the exit that left the body, if one did. Throws TraceError if a handler of the user's has swallowed it.
std::optional<ExitSignal> catch_exit(Callback<void()> body);

// The arms of one switch_case node.
class Branching {
 public:
  Branching(Trace& trace, Watch::Kind kind, std::string_view construct, std::string name, rt::Location where);

  rt::Location where() const { return where_; }

  const Watch& watch() const { return watch_; }

  // Records the arm for one value of the selector. An arm that is never recorded is empty.
  void record_arm(size_t position, Callback<void()> body);
  // The same in two steps.
  void open_arm();
  void close_arm(size_t position, Exits exits, bool has_left);
  // An empty arm that is taken because the trip has been left.
  void add_skip(size_t position, Exits exits);

  // Adds the node, if it does anything, and assigns its results. Tensors born since `trip_start` are dead in an arm
  // that has left the trip.
  Exits join(rt::Value selector, size_t arm_count, uint64_t trip_start);

 private:
  struct Arm {
    rt::Region region;
    Assignments assigned;
    Exits exits;
    bool has_left = false;
  };

  Arm& arm_at(size_t position);
  std::optional<Column> column_of(size_t binding, uint64_t trip_start, Mismatches& mismatches);

  Trace& trace_;
  std::string_view construct_;
  std::string name_;
  rt::Location where_;
  Watch watch_;
  std::optional<OpenRegion> region_;
  std::vector<Arm> arms_;
};

class Block {
 public:
  // Records one trip of a loop, and gives whether the loop goes on. `on_guard` is called when the rest of the trip
  // first comes to depend on the run.
  static rt::Value record_trip(Trace& trace, Callback<void()> body, std::optional<Callback<void()>> on_guard = {});
  static Exits record_arm(Trace& trace, Callback<void()> body);

  // Joins a branch's arms, and carries on with the thread's innermost block: as before, under a guard, or not at all.
  static void join_and_proceed(Trace& trace, Branching& branching, rt::Value selector, size_t arm_count);

  ~Block();

 private:
  struct Guard {
    std::unique_ptr<Branching> rest;
    Exits exits;  // before it
  };

  Block(Trace& trace, uint64_t trip_start, bool is_trip)
      : trace_(trace), start_(trace.watcher().tick()), trip_start_(trip_start), is_trip_(is_trip) {}
  Exits record(Callback<void()> body);
  Exits close_guards(Exits exits, bool ends_trip);
  Exits merge_guards(Exits exits);

  Trace& trace_;
  uint64_t start_;
  uint64_t trip_start_;
  bool is_trip_;
  std::optional<Callback<void()>> on_guard_;
  std::vector<Guard> guards_;
  std::vector<Content> replaced_;  // by merge_guards, and kept since the user may hold a reference to their shapes
};

}  // namespace gyre::frontend
