// The builder's constants, and what its other files share.
#include "jit/kernel/builder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "jit/kernel/placement.h"
#include "runtime/log.h"

namespace gyre::kir {

Builder::Builder(const compiler::Target& target) : placement_(std::make_unique<Placement>(target)) {}
Builder::Builder(Builder&&) noexcept = default;
Builder& Builder::operator=(Builder&&) noexcept = default;
Builder::~Builder() = default;

const compiler::Target& Builder::target() const { return placement_->function().target; }
Value Builder::argument() const { return placement_->scope(0).body.front(); }

Type Builder::type(Value value) const {
  rt::ensure(value != Value::none, "kernel IR: an operand is missing");
  return (*placement_)[value].type;
}

Value Builder::integer(Type type, int64_t value) {
  return is_float(type.elem) ? real(type, static_cast<double>(value)) : bits(type, value);
}

Value Builder::real(Type type, double value) {
  if (type.elem == Elem::f32) return bits(type, std::bit_cast<uint32_t>(static_cast<float>(value)));
  if (type.elem == Elem::f64) return bits(type, std::bit_cast<uint64_t>(value));
  return bits(type, is_mask(type.elem) ? value != 0 : static_cast<int64_t>(value));
}

Value Builder::bits(Type type, uint64_t bits) {
  if (is_mask(type.elem)) {
    if (type.lanes == 1) type.elem = Elem::mask32;
    if (bits != 0) bits = type.lanes == 1 ? 1 : ~uint64_t{0};
  }
  rt::ensure(bytes_of(type) <= target().vector_bytes, "kernel IR: a constant is wider than a register");
  return placement_->constant({.op = Op::constant, .type = type, .number = sign_extend(type.elem, bits)});
}

Value Builder::lanes(Type type, absl::Span<const uint64_t> bits) {
  rt::ensure(bits.size() >= type.lanes && bytes_of(type) <= target().vector_bytes, "kernel IR: bad constant lanes");
  LaneBits lanes = {};
  for (int i = 0; i < type.lanes; ++i)
    lanes[i] = is_mask(type.elem) ? -int64_t{bits[i] != 0} : sign_extend(type.elem, bits[i]);
  if (std::count(lanes.begin(), lanes.begin() + type.lanes, lanes[0]) == type.lanes) return this->bits(type, lanes[0]);

  // Only recent patterns are shared, which keeps the search short.
  constexpr size_t recent = 32;
  std::vector<LaneBits>& table = placement_->function().lane_bits;
  auto entry = std::find(table.end() - std::min(recent, table.size()), table.end(), lanes);
  if (entry == table.end()) entry = table.insert(entry, lanes);
  return placement_->constant({.op = Op::constant, .type = type, .variant = 1, .number = entry - table.begin()});
}

Value Builder::mask_where(Type type, absl::FunctionRef<bool(int)> is_true) {
  LaneBits truths = {};
  for (int lane = 0; lane < type.lanes; ++lane) truths[lane] = is_true(lane) ? 1 : 0;
  return lanes({mask_like(type.elem), type.lanes}, truths);
}

std::optional<int64_t> Builder::integer_of(Value value) const {
  const Instruction& instruction = (*placement_)[value];
  if (!is_uniform_constant(instruction) || is_float(instruction.type.elem)) return std::nullopt;
  return is_mask(instruction.type.elem) ? instruction.number & 1 : instruction.number;
}

std::optional<double> Builder::real_of(Value value) const {
  const Instruction& instruction = (*placement_)[value];
  if (!is_uniform_constant(instruction) || !is_float(instruction.type.elem)) return std::nullopt;
  if (instruction.type.elem == Elem::f64) return std::bit_cast<double>(instruction.number);
  return std::bit_cast<float>(static_cast<uint32_t>(instruction.number));
}

bool Builder::is_constant(Value value) const { return (*placement_)[value].op == Op::constant; }

LaneBits Builder::bits_of(Value constant) const {
  const Instruction& instruction = (*placement_)[constant];
  if (!is_uniform_constant(instruction)) return placement_->function().lane_bits[instruction.number];
  LaneBits lanes;
  lanes.fill(instruction.number);
  return lanes;
}

// A result of a finished loop is opaque: using its operands instead would keep them alive through every trip.
Instruction Builder::definition(Value value) const {
  return placement_->is_open(value) ? (*placement_)[value] : Instruction{.op = Op::phi, .type = type(value)};
}

Value Builder::pure(Op op, Type type, Value a, Value b, Value c) {
  rt::ensure(bytes_of(type) <= target().vector_bytes, "kernel IR: a result is wider than a register");
  return placement_->pure({.op = op, .type = type, .from = this->type(a), .operands = operands_of(a, b, c)});
}

Value Builder::integer_for(Value like, int64_t value) { return integer(type(like), value); }

Type Builder::common_type(Value a, Value b) const {
  const Type first = type(a), second = type(b);
  return second.lanes > first.lanes || (second.lanes == first.lanes && is_constant(a)) ? second : first;
}

Value Builder::conform(Value value, Type to) {
  const Type from = type(value);
  if (from == to) return value;
  if (is_mask(from.elem) && is_mask(to.elem)) {
    value = from.lanes == 1 ? splat_mask(value, to) : convert(value, to.elem);
  } else if (from.lanes == 1) {
    value = splat(value, to.lanes);
  }
  rt::ensure(type(value) == to, "kernel IR: the operands of an instruction differ in type");
  return value;
}

Function Builder::finish() && {
  rt::ensure(depth() == 0, "kernel IR: a scope is still open");
  Placement::Scope entry = placement_->close();
  placement_->function().bodies.push_back({std::move(entry.body), entry.stack_bytes});
  return std::move(placement_->function());
}

}  // namespace gyre::kir
