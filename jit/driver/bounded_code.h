// The code of a graph with lengths that are known only at run time.
//
// It is one native function over bounded shapes (jit/lengths/bound_lengths.h). An input that is longer than its bound,
// or a length that outgrows a guess, has it compiled again with at least twice the room. In the second case the call
// had begun, so its variables and lists are put back and it starts again, silently until it has passed what it printed.
#pragma once

#include <absl/types/span.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "jit/driver/native_code.h"
#include "jit/driver/state_changes.h"
#include "jit/lengths/bound_lengths.h"
#include "jit/target/options.h"
#include "runtime/memory/state.h"

namespace gyre::compiler {

// Counts the compilations of one function, which may go on for as long as any of its code is in use.
using CompileCount = std::shared_ptr<std::atomic<int64_t>>;

// The input axes whose lengths change from call to call. Such a length is at least 2, so that it never broadcasts.
struct OpenAxes {
  std::vector<LengthSlots> inputs;
  std::vector<int64_t> first_lengths;  // by slot
};
inline constexpr int64_t least_open_length = 2;

class BoundedCode {
 public:
  // The graph must outlive this. Bounds are tight where generous ones would waste memory, or if asked.
  BoundedCode(const rt::Graph& graph, const OpenAxes& open, const CompileOptions& options, CompileCount compilations,
              bool is_tight = false);

  // Null unless the code takes and gives just the graph's own buffers, and can never need compiling again.
  const NativeCode* fixed_code() const { return fixed_code_; }
  // What was compiled last.
  std::shared_ptr<const rt::Graph> bounded_graph() const;

  rt::Arrays run(rt::ArraySpan inputs, const rt::State& state) const;

 private:
  struct Version {
    LengthPlan plan;
    BoundedGraph bounded;
    std::unique_ptr<NativeCode> code;
  };
  using VersionPtr = std::shared_ptr<const Version>;

  VersionPtr build(LengthPlan plan, absl::Span<const int64_t> lengths) const;
  bool is_wasteful(const Version& version) const;
  VersionPtr version_for(absl::Span<const int64_t> lengths, int guess = 0, int64_t reached = 0) const;
  rt::Arrays run(const Version& version, rt::ArraySpan inputs, absl::Span<const int64_t> lengths,
                 const rt::State& state) const;

  const rt::Graph& graph_;
  const OpenAxes open_;
  const CompileOptions options_;
  const CompileCount compilations_;
  const StateChanges changes_;
  const NativeCode* fixed_code_ = nullptr;

  mutable std::mutex mutex_;
  mutable VersionPtr latest_;  // shared, so that it outlives its replacement while a thread runs it
};

}  // namespace gyre::compiler
