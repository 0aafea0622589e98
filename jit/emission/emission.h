// The state that all parts of lowering share while one function is emitted.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <deque>
#include <optional>
#include <vector>

#include "jit/emission/call.h"
#include "jit/emission/place.h"
#include "jit/target/options.h"

namespace gyre::compiler {

// A loop of the graph whose body is being emitted.
struct OpenLoop {
  int outer_depth;  // the builder's, just outside it
  std::optional<int64_t> trips;
  std::string name;
  std::vector<PlacePtr> hoisted = {};  // filled ahead of the loop, and so needed until its end
};

class Emission {
 public:
  explicit Emission(const CompileOptions& compile_options);

  kir::Value integer(int64_t number) { return builder.integer({kir::Elem::i64}, number); }
  // A field of the call's Frame.
  kir::Value frame_field(size_t offset);
  // Entry `index` of one of the tables in Buffers.
  kir::Value buffer(size_t table_offset, size_t index);

  PlacePtr registers(DType dtype, int64_t size) const;
  PlacePtr memory_at(const kir::Address& address, DType dtype, int64_t size) const;
  // Scratch memory, to be filled by code at the current region's depth or at an outer one.
  PlacePtr allocate(DType dtype, int64_t size) { return allocate(dtype, size, region_depth); }
  PlacePtr allocate(DType dtype, int64_t size, int depth);
  // The code keeps the array alive. A literal's elements may also be read while compiling.
  PlacePtr constant_memory(const rt::Array& array);
  PlacePtr literal(const rt::Array& array);
  // Spills the place if it is only in registers: once, outside any loop that it is invariant in.
  kir::Address address_of(Place& place);

  // Whether the place may have a copy, in another layout, that outlives the kernel which reads it.
  bool may_keep_copy(const Place& place) const;
  // The outermost open loop that does not change the place, provided that work hoisted from it would pay.
  OpenLoop* invariant_in(const Place& place);

  bool should_go_parallel(double cost) const {
    return !parallel_depth_ && options.enables(Optimization::threads) && cost >= options.thresholds.parallel_cost;
  }
  kir::Builder::Tasks begin_parallel(int64_t count);
  void end_parallel();

  // Registers a site and returns its status.
  int32_t fault(FaultSite site);
  int32_t fault(FaultSite::Kind kind, const rt::Node& node) { return fault(site_of(kind, node)); }
  // Fails if the call has been asked to stop.
  void poll_for_stop(const rt::Node& node);
  FaultSite site_of(FaultSite::Kind kind, const rt::Node& node) const;

  int64_t scratch_bytes() const { return arenas_.front().size(); }

  const CompileOptions& options;
  kir::Builder builder;
  CodeData data;
  int region_depth = 0;  // the builder's, in the region being lowered; a kernel's own loops lie deeper

 private:
  std::deque<Arena> arenas_;                   // the function's, then one for each parallel section
  absl::flat_hash_set<const void*> copyable_;  // the elements of large literals
  int64_t copyable_bytes_ = 0;
  std::optional<int> parallel_depth_;
  kir::Value parallel_scratch_ = kir::Value::none;

 public:
  // Last, because its places return their slots to the arenas.
  std::deque<OpenLoop> loops;
};

}  // namespace gyre::compiler
