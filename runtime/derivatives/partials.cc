#include "runtime/derivatives/partials.h"

#include <numbers>

#include "runtime/faults.h"

namespace gyre::rt {

Value Partials::elementwise(size_t operand, Value change) {
  const auto negative = [&](Value v) { return a_.negative(v); };
  const auto square = [&](Value v) { return a_(Op::mul, {v, v}); };
  const bool is_first = operand == 0;
  switch (node_.op) {
    case Op::cast:
    case Op::add:
      return change;
    case Op::neg:
      return negative(change);
    case Op::sub:
      return is_first ? change : negative(change);
    case Op::select:
      return operand == 1 ? a_.zero_unless(x(), change) : a_.zero_where(x(), change);
    case Op::abs:
      return a_.zero_where(a_.is_zero(x()), a_(Op::select, {a_(Op::less, {x(), number(0)}), negative(change), change}));
    case Op::min:
    case Op::max:
      return extreme(operand, change);
    case Op::mul:
      return times(change, x(1 - operand));
    case Op::div: {
      // The reciprocal does not wait for the change, which may be a loop's longest chain.
      const Value reciprocal = a_(Op::div, {number(1), x(1)});
      return times(change, is_first ? reciprocal : negative(a_(Op::mul, {z(), reciprocal})));
    }
    case Op::mod:
      return is_first ? change : times(change, negative(a_(Op::floor_div, {x(0), x(1)})));
    case Op::pow:
      return power(operand, change);
    case Op::atan2:
      return times(change, a_(Op::div, {is_first ? x(1) : negative(x(0)), a_.plus(square(x(0)), square(x(1)))}));
    case Op::sqrt:
      return times(change, a_(Op::div, {number(0.5), z()}));
    case Op::exp:
      return times(change, z());
    case Op::expm1:
      return times(change, a_(Op::exp, {x()}));
    case Op::log:
      return over(change, x());
    case Op::log1p:
      return over(change, a_.plus(x(), number(1)));
    case Op::sin:
      return times(change, a_(Op::cos, {x()}));
    case Op::cos:
      return times(change, negative(a_(Op::sin, {x()})));
    case Op::tanh:
      return times(change, a_(Op::mul, {a_(Op::sub, {number(1), z()}), a_.plus(number(1), z())}));
    case Op::sigmoid:
      return times(change, a_(Op::mul, {z(), a_(Op::sub, {number(1), z()})}));
    case Op::erf:
      return times(change, a_(Op::mul, {number(2 * std::numbers::inv_sqrtpi), a_(Op::exp, {negative(square(x()))})}));
    default:
      throw_no_derivative(node_);
  }
}

// x^0 and 0^y are constant, where the formulas would give NaN.
Value Partials::power(size_t operand, Value change) {
  const auto one_for_zero = [&](Value v) { return a_(Op::select, {a_.is_zero(v), number(1), v}); };
  if (operand == 1) return times(change, a_(Op::mul, {z(), a_(Op::log, {one_for_zero(x(0))})}));
  Value base = x(0);
  if (a_.known_number(x(1)) == 2) return times(change, a_.scaled(base, 2));
  base = a_(Op::select, {a_(Op::bit_and, {a_.is_zero(base), a_.is_zero(x(1))}), number(1), base});
  return times(change, a_(Op::mul, {x(1), a_(Op::pow, {base, a_(Op::sub, {x(1), number(1)})})}));
}

// A tie gives each side half.
Value Partials::extreme(size_t operand, Value change) {
  const Value own = x(operand), other = x(1 - operand);
  const Value loses = node_.op == Op::max ? a_(Op::less, {own, other}) : a_(Op::less, {other, own});
  const Value half = a_(Op::mul, {change, number(0.5)});
  return a_.zero_where(loses, a_(Op::select, {a_(Op::equal, {own, other}), half, change}));
}

Value Partials::reduction(Value change) {
  const uint32_t axes = node_.get<Reduction>().axes;
  if (node_.op == Op::reduce_prod) return times(change, product_of_others(axes));
  // Not the result, since terms that were computed again may differ from it in their last bit.
  const Value extreme = a_.with_unit_axes(a_(node_.op, {x()}, node_.attributes), axes);
  const Value loses = node_.op == Op::reduce_max ? a_(Op::less, {x(), extreme}) : a_(Op::less, {extreme, x()});
  const Value ties = a_.with_unit_axes(a_.sum(a_.zero_where(loses, number(1)), axes), axes);
  return a_.zero_where(loses, a_(Op::div, {change, ties}));
}

// Zeros are kept out of the division. Where just one other term is zero it is still a factor, for second derivatives.
Value Partials::product_of_others(uint32_t axes) {
  const auto others = [&](Op reduce, Op undo, Value terms) {
    return a_(undo, {a_.with_unit_axes(a_(reduce, {terms}, Reduction{axes}), axes), terms});
  };
  const Value is_zero = a_.is_zero(x());
  const Value nonzero = others(Op::reduce_prod, Op::div, a_(Op::select, {is_zero, number(1), x()}));
  const Value zeros = others(Op::reduce_sum, Op::sub, a_.zero_unless(is_zero, number(1)));
  const Value only_zero = others(Op::reduce_sum, Op::sub, a_.zero_unless(is_zero, x()));
  const Value factor = a_.zero_unless(a_(Op::equal, {zeros, number(1)}), only_zero);
  return a_(Op::mul, {nonzero, a_(Op::select, {a_.is_zero(zeros), number(1), factor})});
}

void throw_no_derivative(const Node& node) {
  throw TraceError(error_message(
      info(node.op).name,
      node.op == Op::custom_vjp
          ? "its rule serves only reverse mode; use grad or vjp, or give the function a custom_jvp instead"
          : "it has no derivative; wrap its operands in stop_gradient, or give the function a custom_jvp",
      node.where));
}

}  // namespace gyre::rt
