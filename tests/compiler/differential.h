// Runs a graph in the interpreter and as machine code, and says how the two differ.
#pragma once

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "jit/driver/compile.h"
#include "runtime/graph/graph.h"
#include "runtime/memory/array.h"
#include "runtime/memory/scratch.h"
#include "tests/compiler/guarded_memory.h"

namespace gyre::test {

// How closely floats must agree. Any NaN is as good as another.
enum class Match : uint8_t {
  bits,
  value,       // zeros may differ in sign, as after a maximum or a reordered sum
  elementary,  // the compiler's 4 ULP, and the interpreter's 1 in f32 or 3 in f64
};

// A graph with the arguments of one call. Its lists start empty.
struct Call {
  rt::Graph graph;
  std::vector<rt::Array> inputs;
  std::vector<rt::Array> variables = {};
};

// What a call leaves behind.
struct Outcome {
  std::vector<rt::Array> outputs;  // none after an error
  std::vector<rt::Array> state;    // the variables, then each list's stack
  std::string error_type;          // empty if it raised none
  std::string error;
};

// While it lives, every arena comes from guarded memory.
class GuardedArenas final : rt::ScratchAllocator {
 public:
  explicit GuardedArenas(Placement placement) : placement_(placement) { rt::set_scratch_allocator(this); }
  ~GuardedArenas() override { rt::set_scratch_allocator(nullptr); }

  bool have_clean_margins() const { return std::ranges::all_of(arenas_, &GuardedMemory::has_clean_margins); }

 private:
  void* take(size_t bytes) override {
    const std::lock_guard lock(mutex_);
    if (const auto idle = std::ranges::find(idle_, bytes, &Idle::bytes); idle != idle_.end()) {
      void* data = idle->data;
      idle_.erase(idle);
      return data;
    }
    return arenas_.emplace_back(bytes, rt::block_alignment, placement_).data();
  }

  void give_back(void* data, size_t bytes) noexcept override {
    const std::lock_guard lock(mutex_);
    idle_.push_back({data, bytes});
  }

  struct Idle {
    void* data;
    size_t bytes;
  };
  Placement placement_;
  std::mutex mutex_;
  std::list<GuardedMemory> arenas_;
  std::vector<Idle> idle_;
};

Outcome run_interpreted(const Call& call);

// The inputs, outputs, variables and arena lie in guarded memory, and the inputs are read-only. A write beside a
// buffer is reported as an InternalError. With misaligned placement, outputs are the buffers of inputs where they can
// be.
Outcome run_compiled(const Call& call, const compiler::CompileOptions& options, Placement placement);

// Describes the first element that does not match. Empty if there is none.
std::string difference(const rt::Array& expected, const rt::Array& got, Match match);

}  // namespace gyre::test
