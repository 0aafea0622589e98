// A kernel as a loop nest: scalar formulas over named axes, with no tensors, views or shapes left.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "jit/analysis/affine.h"
#include "jit/emission/place.h"
#include "runtime/graph/graph.h"

namespace gyre::compiler {

inline constexpr int max_axes = 2 * max_rank;
using AxisSet = uint32_t;
inline AxisSet only(int axis) { return AxisSet{1} << axis; }

using ExprId = int;
inline constexpr ExprId no_expr = -1;

// That an integer, or what a float truncates to, lies in [low, high].
struct Assumption {
  ExprId value;  // or none, for the integer that is `linear`
  Index linear;
  int64_t low;
  int64_t high;
};

// See shortcut.h.
struct Shortcut {
  std::vector<Assumption> assumptions;
  std::vector<ExprId> shared;  // by the quick formulas and the exact ones
};

struct Expr {
  enum class Kind : uint8_t {
    constant,  // bits
    position,  // the value of an index that has only axes
    load,      // place[index]
    apply,     // an elementwise op or a check of the operands
    checked,   // operands[0], for which the check operands[1] must be made though its result has no use
    truncate,  // operands[0] as an i32, which an assumption has put in range
    reduce,    // op over operands[0] in a loop
  };
  Kind kind = Kind::constant;
  DType dtype = f32;
  rt::Op op = rt::Op::constant;
  absl::InlinedVector<ExprId, 3> operands = {};
  Index index = {};
  Place* place = nullptr;
  uint64_t bits = 0;
  int loop = -1;
  const rt::Node* check = nullptr;
  AxisSet axes = 0;  // that its value depends on
  // Of a load that is in range only where the shortcut's assumptions hold, and so must stay behind their test.
  bool is_guarded = false;
  // Of a float product: the sum that reads it takes it exact, in a fused multiply-add.
  bool is_unrounded = false;
  // Of a packed load: along the vector axis, whole tiles are this many elements apart for each position in them.
  int64_t tile_stride = 0;
};

struct Store {
  rt::Value target = rt::Value::none;
  Place* place = nullptr;  // chosen once the plan is known
  Index index;
  ExprId value = no_expr;
  ExprId exact = no_expr;  // stands in for `value` where an assumption is broken
  bool inner = false;      // in reduction loop 0
  bool scatters = false;
  bool accumulates = false;
  ExprId guard = no_expr;  // where it is false, the old element stays
  int64_t tile_stride = 0;
};

struct NestAxis {
  int64_t extent;           // with a length, the one to plan for
  bool ordered = false;     // positions along it may store to one element, so they run one at a time
  ExprId length = no_expr;  // if it is known only at run time
  int64_t bound = 0;        // of the length

  bool has_length() const { return length != no_expr; }
  int64_t most() const { return has_length() ? bound : extent; }
};

using AxisList = absl::InlinedVector<int, 4>;

// Reductions that share a pass. Such loops follow one another inside the outer axes, and never nest.
struct ReductionLoop {
  AxisList axes;
  absl::InlinedVector<ExprId, 2> reductions;
};

struct Nest {
  absl::InlinedVector<NestAxis, 4> axes;
  AxisList outer;
  absl::InlinedVector<ReductionLoop, 1> loops;
  std::vector<Expr> exprs;
  Shortcut shortcut;
  absl::InlinedVector<Store, 2> stores;
  absl::InlinedVector<PlacePtr, 1> owned;  // literals and packed copies
  const rt::Node* subject = nullptr;       // what a user would say that it computes; a copy has none
  // Where one of these booleans is true a length of 1 broadcasts, and the other nest runs in place of this one.
  absl::InlinedVector<ExprId, 2> stretches = {};
  std::unique_ptr<Nest> stretched = {};

  int add_axis(int64_t extent);
  const Expr& operator[](ExprId id) const { return exprs[static_cast<size_t>(id)]; }
  AxisSet axes_of(const Index& index) const;
  int64_t positions(AxisSet set) const;
  bool has_lengths(AxisSet set) const;
};

AxisSet set_of(const AxisList& axes);
bool has_ordered_axis(const Nest& nest);

// Whether the index surely names another element at each position of the outer axes, as a window does.
bool is_one_to_one(const Nest& nest, const Index& index);

// Whether the store skips a few elements along this axis, and the nest fills those too: a column of [n, 3], say.
bool is_interleaved(const Nest& nest, const Store& store, int axis);

// Building leaves formulas that nothing uses, such as a ramp that an index has absorbed, or the index into a broadcast.
// This makes them constants, so that later steps may take every load in the list for a real one.
void clear_unused_expressions(Nest& nest);

// Joins neighbouring axes that every index walks as one, so that a short last axis does not leave vectors empty.
void merge_axes(Nest& nest);

// The nest that copies one place to another.
Nest copy_nest(Place& from, Place& to);

// Whether an index is better computed for each lane, in general registers, than as a vector that is then taken apart.
bool is_computed_by_lane(const Nest& nest, ExprId id);
// Whether all of a load's irregular terms are.
bool is_addressed_by_lane(const Nest& nest, const Expr& load);

}  // namespace gyre::compiler
