// Arithmetic on the integers that lengths are made of. It keeps them as linear sums with known limits, so that equal
// lengths are seen to be equal and clamps that cannot act are never emitted.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/numeric/int128.h>

#include <cstdint>
#include <tuple>
#include <utility>

#include "runtime/graph/builder.h"

namespace gyre::compiler {

// constant + sum(factor * scalar), as exact integers.
struct Linear {
  Linear(absl::int128 number = 0) : constant(number) {}
  Linear(int64_t number) : constant(number) {}
  Linear(int number) : constant(number) {}

  bool is_constant() const { return terms.empty(); }
  bool operator==(const Linear&) const = default;
  Linear& operator+=(const Linear& other);
  Linear& operator*=(int64_t factor);
  friend Linear operator+(Linear a, const Linear& b) { return a += b; }
  friend Linear operator*(Linear a, int64_t factor) { return a *= factor; }
  friend Linear operator-(Linear a, Linear b) { return a += b *= -1; }

  absl::int128 constant;
  absl::InlinedVector<std::pair<rt::Value, absl::int128>, 1> terms;  // by scalar
};

struct Limits {
  absl::int128 low;
  absl::int128 high;

  static Limits of(DType integer);
  bool within(const Limits& outer) const { return outer.low <= low && high <= outer.high; }
};

// Each node is made once, in the outermost region that sees its operands.
class Algebra {
 public:
  explicit Algebra(rt::GraphBuilder& builder) : builder_(builder) {}

  // Introduces an integer scalar of the innermost region.
  Linear unknown(rt::Value scalar, const Limits& limits);
  // The same for a length whose bound is settled. What is made of it needs no guess of its own.
  Linear settled(rt::Value scalar, const Limits& limits);
  bool follows_settled(const Linear& a) const;
  Limits limits(const Linear& a) const;
  // As an i64 scalar.
  rt::Value value(const Linear& a);
  // How many regions lie around a value that was made or introduced here.
  int depth_of(rt::Value value) const { return known_.at(value).depth; }

  Linear min(const Linear& a, const Linear& b);
  Linear max(const Linear& a, const Linear& b);
  Linear select(rt::Value condition, const Linear& a, const Linear& b);
  // Of two that are not negative.
  Linear product(const Linear& a, const Linear& b);
  // Rounded down. The divisor is positive.
  Linear quotient(const Linear& a, const Linear& divisor);

  // Boolean scalars, which are constants where the limits decide.
  rt::Value truth(bool holds);
  rt::Value less(const Linear& a, const Linear& b);
  rt::Value equal(const Linear& a, const Linear& b);
  rt::Value negated(rt::Value a);
  rt::Value either(rt::Value a, rt::Value b);
  rt::Value both(rt::Value a, rt::Value b);
  bool is(rt::Value condition, bool holds) { return condition == truth(holds); }

 private:
  struct Known {
    int depth;
    bool follows_settled = false;
    Limits limits = {};
  };

  rt::Value constant(int64_t number, DType dtype);
  rt::Value node(rt::Op op, rt::Value a, rt::Value b = rt::Value::none, rt::Value c = rt::Value::none);
  Linear limited(rt::Value scalar, const Limits& limits);

  rt::GraphBuilder& builder_;
  absl::flat_hash_map<rt::Value, Known> known_;
  absl::flat_hash_map<std::pair<int64_t, DType>, rt::Value> constants_;
  absl::flat_hash_map<std::tuple<rt::Op, rt::Value, rt::Value, rt::Value>, rt::Value> nodes_;
};

}  // namespace gyre::compiler
