// The cotangent of each value, as the sum of what its uses have added so far. A term that is far smaller than the
// value waits in its own form, so that it costs what it touches.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "runtime/derivatives/guards.h"
#include "runtime/derivatives/tape.h"

namespace gyre::rt {

struct Cotangent {
  // From a slice.
  struct Part {
    Window window;
    Value elements;
  };
  // From a gather.
  struct Scattered {
    Indexing indexing;
    Values operands;  // the updates, then the indices
  };
  // From a product: the transpose of `left`, times `right`. Stacking the rows of several sums them.
  struct Product {
    Value left, right;
    Guard guard;
  };

  Value dense = Value::none;  // of the value's own shape
  Values later = {};          // likewise, if that is small
  std::vector<Part> parts = {};
  std::vector<Scattered> scattered = {};
  std::vector<Product> products = {};
};

class Cotangents {
 public:
  Cotangents(Algebra& algebra, Tape& tape) : a_(algebra), tape_(tape) {}

  // The reference lasts until another value's is asked for.
  Cotangent& operator[](Value value) { return terms_[value]; }
  void add(Value value, Value dense);
  void add_part(Value value, const Window& window, Value elements);

  // Takes the terms, and leaves zero.
  Cotangent take(Value value);
  // None if there is no term.
  Value total(Value value, Cotangent terms);
  Value take_total_or_zeros(Value value);
  Value zeros_for(Value value);

 private:
  Value joined(const Shape& shape, const std::vector<Cotangent::Part>& parts);
  Value shifted(const Shape& shape, const Cotangent::Part& part);

  Algebra& a_;
  Tape& tape_;
  absl::flat_hash_map<Value, Cotangent> terms_;
};

}  // namespace gyre::rt
