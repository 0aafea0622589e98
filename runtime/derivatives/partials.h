// The derivatives of the ops that are not linear, written once for both directions.
#pragma once

#include "runtime/derivatives/algebra.h"

namespace gyre::rt {

class Partials {
 public:
  // Gives the value that one of the node's operands or its result had. Only what a rule needs is asked for.
  using Recall = absl::FunctionRef<Value(Value)>;

  // If `keeps_zeros`, a change of zero stays zero where a partial derivative is infinite or NaN.
  Partials(Algebra& algebra, const Node& node, Recall recall, bool keeps_zeros)
      : a_(algebra), node_(node), recall_(recall), keeps_zeros_(keeps_zeros) {}

  // `change` times the derivative of an elementwise op by one operand.
  Value elementwise(size_t operand, Value change);
  // `change` times the derivative of a product or an extreme by each of its terms.
  Value reduction(Value change);

 private:
  Value x(size_t operand = 0) const { return recall_(node_.operands[operand]); }
  Value z() const { return recall_(node_.result()); }
  Value number(double value) { return a_.number(value, node_.result()); }
  Value apply(Op op, Value change, Value factor);
  Value times(Value change, Value factor) { return apply(Op::mul, change, factor); }
  Value over(Value change, Value divisor) { return apply(Op::div, change, divisor); }

  Value power(size_t operand, Value change);
  Value extreme(size_t operand, Value change);
  Value product_of_others(uint32_t axes);

  Algebra& a_;
  const Node& node_;
  Recall recall_;
  bool keeps_zeros_;
};

[[noreturn]] void throw_no_derivative(const Node& node);

}  // namespace gyre::rt
