// Statements that compute.
#include <algorithm>

#include "tests/fuzz/generator.h"

namespace gyre::test {

using rt::Domain;

void Generator::source() {
  const DType dtype = any_dtype(Domain::numbers);
  switch (random_.below(4)) {
    case 0:
      offer(emit(Op::iota, {}, rt::NewType::of(dtype, {any_size()})));
      break;
    case 1:
      offer(emit(Op::dim, {pick(1)}, rt::Axis{0}));
      break;
    case 2: {
      const Value fill = number(dtype, random_.below(3));
      offer(emit(Op::broadcast, {fill}, rt::NewType::of(dtype, any_shape())));
      break;
    }
    default: {
      const Value x = pick();
      const Value blank = emit(Op::uninitialized, {}, rt::NewType::of(type(x).dtype, shape(x)));
      offer(emit(Op::update_slice, {blank, x}, window_of(shape(x), shape(x))));
    }
  }
}

void Generator::conversion() {
  const Value x = pick();
  const DType to = random_.percent(50) ? any_dtype(Domain::any) : random_.among(all_dtypes);
  offer(emit(Op::cast, {x}, rt::NewType::of(to, {})));
}

void Generator::unary() {
  const Op op =
      random_.one_of({Op::neg, Op::neg, Op::abs, Op::bit_not, Op::floor, Op::ceil, Op::round, Op::trunc, Op::sqrt});
  offer(emit(op, {pick(info(op).domain)}));
}

rt::Value Generator::combine(Op op, Value a, Value b) {
  const bool divides = op == Op::div || op == Op::floor_div || op == Op::mod;
  if (is_float(dtype(a))) {
    if (divides) return emit(op, {a, with_plain_zeros(b)});
    if (op != Op::add && op != Op::sub && op != Op::mul) return emit(op, {a, b});
    if (facts(a).rounded) a = small(a);
    if (facts(b).rounded) b = small(b);
    // What is added to a reduction may become its first term. If that could round, a select keeps the two apart.
    const bool may_round = op != Op::mul && facts(a).bound + facts(b).bound > 0x1p24;
    return may_round ? emit(op, {with_plain_zeros(a), with_plain_zeros(b)}) : emit(op, {a, b});
  }
  if (!divides) return emit(op, {a, b});
  if (faulty_ && random_.percent(50)) return emit_faulting(op, {a, b});
  if (random_.percent(50)) return with_number(op, a, random_.one_of({1, 2, 3, 7, 8, 10, 1000, -1, -4, -5}));
  return emit(op, {a, emit(Op::select, {with_number(Op::equal, b, 0), number(dtype(b), -1), b})});
}

void Generator::binary() {
  const Op op = random_.percent(60)
                    ? random_.one_of({Op::add, Op::add, Op::sub, Op::mul, Op::mul})
                    : random_.one_of({Op::div, Op::floor_div, Op::mod, Op::pow, Op::min, Op::max, Op::bit_and,
                                      Op::bit_or, Op::bit_xor, Op::shift_left, Op::shift_right,
                                      Op::shift_right_unsigned, Op::equal, Op::not_equal, Op::less, Op::less_equal});
  Value a = pick(op == Op::pow ? Domain::integers : info(op).domain);
  Value b = partner(type(a));
  if (const Shape row{any_size()}; random_.percent(10) && shape(a).rank() < 4 && affordable(shape(a) + row)) {
    b = operand({row, dtype(a)});
    a = reshape(a, shape(a) + Shape{1});
  }
  if (random_.percent(40)) std::swap(a, b);
  offer(combine(op, a, b));
}

// The result is an output with a tolerance, or else it is rounded to a grid. The arguments are then a few whole
// numbers, at none of which any function comes within its error of a midpoint of that grid.
void Generator::elementary() {
  std::vector<Op> ops;
  for (auto each = Op::cast; each <= Op::select; each = static_cast<Op>(static_cast<int>(each) + 1)) {
    if (info(each).elementary) ops.push_back(each);
  }
  const Op op = random_.among(ops);
  const bool is_output = builder_.depth() == 0 && random_.percent(40);
  Values operands = {pick(Domain::floats)};
  if (info(op).operands == 2) operands.push_back(partner(type(operands[0])));
  for (Value& x : operands) {
    if (!is_output || (op == Op::pow && facts(x).rounded))
      x = small(x, operands.size() == 2 ? least_bound : state_bound);
    if (operands.size() == 2) x = with_plain_zeros(x);
  }
  if (!is_output && (op == Op::sin || op == Op::cos) && random_.percent(30)) {
    operands[0] = with_number(Op::mul, operands[0], dtype(operands[0]) == f32 ? 0x1p15 : 0x1p38);  // some are huge
  }
  const Value y = emit(op, operands);
  facts(y).approximate = true;
  if (is_output) return outputs_.push_back(y);
  offer(clamp(with_number(Op::mul, y, 7.31), -50, 50));
}

rt::Value Generator::condition() {
  if (random_.percent(15)) return operand({{}, boolean});
  const std::optional<Value> scalar =
      random_.percent(60) ? find([&](Value x) { return type(x).shape.rank() == 0; }) : std::nullopt;
  Value x = scalar ? *scalar : pick();
  if (dtype(x) != boolean) {
    x = is_arithmetic(dtype(x)) ? x : cast(x, f32);
    const Value y = partner(type(x));
    x = emit(random_.one_of({Op::less, Op::less_equal, Op::not_equal, Op::equal}), {x, y});
  }
  if (scalar) return x;
  return emit(random_.one_of({Op::reduce_min, Op::reduce_max}), {x}, rt::Reduction{(1U << shape(x).rank()) - 1});
}

void Generator::selection() {
  Value a = pick();
  Value b = partner(type(a));
  const bool compares = in_domain(dtype(a), Domain::numbers) && random_.percent(60);
  const Value mask = compares ? emit(Op::less, {a, partner(type(a))}) : partner({shape(a), boolean});
  if (random_.percent(50)) std::swap(a, b);
  offer(emit(Op::select, {mask, a, b}));
}

rt::Value Generator::reduce(Op op, Value x, uint32_t axes) {
  int64_t terms = 1;
  for (int axis = 0; axis < shape(x).rank(); ++axis) terms *= (axes >> axis & 1) != 0 ? shape(x)[axis] : 1;
  if (terms == 0 && op != Op::reduce_prod && dtype(x) != boolean) op = Op::reduce_sum;
  if (op == Op::reduce_sum) x = summable(x, terms);
  if (op == Op::reduce_prod && is_float(dtype(x))) {
    // Few zeros, or the order of the other factors would never show.
    const double most = terms <= 8 ? least_bound : terms <= 24 ? 2 : 1;
    x = clamp(x, -most, most);
    if (terms > 8) x = emit(Op::select, {with_number(Op::equal, x, 0), number(dtype(x), -1), x});
  }
  return emit(op, {x}, rt::Reduction{axes, op == Op::argmin || op == Op::argmax ? random_.one_of({i32, i64}) : i64});
}

rt::Value Generator::sorted(Value x) {
  const bool is_window = random_.percent(50), partitions = !is_window && random_.percent(40);
  const Value first = is_window || partitions ? cast(operand({{}, i32}), i64) : number(i64, 0);
  const rt::Sorting sorting{is_window ? random_.below(4) : any_dim, random_.percent(50), random_.percent(50),
                            partitions};
  const Value result = emit(Op::sort, {x, first}, sorting);
  if (sorting.gives_positions) facts(result) = {static_cast<double>(shape(x)[-1])};
  return result;
}

// One to three siblings over the same value, each perhaps used as softmax uses its maximum.
void Generator::reduction() {
  Value x = pick(Domain::arithmetic, 1);
  if (dtype(x) != boolean && random_.percent(20)) x = emit(Op::abs, {x});
  const Shape whole = shape(x);
  const int axis = random_.below(whole.rank());
  const uint32_t several = random_.percent(55) ? 1U << axis : random_.below(1 << whole.rank()) | 1U << axis;
  for (int siblings = random_.one_of({1, 1, 1, 2, 3}); siblings > 0; --siblings) {
    const Op op = dtype(x) == boolean
                      ? random_.one_of({Op::reduce_min, Op::reduce_max})
                      : random_.one_of({Op::reduce_sum, Op::reduce_sum, Op::reduce_sum, Op::reduce_prod, Op::reduce_min,
                                        Op::reduce_max, Op::reduce_max, Op::argmin, Op::argmax, Op::cumsum});
    if (dtype(x) != boolean && random_.percent(8)) {
      offer(sorted(x));
      continue;
    }
    if (op == Op::cumsum) {
      offer(emit(op, {summable(x, whole[axis])}, rt::Axis{axis}));
      continue;
    }
    const uint32_t axes = op == Op::argmin || op == Op::argmax ? 1U << axis : several;
    if ((op == Op::argmin || op == Op::argmax) && random_.percent(40)) {
      offer(reduce(op == Op::argmin ? Op::reduce_min : Op::reduce_max, x, axes));
    }
    const bool weighted = op == Op::reduce_sum && random_.percent(30);
    const Value result = reduce(op, weighted ? combine(Op::mul, x, partner(type(x))) : x, axes);
    if (dtype(result) != dtype(x) || dtype(x) == boolean || random_.percent(75)) {
      offer(result);
      continue;
    }
    Shape kept = whole;
    for (int i = 0; i < kept.rank(); ++i) kept[i] = (axes >> i & 1) != 0 ? 1 : kept[i];
    offer(combine(Op::sub, x, reshape(result, kept)));
  }
}

void Generator::product() {
  Value a = pick(Domain::numbers, 1);
  const bool is_vector = shape(a).rank() == 1;
  const bool on_left = random_.percent(65);
  if (is_vector) a = reshape(a, on_left ? Shape{1, shape(a)[0]} : Shape{shape(a)[0], 1});
  const Shape own = shape(a);
  const int64_t depth = own[on_left ? -1 : -2];

  Shape batch = own.slice(0, own.rank() - 2);
  if (random_.percent(50)) batch = batch.slice(random_.below(batch.rank() + 1));
  if (own.rank() == 2 && random_.percent(10)) batch = {random_.between(1, 3)};
  int64_t width = random_.percent(15) ? 1 : any_size();
  const auto too_large = [&] {
    const Shape outer = own.rank() == 2 ? batch : own.slice(0, own.rank() - 2);
    return !affordable(outer + Shape{std::max(own[-1], own[-2]), width});
  };
  while (width > 1 && too_large()) width /= 2;

  const bool transposed = batch.rank() == 0 && random_.percent(25);
  Value b = operand({batch + (on_left != transposed ? Shape{depth, width} : Shape{width, depth}), dtype(a)});
  if (transposed) b = emit(Op::transpose, {b}, rt::Permutation{{1, 0}});
  a = summable(a, depth * static_cast<int64_t>(least_bound));
  if (is_float(dtype(a))) b = summable(b, depth * static_cast<int64_t>(std::min(facts(a).bound, 0x1p50) + 1));
  Value c = on_left ? emit(Op::matmul, {a, b}) : emit(Op::matmul, {b, a});
  if (random_.percent(15)) {  // as in a recurrent cell
    const Values others = {small(operand(type(a))), small(operand(type(b)))};
    c = combine(Op::add, c, emit(Op::matmul, {others[on_left ? 0 : 1], others[on_left ? 1 : 0]}));
  }
  if (is_vector && batch.rank() == 0) c = reshape(c, {width});
  while (random_.percent(35)) c = combine(Op::add, c, partner(type(c)));
  offer(c);
}

}  // namespace gyre::test
