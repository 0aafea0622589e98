// Elementwise primitives and reductions as ONNX operators. Where ONNX leaves open a result that Gyre defines, such as
// the maximum of NaNs or a cast that overflows, further nodes pin it down. Some spellings avoid kernels that
// ONNX Runtime 1.24 lacks or gets wrong: Cos of f64, Erf of NaN, small values of Sigmoid, casts from f64 to 16 bits,
// and minima and maxima of i64 past 2^31.
#include <gyre/elementwise.h>

#include <bit>
#include <cmath>
#include <numbers>

#include "onnx/save/writer.h"

namespace gyre::onnx {
namespace {

using rt::Op;

class Arithmetic {
 public:
  Arithmetic(Writer& out, const Primitive& primitive)
      : out_(out),
        primitive_(primitive),
        dtype_(primitive.type(0).dtype),
        a_(primitive.operands.front()),
        b_(primitive.operands.back()) {}

  Name spell() const {
    const auto plain = [&](const char* name) { return op(name, primitive_.operands); };
    const bool is_logic = dtype_ == boolean;
    // clang-format off
    switch (primitive_.node.op) {
      case Op::cast: return cast(primitive_.result().dtype);
      case Op::neg: return plain("Neg");
      case Op::abs: return plain("Abs");
      case Op::floor: return plain("Floor");
      case Op::ceil: return plain("Ceil");
      case Op::round: return plain("Round");
      case Op::trunc: return out_.where(is_negative(a_), plain("Ceil"), plain("Floor"));
      case Op::sqrt: return plain("Sqrt");
      case Op::exp: return plain("Exp");
      case Op::expm1: return op("Mul", {op("Tanh", {op("Mul", {a_, number(0.5)})}), op("Add", {plain("Exp"), number(1)})});
      case Op::log: return plain("Log");
      case Op::log1p: return log1p();
      case Op::sin: return plain("Sin");
      case Op::cos: return dtype_ == f64 ? cosine_from_sines() : plain("Cos");
      case Op::tanh: return plain("Tanh");
      case Op::sigmoid: return sigmoid();
      case Op::erf: return out_.where(plain("IsNaN"), a_, plain("Erf"));
      case Op::add: return plain("Add");
      case Op::sub: return plain("Sub");
      case Op::mul: return plain("Mul");
      case Op::div: return plain("Div");
      case Op::floor_div: return floor_div();
      case Op::mod: return is_float(dtype_) ? float_mod() : op("Mod", {a_, safe_divisor()});
      case Op::pow: return is_float(dtype_) ? plain("Pow") : integer_pow();
      case Op::atan2: return atan2();
      case Op::min: return dtype_ == i64 ? out_.where(plain("Less"), a_, b_) : plain(is_logic ? "And" : "Min");
      case Op::max: return dtype_ == i64 ? out_.where(plain("Less"), b_, a_) : plain(is_logic ? "Or" : "Max");
      case Op::bit_not: return plain(is_logic ? "Not" : "BitwiseNot");
      case Op::bit_and: return plain(is_logic ? "And" : "BitwiseAnd");
      case Op::bit_or: return plain(is_logic ? "Or" : "BitwiseOr");
      case Op::bit_xor: return plain(is_logic ? "Xor" : "BitwiseXor");
      case Op::shift_left: return op("Mul", {a_, power_of_two(bits(), 0)});
      case Op::shift_right: return shift_right();
      case Op::shift_right_unsigned: return op("BitwiseAnd", {shift_right(), bits_left_by_shift()});
      case Op::equal: return plain("Equal");
      case Op::not_equal: return op("Not", {plain("Equal")});
      case Op::less: return plain("Less");
      case Op::less_equal: return plain("LessOrEqual");
      case Op::select: return select(primitive_.result().dtype);
      case Op::reduce_sum: return reduce("ReduceSum", a_);
      case Op::reduce_prod: return reduce("ReduceProd", a_);
      case Op::reduce_min: return is_logic ? op("Not", {any(op("Not", {a_}))}) : extreme("ReduceMin", "ArgMin");
      case Op::reduce_max: return is_logic ? any(a_) : extreme("ReduceMax", "ArgMax");
      case Op::argmin: return position_of("ArgMin");
      case Op::argmax: return position_of("ArgMax");
      case Op::cumsum: return op("CumSum", {a_, out_.number(primitive_.node.get<rt::Axis>().axis)});
      case Op::matmul: return plain("MatMul");
      default: refuse<InternalError>("save: primitive {} has no spelling", static_cast<int>(primitive_.node.op));
    }
    // clang-format on
  }

 private:
  Name op(const char* name, Names inputs) const { return out_.op(name, std::move(inputs)); }
  Name number(const Tensor& scalar) const { return out_.number(scalar, dtype_); }
  Name equals(const Name& x, int value) const { return op("Equal", {x, number(value)}); }
  Name is_negative(const Name& x) const { return op("Less", {x, number(0)}); }
  int bits() const { return 8 * static_cast<int>(size_of(dtype_)); }

  // Runtimes go through f32, which may round to a midpoint of the narrow type. Then the neighbour on the other side of
  // that midpoint may be the nearer.
  Name rounded_once(DType to) const {
    const auto wide = [&](double value) { return out_.number(value, f64); };
    const auto through = [&](const Name& x, DType narrow) {
      return out_.cast(out_.cast(out_.cast(out_.cast(x, f64, f32), f32, narrow), narrow, f32), f32, f64);
    };
    const double largest = to == f16 ? 65504 : 0x1.FEp127, overflow = to == f16 ? 65520 : 0x1.FFp127;
    const Name given = out_.cast(a_, dtype_, f64), is_in_range = op("Less", {op("Abs", {given}), wide(overflow)});
    const Name x = out_.where(is_in_range, op("Min", {op("Max", {given, wide(-largest)}), wide(largest)}), given);
    const Name single = through(x, f32), first = through(x, to);
    const Name other = through(op("Sub", {op("Add", {single, single}), first}), to);
    const auto distance = [&](const Name& y) { return op("Abs", {op("Sub", {x, y})}); };
    const Name nearest = out_.where(op("Less", {distance(other), distance(first)}), other, first);
    return out_.cast(nearest, f64, to);
  }

  Name cast(DType to) const {
    const bool exceeds_f32 = dtype_ == f64 || (to == bf16 && is_integer(dtype_) && size_of(dtype_) >= 4);
    if ((to == f16 || to == bf16) && exceeds_f32) return rounded_once(to);
    if (!is_float(dtype_) || !is_integer(to)) return out_.cast(a_, dtype_, to);
    const DType from = widely_supported(dtype_), wide = widely_supported(to);
    const Name x = out_.cast(a_, dtype_, from);
    const Tensor lowest = astype(-HUGE_VAL, to), highest = astype(HUGE_VAL, to);
    const Name is_low = op("LessOrEqual", {x, out_.number(lowest, from)});
    const Name is_high = op("GreaterOrEqual", {x, out_.number(highest, from)});
    const Name within = to == u64 ? out_.cast(out_.cast(x, from, to), to, wide) : out_.cast(x, from, wide);
    Name result = out_.where(op("IsNaN", {x}), out_.number(0, wide), within);
    result = out_.where(is_low, out_.number(lowest, wide), result);
    return out_.cast(out_.where(is_high, out_.number(highest, wide), result), wide, to);
  }

  Name select(DType dtype) const {
    const DType wide = widely_supported(dtype);
    const auto widen = [&](size_t i) { return out_.cast(primitive_.operands[i], dtype, wide); };
    return out_.cast(op("Where", {a_, widen(1), widen(2)}), wide, dtype);
  }

  Name sigmoid() const {
    const Name small = op("Exp", {op("Neg", {op("Abs", {a_})})});
    return op("Div",
              {out_.where(op("GreaterOrEqual", {a_, number(0)}), number(1), small), op("Add", {small, number(1)})});
  }

  // The logarithm of the rounded sum, scaled by what the rounding changed.
  Name log1p() const {
    const Name sum = op("Add", {a_, number(1)}), kept = op("Sub", {sum, number(1)}), log = op("Log", {sum});
    const Name scaled = op("Where", {op("Equal", {kept, a_}), log, op("Mul", {log, op("Div", {a_, kept})})});
    return out_.where(equals(kept, 0), a_, scaled);
  }

  // sin(2x) / 2 sin(x), which stays accurate near the zeros. Where it is 0 / 0, or 2x overflows, the plain
  // 1 - 2 sin(x / 2)^2 serves, which also keeps the result within [-1, 1].
  Name cosine_from_sines() const {
    const auto twice = [&](const Name& x) { return op("Add", {x, x}); };
    const Name ratio = op("Div", {op("Sin", {twice(a_)}), twice(op("Sin", {a_}))});
    const Name half = op("Sin", {op("Mul", {a_, number(0.5)})});
    const Name plain = op("Sub", {number(1), twice(op("Mul", {half, half}))});
    return out_.where(op("Less", {op("Abs", {ratio}), number(1)}), ratio, plain);
  }

  Name atan2() const {
    const auto has_sign = [&](const Name& v) { return op("Or", {is_negative(v), is_negative(op("Reciprocal", {v}))}); };
    const Name y = op("Abs", {a_}), x = op("Abs", {b_});
    const Name diagonal = op("Where", {equals(y, 0), number(0), number(1)});  // for 0 / 0 and inf / inf
    const Name angle = op("Atan", {op("Where", {op("Equal", {y, x}), diagonal, op("Div", {y, x})})});
    const Name upper = op("Where", {has_sign(b_), op("Sub", {number(std::numbers::pi), angle}), angle});
    return op("Where", {has_sign(a_), op("Neg", {upper}), upper});
  }

  // The lowest integer divided by -1 traps in most runtimes.
  Name safe_divisor() const { return op("Where", {equals(b_, -1), number(1), b_}); }
  Name truncated_rest(const Name& divisor) const { return out_.op("Mod", {a_, divisor}, {{"fmod", int64_t{1}}}); }
  // Whether rounding the quotient down differs from rounding it towards zero.
  Name rounds_away(const Name& rest) const {
    return op("And", {op("Not", {equals(rest, 0)}), op("Xor", {is_negative(a_), is_negative(b_)})});
  }

  Name float_mod() const {
    const Name rest = truncated_rest(b_);
    return op("Where", {rounds_away(rest), op("Add", {rest, b_}), rest});
  }

  Name floor_div() const {
    const auto lowered = [&](const Name& quotient, const Name& rest) {
      return op("Sub", {quotient, out_.cast(rounds_away(rest), boolean, dtype_)});
    };
    if (is_float(dtype_)) {
      const Name rest = truncated_rest(b_), quotient = op("Round", {op("Div", {op("Sub", {a_, rest}), b_})});
      return op("Where", {equals(b_, 0), op("Div", {a_, b_}), lowered(quotient, rest)});
    }
    const Name divisor = safe_divisor(), quotient = op("Div", {a_, divisor}), rest = op("Mod", {a_, divisor});
    return op("Where", {equals(b_, -1), op("Neg", {a_}), lowered(quotient, rest)});
  }

  // Runtimes take integer powers in floats, which round where Gyre wraps. This squares once for each bit instead.
  Name integer_pow() const {
    Name power = number(1), square = a_;
    for (int bit = 0; bit < bits() - 1; ++bit) {
      const Name is_clear = equals(op("BitwiseAnd", {b_, number(int64_t{1} << bit)}), 0);
      power = op("Where", {is_clear, power, op("Mul", {power, square})});
      square = op("Mul", {square, square});
    }
    const Name vanishes = op("And", {is_negative(b_), op("Not", {equals(op("Abs", {a_}), 1)})});
    return out_.where(vanishes, number(0), power);
  }

  // 2 to the power b if that is in [0, count), and else `otherwise`. BitShift takes only unsigned types.
  Name power_of_two(int count, int64_t otherwise) const {
    Integers powers(count + 1, otherwise);
    for (int i = 0; i < count; ++i) powers[i] = static_cast<int64_t>(uint64_t{1} << i);
    const Name position = op("Where", {is_within(count), b_, number(count)});
    return op("Gather", {out_.constant(astype(tensor({count + 1}, powers), dtype_)), position});
  }
  Name is_within(int count) const {
    return op("And", {op("GreaterOrEqual", {b_, number(0)}), op("Less", {b_, number(count)})});
  }

  Name shift_right() const {
    const Name divisor = power_of_two(bits() - 1, 1);
    const Name shifted = op("Div", {op("BitwiseAnd", {a_, op("Neg", {divisor})}), divisor});
    return op("Where", {is_within(bits() - 1), shifted, op("Where", {is_negative(a_), number(-1), number(0)})});
  }

  Name bits_left_by_shift() const {
    const Name half = op("Div", {number(INT64_MAX >> (64 - bits())), power_of_two(bits() - 1, 1)});
    const Name lowest = out_.where(equals(b_, bits() - 1), number(1), number(0));
    const Name some = out_.where(is_within(bits() - 1), op("BitwiseOr", {op("Add", {half, half}), number(1)}), lowest);
    return out_.where(equals(b_, 0), number(-1), some);
  }

  Integers reduced_axes() const {
    Integers axes;
    for (int axis = 0; axis < max_rank; ++axis) {
      if (primitive_.node.get<rt::Reduction>().reduces(axis)) axes.push_back(axis);
    }
    return axes;
  }

  Name reduce(const char* name, const Name& x) const {
    const Integers axes = reduced_axes();
    return axes.empty() ? x : out_.op(name, {x, out_.integers(axes)}, {{"keepdims", int64_t{0}}});
  }

  Name any(const Name& x) const {
    return op("Greater", {reduce("ReduceSum", out_.cast(x, boolean, f32)), out_.number(0, f32)});
  }

  Name extreme_by_position(const char* finder) const {
    Name x = a_;
    const Integers axes = reduced_axes();
    for (const int64_t axis : axes) {
      x = out_.op("GatherElements", {x, out_.op(finder, {x}, {{"axis", axis}})}, {{"axis", axis}});
    }
    return axes.empty() ? x : op("Squeeze", {x, out_.integers(axes)});
  }

  Name extreme(const char* name, const char* finder) const {
    if (dtype_ == i64) return extreme_by_position(finder);
    const Name result = reduce(name, a_);
    return is_float(dtype_) ? op("Where", {any(op("IsNaN", {a_})), number(NAN), result}) : result;
  }

  Name position_of(const char* name) const {
    const auto& reduction = primitive_.node.get<rt::Reduction>();
    const Attributes along = {{"axis", int64_t{std::countr_zero(reduction.axes)}}, {"keepdims", int64_t{0}}};
    Name position = out_.op(name, {a_}, along);
    if (is_float(dtype_)) {
      const Name is_nan = op("IsNaN", {a_});
      position = op("Where", {any(is_nan), out_.op("ArgMax", {out_.cast(is_nan, boolean, f32)}, along), position});
    }
    return out_.cast(position, i64, reduction.index_dtype);
  }

  Writer& out_;
  const Primitive& primitive_;
  DType dtype_;
  const Name& a_;
  const Name& b_;
};

}  // namespace

Name spell_arithmetic(Writer& out, const Primitive& primitive) { return Arithmetic(out, primitive).spell(); }

}  // namespace gyre::onnx
