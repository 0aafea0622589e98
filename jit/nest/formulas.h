// Builds the expressions of a nest: shared, and with regular integer arithmetic recognised as indices.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "jit/analysis/coordinates.h"
#include "jit/nest/nest.h"

namespace gyre::compiler {

// The row-major position of an element.
Index flatten(const Coordinates& at, const Shape& shape);

class Formulas {
 public:
  explicit Formulas(Nest& nest) : nest_(nest) { nest_.exprs.reserve(16); }

  ExprId constant(DType dtype, uint64_t bits);
  ExprId integer(DType dtype, int64_t number);
  ExprId apply(rt::Op op, DType dtype, absl::InlinedVector<ExprId, 3> operands, const rt::Node* check = nullptr);
  ExprId checked(ExprId value, ExprId check);
  ExprId unrounded_product(ExprId a, ExprId b);
  ExprId load(Place& place, Index index);
  ExprId truncate_in_range(ExprId real);
  ExprId reduce(rt::Op op, DType dtype, ExprId term, int loop);

  // An index as a number of this dtype.
  ExprId value_of(const Index& index, DType dtype);
  // An integer that is known to be a position in a tensor, as an index.
  Index index_of(ExprId id) const;
  // An integer as a linear function of the position and of scalars.
  std::optional<Index> linear_form(ExprId id) const;
  std::optional<int64_t> integer_of(ExprId id) const;

  // An element of a constant that needs no memory: one that is uniform, or a linear function of the coordinates.
  std::optional<ExprId> regular_element(const rt::Array& literal, const Index& flat, const Coordinates* at);

 private:
  ExprId intern(Expr expr);

  Nest& nest_;
  absl::flat_hash_map<size_t, ExprId> by_hash_;
  mutable absl::flat_hash_map<ExprId, std::optional<Index>> linear_forms_;  // found when first wanted
};

}  // namespace gyre::compiler
