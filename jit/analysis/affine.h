// Integers that are linear in a position: the one account of where an access falls.
//
// The schedule asks it which gathers are plain loads, and a nest which formulas are addresses. index_facts.h adds what
// loops and branches say of the terms, which proves checks and orders the accesses of different trips.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <deque>
#include <optional>

#include "jit/analysis/queries.h"

namespace gyre::compiler {

inline bool is_index_dtype(DType dtype) { return dtype == i32 || dtype == i64; }

struct Term {
  int id;
  int64_t stride;
  bool operator==(const Term&) const = default;
};

// constant + sum(stride * position along an axis) + sum(stride * integer). In a graph the axes are a value's own and
// the integers are scalar values. In a nest they are its axes and its expressions.
//
// The arithmetic wraps, as a program's does. So an integer equals its index in as many bits as it has, and equals it
// outright wherever the index is known to fit them.
struct Index {
  int64_t constant = 0;
  absl::InlinedVector<Term, 3> axes;    // by axis
  absl::InlinedVector<Term, 2> values;  // by id

  static Index number(int64_t constant) { return {constant, {}, {}}; }
  static Index along(int axis) { return {0, {{axis, 1}}, {}}; }
  static Index of(int id) { return {0, {}, {{id, 1}}}; }
  static Index of(rt::Value value) { return of(static_cast<int>(value)); }

  bool is_constant() const { return axes.empty() && values.empty(); }
  // Whether its numbers are small enough for a few more sums and products of such indices not to wrap.
  bool is_modest() const;
  int64_t stride_of(int axis) const;
  int64_t factor_of(rt::Value value) const;
  void add(const Index& other, int64_t factor);
  // With `replacement` in the place of a value.
  Index with(rt::Value value, const Index& replacement) const;
  bool operator==(const Index&) const = default;
};

Index operator+(Index a, const Index& b);
Index operator-(Index a, const Index& b);
Index operator+(Index a, int64_t number);
inline rt::Value value_of(const Term& term) { return static_cast<rt::Value>(term.id); }

// Whether the op can be linear in its operands.
bool may_be_linear(rt::Op op);
// What such an op gives, if that is linear. `last` is its last operand, which may be its first. A cast is linear only
// where it surely keeps its operand's value, which takes the extents of the axes.
std::optional<Index> linear_result(rt::Op op, const Index& first, const Index& last,
                                   absl::FunctionRef<int64_t(int axis)> extent);
// An integer constant as a function of its own axes, if it is a linear one.
std::optional<Index> linear_literal(const rt::Array& literal);

// The index of each integer value of a graph. A scalar that is linear in nothing else is a term of its own.
class AffineValues {
 public:
  explicit AffineValues(const rt::Graph& graph) : graph_(graph), known_(graph) {}
  // Of the whole graph.
  static AffineValues of(const rt::Graph& graph);
  AffineValues(AffineValues&&) = default;

  // Nodes are visited in program order. Between them, `set` may add what a caller knows better.
  void visit(const rt::Node& node);
  void set(rt::Value value, Index index) { known_[value] = &indices_.emplace_back(std::move(index)); }

  // Empty for a tensor whose elements follow no such rule.
  std::optional<Index> operator[](rt::Value value) const;
  // The same, along the axes of a result of this rank that the value broadcasts to.
  std::optional<Index> broadcast(rt::Value value, int rank) const;
  // Whether it steps regularly along some axis, as the indices of a window do.
  bool is_ramp(rt::Value value) const { return known_[value] != nullptr && !known_[value]->axes.empty(); }

 private:
  std::optional<Index> index_of(const rt::Node& node) const;
  std::optional<Index> of_view(const rt::Node& node) const;

  const rt::Graph& graph_;
  ValueMap<const Index*> known_;
  std::deque<Index> indices_;
};

}  // namespace gyre::compiler
