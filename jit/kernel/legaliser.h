// Writes in IR the operations that a target lacks. So an emitter needs no temporary registers of the allocator's, and
// the parts of an expansion are folded, shared and hoisted like anything else.
//
// The builder calls these with operands of one type, once its own folds have failed. The base class expands what every
// ISA lacks. Each ISA's folder overrides it for the rest.
#pragma once

#include "jit/kernel/builder.h"

namespace gyre::kir {

class Legaliser {
 public:
  virtual Value unary(Builder& b, Unary op, Value x) const;
  virtual Value binary(Builder& b, Binary op, Value x, Value y) const;
  virtual Value compare(Builder& b, Compare op, Value x, Value y) const;
  virtual Value select(Builder& b, Value mask, Value if_true, Value if_false) const;
  virtual Value convert(Builder& b, Value x, Elem to) const;
  virtual Value saturate(Builder& b, Value x, Elem to) const = 0;
  // One lane of a vector of integers, as a scalar i64.
  virtual Value lane_as_index(Builder& b, Value indices, int lane) const;
  // What a permute's control holds where the result takes this 4-byte word.
  virtual uint64_t permute_control(uint64_t word) const = 0;
  // The same address, in a form that an access of `bytes` can encode. Neighbours should come out with one base.
  virtual Address address(Builder& b, Address at, int bytes) const = 0;

 protected:
  ~Legaliser() = default;

  static bool is_vector_of(Elem elem, Type type) { return type.elem == elem && type.lanes > 1; }
  static Op op_of(Binary op);
  static Value raw_compare(Builder& b, Compare op, Type result, Value x, Value y);
  static Value lane_by_lane(Builder& b, Type result, absl::FunctionRef<Value(int lane)> compute);
  static Value convert_by_lane(Builder& b, Value x, Elem to);
  // Moves all but `near` of the offset into the base.
  static Address with_offset(Builder& b, Address at, int64_t near);
};

}  // namespace gyre::kir
