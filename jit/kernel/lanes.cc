// The builder's operations that move values between lanes.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>

#include "jit/kernel/builder.h"
#include "jit/kernel/legaliser.h"
#include "jit/kernel/placement.h"
#include "runtime/log.h"

namespace gyre::kir {

Value Builder::lane_op(Op op, Type type, int lane, Value a, Value b) {
  rt::ensure(bytes_of(type) <= target().vector_bytes, "kernel IR: a result is wider than a register");
  return placement_->pure({.op = op,
                           .type = type,
                           .from = a == Value::none ? type : this->type(a),
                           .lane = static_cast<uint8_t>(lane),
                           .operands = operands_of(a, b)});
}

Value Builder::splat_mask(Value scalar, Type to) {
  if (to.lanes == 1) return scalar;
  if (const Value opposite = complement_of(scalar); opposite != Value::none) {
    return unary(Unary::bit_not, splat_mask(opposite, to));
  }
  return bitcast(splat(bitcast(scalar, integer_like(to.elem)), to.lanes), to.elem);
}

Value Builder::splat(Value scalar, int lanes) {
  const Type from = type(scalar), result = {from.elem, static_cast<uint8_t>(lanes)};
  if (from == result) return scalar;
  rt::ensure(from.lanes == 1, "kernel IR: splat takes a scalar");
  if (is_constant(scalar)) return bits(result, bits_of(scalar)[0]);
  if (is_mask(from.elem)) return splat_mask(scalar, result);

  const Instruction made = definition(scalar);
  if (made.op == Op::neg && is_float(from.elem)) return unary(Unary::neg, splat(made.operands[0], lanes));
  if (made.op == Op::extract) return splat_lane(made.operands[0], made.lane, lanes);
  return pure(Op::splat, result, scalar);
}

Value Builder::splat_lane(Value vector, int lane, int lanes) {
  const Type from = type(vector), result = {from.elem, static_cast<uint8_t>(lanes)};
  rt::ensure(lane >= 0 && lane < from.lanes, "kernel IR: no such lane");
  if (lanes == 1) return extract(vector, lane);
  if (from.lanes == 1) return splat(vector, lanes);
  if (is_constant(vector)) return bits(result, bits_of(vector)[lane]);
  if (in_mask_register(from) || in_mask_register(result)) {
    return bitcast(splat_lane(bitcast(vector, integer_like(from.elem)), lane, lanes), from.elem);
  }

  const Instruction made = definition(vector);
  if (made.op == Op::splat) return splat(made.operands[0], lanes);
  if (made.op == Op::splat_lane) return splat_lane(made.operands[0], made.lane, lanes);
  if (made.op == Op::insert && made.lane == lane) return splat(made.operands[1], lanes);
  if (made.op == Op::insert) return splat_lane(made.operands[0], lane, lanes);
  return lane_op(Op::splat_lane, result, lane, vector);
}

Value Builder::extract(Value vector, int lane) {
  const Type from = type(vector);
  rt::ensure(lane >= 0 && lane < from.lanes, "kernel IR: no such lane");
  if (from.lanes == 1) return vector;
  if (is_constant(vector)) return bits({from.elem}, bits_of(vector)[lane]);
  if (is_mask(from.elem)) return convert(extract(bitcast(vector, integer_like(from.elem)), lane), Elem::mask32);

  const int half = from.lanes / 2;
  const Instruction made = definition(vector);
  if (made.op == Op::splat) return made.operands[0];
  if (made.op == Op::splat_lane) return extract(made.operands[0], made.lane);
  if (made.op == Op::insert) return made.lane == lane ? made.operands[1] : extract(made.operands[0], lane);
  if (made.op == Op::blend) return extract(made.operands[(made.variant >> lane) & 1], lane);
  if (made.op == Op::select && is_constant(made.operands[0]))
    return extract(made.operands[bits_of(made.operands[0])[lane] != 0 ? 1 : 2], lane);
  if (made.op == Op::join_halves) return extract(made.operands[lane / half], lane % half);
  if (const Type part = part_of(from); lane >= part.lanes) {
    return extract(lane_op(Op::part, part, lane / part.lanes, vector), lane % part.lanes);
  }
  return lane_op(Op::extract, {from.elem}, lane, vector);
}

Value Builder::insert(Value vector, int lane, Value scalar) {
  const Type type = this->type(vector);
  rt::ensure(lane >= 0 && lane < type.lanes, "kernel IR: no such lane");
  scalar = conform(scalar, {is_mask(type.elem) ? Elem::mask32 : type.elem});
  if (type.lanes == 1) return scalar;
  if (is_mask(type.elem)) {
    const Elem number = integer_like(type.elem);
    return bitcast(insert(bitcast(vector, number), lane, bitcast(scalar, number)), type.elem);
  }
  if (is_constant(vector) && is_constant(scalar)) {
    LaneBits changed = bits_of(vector);
    changed[lane] = bits_of(scalar)[0];
    return lanes(type, changed);
  }
  if (bytes_of(type) <= part_bytes) return lane_op(Op::insert, type, lane, vector, scalar);
  return select(mask_where(type, [&](int each) { return each == lane; }), splat(scalar, type.lanes), vector);
}

Value Builder::join(Value low, Value high) {
  const Type half = type(low);
  rt::ensure(half == type(high) && bytes_of(half) >= part_bytes && !is_mask(half.elem), "kernel IR: no such halves");
  return pure(Op::join_halves, {half.elem, static_cast<uint8_t>(2 * half.lanes)}, low, high);
}

Value Builder::join_parts(Type type, int first, absl::FunctionRef<Value(int)> make_part) {
  if (bytes_of(type) <= part_bytes) return make_part(first);
  const Type half = {type.elem, static_cast<uint8_t>(type.lanes / 2)};
  const Value low = join_parts(half, first, make_part);
  return join(low, join_parts(half, first + half.lanes, make_part));
}

Value Builder::swap_lanes(Value vector, int distance) {
  const Type type = this->type(vector);
  rt::ensure(std::has_single_bit(static_cast<unsigned>(distance)) && distance < type.lanes, "kernel IR: no such lane");
  if (is_constant(vector)) {
    const LaneBits before = bits_of(vector);
    LaneBits after = {};
    for (int lane = 0; lane < type.lanes; ++lane) after[lane] = before[lane ^ distance];
    return lanes(type, after);
  }
  if (in_mask_register(type)) return bitcast(swap_lanes(bitcast(vector, integer_like(type.elem)), distance), type.elem);
  const Op made = definition(vector).op;
  return made == Op::splat || made == Op::splat_lane ? vector : lane_op(Op::swap_lanes, type, distance, vector);
}

Value Builder::permute(Value vector, absl::Span<const int> sources) {
  const Type from = type(vector), result = {from.elem, static_cast<uint8_t>(sources.size())};
  const auto* wanted = std::ranges::find_if(sources, [](int source) { return source >= 0; });
  rt::ensure(!is_mask(from.elem) && wanted != sources.end(), "kernel IR: permute takes some lanes of numbers");
  if (from.lanes == 1 || std::ranges::all_of(sources, [&](int source) { return source < 0 || source == *wanted; })) {
    if (from != result || *wanted != wanted - sources.begin()) return splat_lane(vector, *wanted, result.lanes);
  }

  // Free lanes continue a rotation, so that parts of one are the same instruction.
  const int turn = *wanted - static_cast<int>(wanted - sources.begin()), width = bytes_of(from.elem);
  LaneBits control = {}, moved = {};
  bool is_run = true, crosses_parts = false;
  for (int lane = 0; lane < result.lanes; ++lane) {
    const int source = sources[lane] >= 0 ? sources[lane] : (lane + turn) & (from.lanes - 1);
    is_run &= source == lane + turn;
    crosses_parts |= source * width / part_bytes != lane * width / part_bytes;
    if (is_constant(vector)) moved[lane] = bits_of(vector)[source];
    for (int part = 0; part < width / 4; ++part) {
      const uint64_t word = source * width / 4 + part;
      control[lane * width / 4 + part] = legaliser().permute_control(word);
    }
  }
  if (is_run && from == result) return vector;
  if (is_constant(vector)) return lanes(result, moved);
  if (is_run && bytes_of(result) >= part_bytes && turn % result.lanes == 0)
    return turn == 0 ? pure(Op::bitcast, result, vector) : lane_op(Op::part, result, turn / result.lanes, vector);
  const auto words =
      static_cast<uint8_t>(std::max({part_bytes, bytes_of(result), crosses_parts ? bytes_of(from) : 0}) / 4);
  return lane_op(Op::permute, result, crosses_parts ? 1 : 0, vector, lanes({Elem::i32, words}, control));
}

Value Builder::any(Value mask) {
  const Type from = type(mask);
  rt::ensure(is_mask(from.elem), "kernel IR: any takes a mask");
  if (from.lanes == 1) return mask;
  if (is_constant(mask)) return integer({Elem::mask32}, integer_of(mask).value_or(1));
  if (const Instruction made = definition(mask); made.op == Op::convert) return any(made.operands[0]);
  const Value opposite = complement_of(mask);
  return placement_->pure({.op = Op::any,
                           .type = {Elem::mask32},
                           .from = from,
                           .variant = opposite != Value::none,
                           .operands = operands_of(opposite != Value::none ? opposite : mask)});
}

Value Builder::first_lanes(Type type, Value count) {
  const Type numbers = {integer_like(type.elem), type.lanes};
  LaneBits lane_numbers;
  std::iota(lane_numbers.begin(), lane_numbers.end(), 0);
  return compare(Compare::less, lanes(numbers, lane_numbers), convert(count, numbers.elem));
}

Value Builder::compress(Value mask, Value vector) {
  const Type type = this->type(vector), lined_up = {mask_like(type.elem), type.lanes};
  rt::ensure(in_mask_register(lined_up) && !is_mask(type.elem), "kernel IR: compress takes 64 bytes of numbers");
  return pure(Op::compress, type, conform(mask, lined_up), vector);
}

Value Builder::count_true(Value mask) {
  rt::ensure(in_mask_register(type(mask)), "kernel IR: count_true takes the mask of 64 bytes");
  return pure(Op::count, {Elem::i64}, mask);
}

}  // namespace gyre::kir
