// The primitives of the graph. Everything else that users call is composed from these in the frontend.
#pragma once

#include <cstdint>
#include <string_view>

namespace gyre::rt {

// Operands of one op have the same dtype unless a comment says otherwise: promotion is the frontend's job.
// Braces name the op's attributes (attributes.h).
enum class Op : uint8_t {
  constant,       // {Literal}
  uninitialized,  // {NewType} contents that no correct program looks at
  iota,           // {NewType} of rank 1: 0, 1, 2, ...
  dim,            // {Axis} (x) -> i64 scalar
  range,          // {Progression} (i64 scalars size, start, stop) -> arange(size)[start:stop:step]
  nonzero,        // (boolean vector) -> the i64 positions where it is true

  // Elementwise, with NumPy's broadcasting.
  cast,  // {NewType} of which only the dtype counts
  neg,
  abs,
  bit_not,  // integers and booleans, as are the other bit ops
  floor,
  ceil,
  round,  // ties to even
  trunc,
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  tanh,
  sigmoid,
  erf,
  add,
  sub,
  mul,
  div,        // floats
  floor_div,  // faults on an integer zero
  mod,        // takes the divisor's sign; faults on an integer zero
  pow,        // a negative integer exponent gives the truncated reciprocal, and 0 for a base of 0
  atan2,
  min,  // also booleans, as is max
  max,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,            // a count outside [0, bits) shifts everything out
  shift_right,           // arithmetic; likewise
  shift_right_unsigned,  // logical; likewise
  equal,
  not_equal,
  less,
  less_equal,
  select,  // (boolean, if true, if false), of any dtype

  // Rearrangements, of any dtype.
  broadcast,     // {NewType} (x)
  reshape,       // {NewType} (x)
  transpose,     // {Permutation} (x)
  slice,         // {Window} (x)
  update_slice,  // {Window} (base, update), the update broadcast to the window
  pad,           // {Padding} (x, scalar fill)
  concatenate,   // {Axis} (xs...)
  gather,        // {Indexing} (data, indices...)
  scatter,       // {Indexing} (base, updates, indices...); of duplicates, the last in row-major order wins
  scatter_add,   // likewise, for numbers

  reduce_sum,   // {Reduction} (x); reduced axes are dropped
  reduce_prod,  // likewise
  reduce_min,   // likewise, also booleans; numbers need a non-empty axis
  reduce_max,   // likewise
  argmin,       // {Reduction} over one axis; the first NaN, or else the first extreme
  argmax,       // likewise
  cumsum,       // {Axis} (x)
  matmul,       // (a, b) of rank 2 or more; leading axes broadcast

  // {Sorting} (x, i64 first) along the last axis. `first` is a scalar, or has the shape of some of x's leading axes.
  sort,
  routine,  // {Routine} (f64 x) of a known shape, for each line along the last axis

  // {Loop} (i64 scalar limit, initial carries...) -> (final carries..., stacks...).
  // Regions: the body, then optionally the condition. Both take (i64 index, carries...). A trip runs while fewer than
  // `limit` have run and then the condition gives true. The body gives (next carries..., rows...), and each row goes
  // to position `index` of its stack. A loop with stacks has no condition, and a limit that shapes alone decide.
  while_loop,
  // {Label} (boolean or integer scalar) -> the results of the region it selects. Out of range selects the last.
  switch_case,
  // {Label} (xs...) -> the region's results for each position along axis 0 in turn, stacked.
  map,

  // Marks for derivatives. Each gives the results of its first region, which takes nothing. `specialise` leaves only
  // that region's nodes, so neither the compiler nor the interpreter meets a mark.
  stop_gradient,
  checkpoint,  // the way back runs the region again, and keeps nothing of it
  custom_jvp,  // (xs...), whose second region takes (results..., tangents of xs...) and gives the results' tangents
  custom_vjp,  // (xs...), whose second region takes (results..., their cotangents...) and gives those of xs

  // Effects keep their order.
  check,            // {Label} (boolean scalar)
  print,            // {Label} (xs...), one for each "{}" in the text
  read_variable,    // {Slot}
  assign_variable,  // {Slot} (value)
  list_clear,       // {Slot}
  list_push,        // {Slot} (element)
  list_read,        // {Slot} (i64 scalar), which wraps and faults as an index does
  list_write,       // {Slot} (i64 scalar, element)
  list_size,        // {Slot} -> i64 scalar
  list_stack,       // {Slot} -> [any_dim, element...]

  // Made by the compiler's passes only.
  check_index,    // {IndexCheck} (index[, boolean active]), elementwise: the wrapped index; 0 where inactive
  check_divisor,  // {Origin} (divisor[, boolean active]), elementwise: the divisor; 1 where inactive
  require,        // {Requirement} (x, boolean holds, integers a and b for the error), elementwise: x
  resize,         // {Resize} (x, i64 scalar length[, boolean scalar stretches]); see jit/lengths/bound_lengths.h
  assemble,       // {Assembly} (parts...), which cover the result without overlap
  keep,           // (x) an effect, so that x is computed for its faults alone
};

enum class OpKind : uint8_t { source, elementwise, rearrangement, reduction, lines, control, effect };

// The dtypes that an op works on.
enum class Domain : uint8_t {
  any,
  arithmetic,  // numbers and booleans
  numbers,     // floats and integers
  floats,      // f32 and f64
  integers,    // i32 and i64
  bits,        // integers and booleans
};

struct OpInfo {
  std::string_view name;
  OpKind kind;
  Domain domain;
  uint8_t operands;
  bool variadic = false;    // it may have more operands
  bool elementary = false;  // it is a long approximation, which need not round alike eagerly and compiled
};

const OpInfo& info(Op op);

// Whether the result is the first operand with a part changed.
inline bool is_update(Op op) { return op == Op::update_slice || op == Op::scatter || op == Op::scatter_add; }

// Any other op with a Slot uses a list.
inline bool uses_variable(Op op) { return op == Op::read_variable || op == Op::assign_variable; }

inline bool is_derivative_mark(Op op) {
  return op == Op::stop_gradient || op == Op::checkpoint || op == Op::custom_jvp || op == Op::custom_vjp;
}

}  // namespace gyre::rt
