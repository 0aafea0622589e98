// The scalars that steer loops and branches. Each function works eagerly and in a trace.
#pragma once

#include <gyre/tensor.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "frontend/tensor/tree.h"
#include "runtime/location.h"

namespace gyre::frontend {

// A boolean with one element, as a scalar. `construct` is named in errors.
Tensor as_predicate(std::string_view construct, const Operand& operand);

// An integer with one element, as an i64 scalar.
Tensor as_integer(std::string_view construct, std::string_view role, const Operand& operand);

// The value of a boolean or integer scalar, unless it is traced.
std::optional<int64_t> known_value(const Tensor& scalar);

// The most trips that a loop may make: the least of its own count and its max_iterations, of those that are defined.
Tensor trip_limit(std::string_view construct, const Tensor& count, const Tensor& max_iterations, rt::Location where);

// The size that the first axes of a tree's tensors share.
Tensor leading_size(std::string_view construct, Tree rows, std::string_view root, rt::Location where);

// Row `index` of a tensor.
Tensor row_of(const Tensor& rows, const Tensor& index, rt::Location where);

// Python's range(start, stop, step).
class IntegerRange {
 public:
  IntegerRange(std::string_view construct, const Operand& start, const Operand& stop, const Operand& step);

  // Zero or less if it is empty.
  const Tensor& count() const { return count_; }
  // The element for an i64 trip, in the dtype of the bounds.
  Tensor at(const Tensor& trip) const;

 private:
  Tensor start_;
  Tensor step_;
  bool steps_by_one_;
  bool starts_at_zero_;
  DType dtype_;
  Tensor count_;
  rt::Location where_;
};

}  // namespace gyre::frontend
