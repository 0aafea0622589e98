// What an op needs to know besides its operands. Axes are never negative here.
#pragma once

#include <absl/container/inlined_vector.h>
#include <gyre/dtype.h>
#include <gyre/shape.h>

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/graph/op.h"
#include "runtime/memory/array.h"

namespace gyre::rt {

template <class T>
using PerAxis = absl::InlinedVector<T, 4>;

struct Literal {
  Array array;
  // Small arrays compare by their bits, large ones by identity.
  bool operator==(const Literal& other) const;
};

// A size that may be unknown while tracing: a number, or the size of an axis of one of the node's operands. Operands
// past an op's own are there only to lend sizes, and the builder drops them once the sizes are known.
struct Extent {
  int64_t size = any_dim;  // with no operand, any_dim asks reshape to infer it
  int operand = -1;
  int axis = 0;
  bool is_inferred() const { return operand < 0 && size == any_dim; }
  bool operator==(const Extent&) const = default;
};

struct NewType {
  DType dtype;
  PerAxis<Extent> extents;
  static NewType of(DType dtype, const Shape& shape);
  bool operator==(const NewType&) const = default;
};

struct Axis {
  int axis;
  bool operator==(const Axis&) const = default;
};

// Axis i of the result is axis axes[i] of the operand.
struct Permutation {
  PerAxis<int> axes;
  bool operator==(const Permutation&) const = default;
};

// The positions start, start + step, ... along one axis.
struct Run {
  int64_t start = 0;
  int64_t count = 0;
  int64_t step = 1;
  bool operator==(const Run&) const = default;
};

// Python's start:stop:step, which has a meaning before the axis has a size.
struct Range {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
  static Range of(const Run& run);
  Run resolve(int64_t size) const;
  bool operator==(const Range&) const = default;
};

struct Progression {
  DType dtype;
  int64_t step = 1;
  bool operator==(const Progression&) const = default;
};

// One range for every axis.
struct Window {
  PerAxis<Range> ranges;
  bool operator==(const Window&) const = default;
};

struct Padding {
  PerAxis<int64_t> before;
  PerAxis<int64_t> after;
  bool operator==(const Padding&) const = default;
};

// What becomes of an index that is out of range after wrapping once.
enum class Bounds : uint8_t {
  raise,
  clamp,
  zero,    // a gather reads zero, and a scatter drops the update
  proven,  // the compiler has shown that it lies in [0, size)
};

// With k index operands (each i32 or i64) that broadcast to shape I, axes [axis, axis + k) of the data are indexed.
// A gather's result, and what a scatter's updates broadcast to, is data[:axis] + I + data[axis + k:].
struct Indexing {
  int axis = 0;
  Bounds bounds = Bounds::raise;
  bool operator==(const Indexing&) const = default;
};

struct Reduction {
  uint32_t axes;            // bit i stands for axis i
  DType index_dtype = i64;  // of argmin and argmax
  bool reduces(int axis) const { return (axes >> axis & 1U) != 0; }
  bool operator==(const Reduction&) const = default;
};

// Element j of each line of the result is that of rank `first + j`, clamped to the line, or zero if the line is empty.
// NaN is the largest, and equal elements keep their order.
struct Sorting {
  int64_t count = any_dim;  // or as many as the line has
  bool gives_positions = false;
  bool descending = false;
  bool partitions = false;  // instead, only rank `first` goes to its place; those on each side of it keep their order
  bool operator==(const Sorting&) const = default;
};

// A pure function of another library. It must return whatever the line holds, and any thread may call it.
struct Routine {
  std::string name;
  void (*run)(const int64_t* settings, const double* line, double* result) noexcept;
  std::vector<int64_t> settings;
  int64_t length;  // of a line of the result
  bool operator==(const Routine&) const = default;
};

struct Loop {
  std::string name;
  bool reverse = false;  // the index counts down from limit - 1
  // Empty, or one for each carry. A carry with an invariant may change shape within it; the others keep theirs.
  std::vector<std::optional<Shape>> invariants;
  bool operator==(const Loop&) const = default;
};

// A user's text: the name of a branch or map, or the message of a check or print.
struct Label {
  std::string text;
  bool crops = false;  // of a compiled print: a last operand lists the true sizes of the others
  bool operator==(const Label&) const = default;
};

// A position in Graph::variables or Graph::lists.
struct Slot {
  int index;
  // A tape is a list that reverse mode made. One loop pushes to it once a trip, and its sizes serve only as positions.
  bool is_tape = false;
  int lanes = 0;  // if not 0, each position of the tape holds so many elements, along a new first axis
  bool operator==(const Slot&) const = default;
};

// The op and the loop that a check's error names, wherever the check is moved to.
struct Origin {
  Op op = Op::gather;
  std::string loop;
  bool operator==(const Origin&) const = default;
};

struct IndexCheck {
  int64_t size;
  int axis;  // for the error message
  Origin origin = {};
  bool operator==(const IndexCheck&) const = default;
};

// What it means that a `require` does not hold.
struct Requirement {
  enum class Kind : uint8_t {
    shape,  // a ShapeError, whose `problem` may quote a and b
    index,  // a is out of range for axis `number`, of size b
    guess,  // a length of a has outgrown the bound that was guess `number`
  };
  Kind kind;
  int number = 0;
  std::string problem = {};
  Origin origin = {};
  bool operator==(const Requirement&) const = default;
};

// The result has `bound` positions along the axis. The first `length` are those of x, or if it stretches all x's first.
struct Resize {
  int axis;
  int64_t bound;
  int64_t typical;  // the length to plan for, or 0 if it is sure to be the bound
  bool operator==(const Resize&) const = default;
};

// Part i fills places[i] of the result, and has exactly that shape.
struct Assembly {
  Shape shape;
  std::vector<PerAxis<Run>> places;
  bool operator==(const Assembly&) const = default;
};

using Attributes =
    std::variant<std::monostate, Literal, NewType, Axis, Permutation, Window, Padding, Indexing, Reduction, Loop, Label,
                 Slot, Origin, IndexCheck, Assembly, Progression, Requirement, Resize, Sorting, Routine>;

// Whether one op on the same operands gives the same result under both. An Origin only words an error, so equal checks
// are shared whoever asked for them.
bool compute_alike(const Attributes& a, const Attributes& b);

}  // namespace gyre::rt
