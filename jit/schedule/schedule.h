// Decides which values get storage, and groups their computation into steps.
//
// A value is either *stored*, in memory or registers, or *lazy*: a formula that is evaluated inside whatever reads it.
// Views are lazy, and so is most arithmetic. A kernel step computes several stored values in one pass over one
// iteration domain, and those that nothing else reads never leave its registers. An update is a statement over its
// window, in a kernel of its own or in the one that computes what it writes.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>
#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <vector>

#include "jit/analysis/domain.h"
#include "jit/analysis/lengths.h"
#include "jit/analysis/queries.h"
#include "jit/target/options.h"

namespace gyre::compiler {

// How a step reads a stored value; a set of these.
enum Access : uint8_t {
  at_outer = 1,  // only the element at the kernel's own position
  at_inner = 2,  // likewise, inside the kernel's reduction
  anywhere = 4,
  consumed = 8,  // as the base of an update or the start of a carry, which may take over its memory
};

struct Read {
  rt::Value value;
  uint8_t access;
  bool last = false;  // no later step of the region reads it, nor is it a result
};

// Computes `source` into `target`: the same value, except for a part of an `assemble`.
struct Statement {
  rt::Value target;
  rt::Value source;
  const rt::PerAxis<rt::Run>* place = nullptr;  // of a part
  const rt::Node* update = nullptr;             // if that is what gives the target
  bool reads_in_place = false;                  // the kernel finds the update's base in the target's memory
  bool inner = false;                           // runs over the kernel's whole domain, reduced axes included
  bool kept = true;                             // is read by a later step

  // Whether the kernel writes only some of the target, and so cannot hand its elements to another statement.
  bool is_partial() const { return place != nullptr || update != nullptr; }
};

struct Step {
  enum class Kind : uint8_t {
    kernel,
    alias,  // a reshape that shares its operand's storage
    node,   // control flow or an effect
  };
  Kind kind = Kind::node;
  const rt::Node* node = nullptr;  // unless a kernel
  Domain domain;
  absl::InlinedVector<Statement, 2> statements;
  absl::InlinedVector<Read, 4> reads;

  const Read* read_of(rt::Value value) const;
  bool updates() const;
};

struct RegionSchedule {
  std::vector<Step> steps;
  absl::flat_hash_set<rt::Value> read;  // by a step, or as a result
};

struct Schedule {
  explicit Schedule(const rt::Graph& graph);

  ValueMap<const rt::Node*> defined;
  ValueLengths lengths;
  ValueMap<bool> stored;
  // A window at a run-time offset. Outside a reduction, one test shows that it is a plain run of memory.
  ValueMap<bool> stays_outside_reductions;
  absl::node_hash_map<const rt::Region*, RegionSchedule> regions;
};

Schedule make_schedule(const rt::Graph& graph, const CompileOptions& options);

// The parts of make_schedule, in order.
void choose_stored_values(const rt::Graph& graph, const CompileOptions& options, Schedule& schedule);
void group_into_steps(const rt::Graph& graph, const CompileOptions& options, Schedule& schedule);

// Throws InternalError if a step reads a value that is not at hand, or if effects are out of order.
void verify(const rt::Graph& graph, const Schedule& schedule);

}  // namespace gyre::compiler
