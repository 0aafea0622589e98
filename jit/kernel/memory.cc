// The builder's loads and stores.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "jit/kernel/builder.h"
#include "jit/kernel/legaliser.h"
#include "jit/kernel/placement.h"
#include "runtime/log.h"

namespace gyre::kir {
namespace {

constexpr Type pointer_type = {Elem::i64};

int64_t wrapping_product(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) * b); }
int64_t wrapping_sum(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); }

}  // namespace

// Moves constants into the offset, and what does not change in the innermost loop into the base.
Address Builder::simplify_address(Address address) {
  auto& [base, offset, index, scale] = address;
  rt::ensure(type(base) == pointer_type && (index == Value::none || type(index) == pointer_type),
             "kernel IR: an address is made of scalar i64");
  auto absorb = [&](Value term) {
    base = binary(Binary::add, base, binary(Binary::mul, term, integer_for(term, scale)));
  };

  while (index != Value::none) {
    const Instruction made = definition(index);
    const auto [a, b] = std::pair(made.operands[0], made.operands[1]);
    const bool has_number = b != Value::none && is_constant(b);
    const int64_t number = has_number ? bits_of(b)[0] : 0;
    if (made.op == Op::constant || scale == 0) {
      offset = wrapping_sum(offset, wrapping_product(made.number, scale));
      index = Value::none;
    } else if (made.op == Op::add && has_number) {
      offset = wrapping_sum(offset, wrapping_product(number, scale));
      index = a;
    } else if ((made.op == Op::mul || made.op == Op::shift_left) && has_number) {
      scale = wrapping_product(scale, made.op == Op::mul ? number : int64_t{1} << number);
      index = a;
    } else if (!placement_->is_invariant(base)) {
      break;
    } else if (placement_->is_invariant(index)) {
      absorb(std::exchange(index, Value::none));
    } else if (made.op == Op::add && (placement_->is_invariant(a) || placement_->is_invariant(b))) {
      index = placement_->is_invariant(a) ? b : a;
      absorb(index == a ? b : a);
    } else {
      break;
    }
  }
  if (const Instruction made = definition(base); made.op == Op::add && is_constant(made.operands[1])) {
    offset = wrapping_sum(offset, *integer_of(made.operands[1]));
    base = made.operands[0];
  }
  return address;
}

Value Builder::pointer(const Address& address) {
  const auto [base, offset, index, scale] = address;
  const Value start = binary(Binary::add, base, integer(pointer_type, offset));
  return index == Value::none ? start
                              : binary(Binary::add, start, binary(Binary::mul, index, integer(pointer_type, scale)));
}

Instruction Builder::access(Op op, Type type, const Address& address, Packing packing) {
  rt::ensure(packing == Packing::whole || type.elem == Elem::i32, "kernel IR: only i32 lanes are packed");
  rt::ensure(bytes_of(type) <= target().vector_bytes, "kernel IR: an access is wider than a register");
  const int bytes = bytes_in_memory(type.elem, packing) * type.lanes;
  const auto [base, offset, index, scale] = legaliser().address(*this, simplify_address(address), bytes);
  Instruction instruction{.op = op, .type = type, .variant = static_cast<uint8_t>(packing), .number = offset};
  instruction.operands[base_operand] = base;
  instruction.operands[index_operand] = index;
  if (index != Value::none) instruction.shift = std::countr_zero(static_cast<uint64_t>(scale));
  return instruction;
}

Address Builder::stack_slot(int bytes) {
  Placement::Scope& routine = placement_->innermost_routine();
  const int offset = routine.stack_bytes, unit = target().vector_bytes;
  routine.stack_bytes += (std::max(bytes, 1) + unit - 1) / unit * unit;
  return {routine.frame, offset};
}

Value Builder::load(Type type, const Address& from, Packing packing) {
  rt::ensure(!is_mask(type.elem), "kernel IR: a mask in memory");
  return placement_->pinned(access(Op::load, type, from, packing));
}

Value Builder::load_fixed(Type type, const Address& from) {
  return placement_->pure(access(Op::load, type, from, Packing::whole));
}

// Instruction selection joins the load to the splat or the insert.
Value Builder::load_splat(Type type, const Address& from, Packing packing) {
  return splat(load({type.elem}, from, packing), type.lanes);
}

Value Builder::load_lane(Value vector, int lane, const Address& from, Packing packing) {
  return insert(vector, lane, load({type(vector).elem}, from, packing));
}

// Each part of a register is a square of its own, which a round of exchanges for each bit of the lane transposes.
Values Builder::load_columns(Type type, const Address& from, int64_t row_bytes) {
  const Type square = part_of(type);
  const auto load_row = [&](int row) {
    return load(square,
                {from.base, wrapping_sum(from.offset, wrapping_product(row, row_bytes)), from.index, from.scale});
  };
  Values rows;
  for (int row = 0; row < square.lanes; ++row) rows.push_back(join_parts(type, row, load_row));
  for (int bit = 1; bit < square.lanes; bit *= 2) {
    const Value mask = mask_where(type, [&](int lane) { return (lane & bit) != 0; });
    for (int row = 0; row < square.lanes; ++row) {
      if ((row & bit) != 0) continue;
      const Value upper = rows[row], lower = rows[row + bit];
      rows[row] = select(mask, swap_lanes(lower, bit), upper);
      rows[row + bit] = select(mask, lower, swap_lanes(upper, bit));
    }
  }
  return rows;
}

// Lane i of the result is at the index in lane first + i * step. Indices count in `from.scale`.
Value Builder::gather_lanes(Type type, Address from, Value indices, int first, int step, Packing packing) {
  // Gathers at neighbouring indices share them. A positive addend cannot have wrapped, as the sum is not negative.
  if (const Instruction made = definition(indices); made.op == Op::add && integer_of(made.operands[1]) > 0) {
    from.offset = wrapping_sum(from.offset, wrapping_product(*integer_of(made.operands[1]), from.scale));
    indices = made.operands[0];
  }
  if (!target().can.index_and_offset) from.base = pointer({from.base, std::exchange(from.offset, 0)});
  const auto element = [&](int lane) {
    from.index = legaliser().lane_as_index(*this, indices, first + lane * step);
    return load({type.elem}, from, packing);
  };
  if (type.lanes == 1) return element(0);
  const Type part = part_of(type);
  const auto assemble = [&](int start) {
    Value vector = Value::none;
    for (int lane = 0; lane < part.lanes; ++lane)
      vector = lane_op(Op::insert, part, lane, vector, element(start + lane));
    return vector;
  };
  return join_parts(type, 0, assemble);
}

Value Builder::gather(Elem elem, const Address& from, Value indices, Packing packing) {
  const Address at = simplify_address(from);
  const Address table{pointer({at.base, 0, at.index, at.scale}), at.offset, Value::none,
                      bytes_in_memory(elem, packing)};
  return gather_lanes({elem, type(indices).lanes}, table, indices, 0, 1, packing);
}

std::pair<Value, Value> Builder::gather_pairs(Elem elem, const Address& from, Value indices) {
  const Address at = simplify_address(from);
  const Address table{pointer({at.base, 0, at.index, at.scale}), at.offset, Value::none, bytes_of(elem)};
  const Type result = {elem, type(indices).lanes}, pairs = {Elem::f64, static_cast<uint8_t>(result.lanes / 2)};
  const Value even =
      pure(Op::bitcast, result, gather_lanes(pairs, table, indices, 0, 2, Packing::whole));  // a0 b0 a2 b2
  const Value odd =
      pure(Op::bitcast, result, gather_lanes(pairs, table, indices, 1, 2, Packing::whole));  // a1 b1 a3 b3
  const Value is_odd = mask_where(result, [](int lane) { return lane % 2 == 1; });
  return {select(is_odd, swap_lanes(odd, 1), even), select(is_odd, odd, swap_lanes(even, 1))};
}

// A mask register serves a vector of any width.
Value Builder::access_mask(Type type, Value count) {
  rt::ensure(target().mask_registers > 0 && type.lanes > 1, "kernel IR: a partial access needs a vector and a mask");
  return first_lanes({type.elem, static_cast<uint8_t>(target().vector_bytes / bytes_of(type.elem))}, count);
}

Value Builder::load_first(Value count, Value rest, const Address& from, Packing packing) {
  rt::ensure(!is_mask(type(rest).elem), "kernel IR: a mask in memory");
  Instruction instruction = access(Op::load, type(rest), from, packing);
  instruction.operands[0] = rest;
  instruction.operands[mask_operand] = access_mask(type(rest), count);
  return placement_->pinned(instruction);
}

void Builder::store_first(Value count, const Address& to, Value value, Packing packing) {
  store_under(access_mask(type(value), count), to, value, packing);
}

void Builder::store(const Address& to, Value value, Packing packing) { store_under(Value::none, to, value, packing); }

void Builder::store_under(Value mask, const Address& to, Value value, Packing packing) {
  const Type type = this->type(value);
  rt::ensure(!is_mask(type.elem), "kernel IR: a mask in memory");
  Instruction instruction = access(Op::store, type, to, packing);
  if (packing != Packing::whole && type.lanes > 1) {
    value = placement_->pure(
        {.op = Op::pack, .type = type, .variant = instruction.variant, .operands = operands_of(value)});
  }
  instruction.operands[0] = value;
  instruction.operands[mask_operand] = mask;
  placement_->pinned(instruction);
}

void Builder::prefetch(const Address& address) {
  placement_->pinned(access(Op::prefetch, pointer_type, address, Packing::whole));
}

}  // namespace gyre::kir
