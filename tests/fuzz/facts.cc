// What is known of each value, and how to get a value of which enough is known.
#include <algorithm>

#include "tests/fuzz/generator.h"

namespace gyre::test {
namespace {

// Up to here, the dtype holds every whole number.
double exact_limit(DType dtype) {
  if (dtype == f16 || dtype == bf16) return 256;
  return dtype == f32 ? 0x1p24 : dtype == f64 ? 0x1p53 : INFINITY;
}

double bound_after_cast(double bound, DType from, DType to) {
  if (to == boolean) return 1;
  if (is_unsigned(to)) return std::ldexp(1, 8 * static_cast<int>(size_of(to))) - 1;
  return is_float(from) && !is_float(to) ? INFINITY : bound;  // an infinity saturates
}

}  // namespace

Facts& Generator::facts(Value value) {
  program_.facts.resize(builder_.graph().types.size());
  return program_.facts[index_of(value)];
}

rt::Value Generator::emit(Op op, rt::ValueSpan operands, const rt::Attributes& attributes, rt::Location where) {
  const Value result = builder_.add(op, operands, attributes, where);
  if (result == Value::none) return result;
  Facts known = infer(op, operands, result);
  if (known.bound > exact_limit(dtype(result))) known.bound = INFINITY;
  if (!is_float(dtype(result))) known = {dtype(result) == boolean ? 1 : known.bound};
  facts(result) = known;
  return result;
}

Facts Generator::infer(Op op, rt::ValueSpan operands, Value result) {
  if (op == Op::gather) operands = operands.first(1);
  if (op == Op::scatter || op == Op::scatter_add) operands = operands.first(2);
  Facts known{0};
  for (const Value operand : operands) {
    const Facts& more = facts(operand);
    known = {std::max(known.bound, more.bound), known.rounded || more.rounded,
             known.unsigned_zeros || more.unsigned_zeros, known.approximate || more.approximate};
  }
  const auto bound = [&](int i) { return std::max(facts(operands[i]).bound, 1.0); };
  const auto elements = [&](Value x) { return static_cast<double>(std::max<int64_t>(shape(x).elements(), 1)); };
  const auto arithmetic = [&](double size, bool reordered) {
    return Facts{size, size > exact_limit(dtype(result)), known.unsigned_zeros || reordered, known.approximate};
  };
  switch (op) {
    case Op::iota:
      return {elements(result)};
    case Op::cast:
      known.bound = bound_after_cast(known.bound, dtype(operands[0]), dtype(result));
      return known;
    case Op::add:
    case Op::sub:
      return arithmetic(bound(0) + bound(1), false);
    case Op::mul:
      return arithmetic(bound(0) * bound(1), false);
    case Op::div:
      return arithmetic(INFINITY, false);
    case Op::reduce_sum:
      return arithmetic(bound(0) * elements(operands[0]) / elements(result), true);
    case Op::reduce_prod:
      return arithmetic(std::pow(bound(0), elements(operands[0]) / elements(result)), true);
    case Op::cumsum:
      return arithmetic(bound(0) * elements(result), true);
    case Op::scatter_add:
      return arithmetic(INFINITY, true);  // the caller knows how many updates there are
    case Op::matmul:
      return arithmetic(bound(0) * bound(1) * std::max<double>(1, shape(operands[0])[-1]), true);
    case Op::argmin:
    case Op::argmax:
      return {elements(operands[0]) / elements(result) - 1};
    case Op::sort:  // whose positions the caller must bound
      return facts(operands[0]);
    case Op::min:
    case Op::max:
    case Op::reduce_min:
    case Op::reduce_max:
      known.unsigned_zeros = true;
      return known;
    case Op::neg:
    case Op::abs:
    case Op::floor:
    case Op::ceil:
    case Op::round:
    case Op::trunc:
    case Op::floor_div:
    case Op::mod:
    case Op::select:
      return known;
    default:
      if (info(op).kind != rt::OpKind::rearrangement) known.bound = INFINITY;
      return known;
  }
}

rt::Value Generator::cast(Value x, DType to) {
  return dtype(x) == to ? x : emit(Op::cast, {x}, rt::NewType::of(to, {}));
}

rt::Value Generator::reshape(Value x, const Shape& to) {
  return shape(x) == to ? x : emit(Op::reshape, {x}, rt::NewType::of(dtype(x), to));
}

// Something of the shape that is made from x, which is not empty unless it has that shape.
rt::Value Generator::fit(Value x, const Shape& to) {
  const Shape from = shape(x);
  if (from == to) return x;
  if (from.rank() == 2 && to == Shape{from[1], from[0]}) return emit(Op::transpose, {x}, rt::Permutation{{1, 0}});
  if (from.elements() == to.elements()) return reshape(x, to);
  if (from.rank() > to.rank()) {
    const int axis = random_.below(from.rank());
    if (in_domain(dtype(x), rt::Domain::numbers) && random_.percent(50)) {
      return fit(reduce(random_.one_of({Op::reduce_sum, Op::reduce_max}), x, 1U << axis), to);
    }
    return fit(emit(Op::gather, {x, index({}, from[axis], true)}, rt::Indexing{axis}), to);
  }
  Shape part;
  for (int axis = -from.rank(); axis < 0; ++axis) part.push_back(from[axis] >= to[axis] ? to[axis] : 1);
  if (part != from) x = emit(Op::slice, {x}, window_of(from, part));
  return part == to ? x : emit(Op::broadcast, {x}, rt::NewType::of(dtype(x), to));
}

rt::Value Generator::clamp(Value x, double low, double high) {
  if (is_float(dtype(x)) && std::isinf(facts(x).bound)) x = emit(Op::round, {x});
  x = with_number(Op::min, with_number(Op::max, x, low), high);
  facts(x) = {std::max(-low, high), false, is_float(dtype(x))};
  return x;
}

rt::Value Generator::small(Value x, double bound) {
  if (facts(x).bound <= bound || dtype(x) == boolean) return x;
  const DType wanted = dtype(x);
  if (!is_arithmetic(wanted)) {
    x = cast(with_number(Op::bit_and, cast(x, i32), 7), wanted);
  } else if (random_.percent(30)) {
    return clamp(x, -least_bound, least_bound);
  } else if (!is_float(wanted) || random_.percent(70)) {
    const Value whole = is_float(wanted) ? cast(x, size_of(wanted) == 8 && random_.percent(50) ? i64 : i32) : x;
    x = cast(with_number(Op::sub, with_number(random_.one_of({Op::mod, Op::bit_and}), whole, 7), 3), wanted);
  } else {
    x = emit(Op::floor, {with_number(Op::mod, x, 7)});
  }
  facts(x) = {7};
  return x;
}

rt::Value Generator::summable(Value x, int64_t terms) {
  return small(x, std::max(least_bound, exact_limit(dtype(x)) / static_cast<double>(std::max<int64_t>(terms, 1))));
}

rt::Value Generator::with_plain_zeros(Value x) {
  if (!facts(x).unsigned_zeros) return x;
  x = emit(Op::select, {with_number(Op::equal, x, 0), number(dtype(x), 0), x});
  facts(x).unsigned_zeros = false;
  return x;
}

}  // namespace gyre::test
