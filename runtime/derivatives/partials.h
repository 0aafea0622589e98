// The derivatives of the ops that are not linear, written once for both directions.
#pragma once

#include <algorithm>

#include "runtime/derivatives/guards.h"

namespace gyre::rt {

class Partials {
 public:
  // Gives the value that one of the node's operands or its result had. Only what a rule needs is asked for.
  using Recall = absl::FunctionRef<Value(Value)>;

  // The guard is of products that have the change on the left, and a partial derivative on the right.
  Partials(Algebra& algebra, const Node& node, Recall recall, Guard guard)
      : a_(algebra), node_(node), recall_(recall), guard_(guard) {}

  // `change` times the derivative of an elementwise op by one operand.
  Value elementwise(size_t operand, Value change);
  // `change` times the derivative of a product or an extreme by each of its terms.
  Value reduction(Value change);

 private:
  Value x(size_t operand = 0) const { return recall_(node_.operands[operand]); }
  Value z() const { return recall_(node_.result()); }
  Value number(double value) { return a_.number(value, node_.result()); }
  Value times(Value change, Value factor) { return guarded(a_, Op::mul, change, factor, guard_); }
  Value over(Value change, Value divisor) {
    return guarded(a_, Op::div, change, divisor, std::min(guard_, Guard::left));
  }

  Value power(size_t operand, Value change);
  Value extreme(size_t operand, Value change);
  Value product_of_others(uint32_t axes);

  Algebra& a_;
  const Node& node_;
  Recall recall_;
  Guard guard_;
};

[[noreturn]] void throw_no_derivative(const Node& node);

}  // namespace gyre::rt
