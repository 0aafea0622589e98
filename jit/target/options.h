// What one compilation is asked for.
#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

#include "jit/target/demands.h"
#include "jit/target/target.h"

namespace gyre::compiler {

// Work that only makes code faster. The fuzzer turns each off in turn.
enum class Optimization : uint8_t {
  simplify,
  unroll,
  hoist,
  if_conversion,
  index_ranges,
  forwarding,
  vectorise,
  batching,
  layout,
  fusion,
  in_place,
  vectors,
  packing,
  threads,
  count
};

// The sizes at which the compiler changes tactics. The fuzzer lowers them, so that small programs meet every tactic.
struct Thresholds {
  // In instructions: some tens of microseconds, against the few that it takes to wake a thread.
  double parallel_cost = 400'000;
  int64_t near_cache_elements = 4096;  // of one operand
  int64_t far_cache_bytes = int64_t{1} << 20;
  int64_t traded_elements = 64;  // a smaller buffer is copied, which spares the registers for two addresses
  // A loop with a costly op is split into phases over blocks of trips, if that divides its work by the gain.
  int costly_op = 4;  // in instructions
  int64_t block_trips = 64;
  double split_gain = 1.25;
  // A float sum that would take more additions in a row is cut into blocks.
  int64_t longest_sum = 256;
  // A loop over elements is vectorised if that divides its work by the gain.
  double vector_gain = 1.3;
  int64_t max_block_lanes = 64;
  int64_t min_peeled_trips = 24;

  bool operator==(const Thresholds&) const = default;
};

class Remarks;

struct CompileOptions {
  Target target;
  std::bitset<static_cast<size_t>(Optimization::count)> disabled = {};
  Thresholds thresholds = {};
  std::vector<SharedBuffer> shared_buffers = {};
  Faults faults = Faults::any;
  Remarks* remarks = nullptr;  // collects the decisions, for explain()

  bool enables(Optimization optimization) const { return !disabled[static_cast<size_t>(optimization)]; }
};

}  // namespace gyre::compiler
