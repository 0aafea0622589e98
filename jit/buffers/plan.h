// Where each stored value lives, and every move between two buffers. Lowering follows this plan and adds nothing to it.
//
// Values whose lives do not overlap may share a buffer, which is how an update works in place, a carry stays put and
// a result is computed where it is wanted. A small value may sit in registers instead, as its kernel's tiling decides,
// and reaches its buffer only at a move.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <string>
#include <vector>

#include "jit/emission/register_layout.h"
#include "jit/schedule/schedule.h"

namespace gyre::compiler {

using BufferId = int;
inline constexpr BufferId no_buffer = -1;
using BufferIds = absl::InlinedVector<BufferId, 2>;

struct Buffer {
  enum class Kind : uint8_t {
    scratch,
    input,     // never written
    output,    // perhaps an input too, if the caller said so
    variable,  // written only by an assignment
    row,       // of a loop's stack: other memory on each trip
  };
  Kind kind = Kind::scratch;
  int index = 0;  // of the input, output or variable, or of the stack among its loop's results
  DType dtype = f32;
  int64_t elements = 0;
};

// A value is wanted in a buffer.
struct Move {
  // Where two moves cannot both be spared, the earlier purpose is.
  enum class Purpose : uint8_t { assignment, reading, update, next_trip, row, output, branch_result, first_trip };
  enum class Kind : uint8_t {
    stay,   // it is there already
    trade,  // the two buffers exchange their memory
    copy,
    fill,  // it is not stored, and is computed there
  };
  Purpose purpose;
  const rt::Node* node;  // that wants it; null for an output
  rt::Value value;
  BufferId from;
  BufferId to;
  Kind kind = Kind::copy;
};

// What happens to buffers at a step, or at the end of a region.
struct StepPlan {
  absl::InlinedVector<Move, 1> moves;  // in order, ahead of the step's own work
  BufferIds traded;                    // outer buffers that trade inside its regions, so that it passes their addresses
  BufferIds freed;                     // afterwards
};

struct BufferPlan {
  explicit BufferPlan(const rt::Graph& graph) : buffer_of(graph, no_buffer) {}

  // One for each step, and one more for the end.
  absl::Span<const StepPlan> steps_of(const rt::Region& region) const {
    const auto [first, count] = regions.at(&region);
    return absl::MakeConstSpan(steps).subspan(first, count);
  }
  // Null unless this result of a loop or a branch passes through it in registers.
  const RegisterLayout* layout_of(rt::Value result) const {
    const auto found = layouts.find(result);
    return found == layouts.end() ? nullptr : &found->second;
  }

  std::vector<Buffer> buffers;
  ValueMap<BufferId> buffer_of;
  absl::flat_hash_map<rt::Value, RegisterLayout> layouts;
  std::vector<StepPlan> steps;
  absl::flat_hash_map<const rt::Region*, std::pair<int, int>> regions;
};

BufferPlan assign_buffers(const rt::Graph& graph, const Schedule& schedule, const CompileOptions& options);

// The schedule, with each value's buffer and each move.
std::string to_string(const rt::Graph& graph, const Schedule& schedule, const BufferPlan& plan);

// Follows what each buffer holds, and throws InternalError if a step would not find what it reads.
void verify(const rt::Graph& graph, const Schedule& schedule, const BufferPlan& plan);

}  // namespace gyre::compiler
