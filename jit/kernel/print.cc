#include "jit/kernel/print.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <string_view>

namespace gyre::kir {
namespace {

constexpr auto op_names = std::to_array<std::string_view>(
    {"constant",   "argument", "frame",      "routine",    "neg",         "abs",          "sqrt",
     "floor",      "ceil",     "round",      "trunc",      "add",         "sub",          "mul",
     "div",        "mul_high", "mul_halves", "min",        "max",         "min_unsigned", "and",
     "or",         "xor",      "and_not",    "logic",      "shift_left",  "shift_right",  "shift_right_unsigned",
     "scaled_add", "scale",    "fma",        "compare",    "any",         "count",        "select",
     "blend",      "convert",  "bitcast",    "splat",      "splat_lane",  "extract",      "insert",
     "swap_lanes", "permute",  "compress",   "part",       "join_halves", "pack",         "load",
     "store",      "prefetch", "fail_if",    "wrap_index", "call",        "loop",         "exit_if",
     "end",        "if",       "else",       "end",        "carry",       "phi"});
static_assert(op_names.size() == static_cast<size_t>(Op::phi) + 1);

constexpr auto elem_names = std::to_array<std::string_view>({"i32", "i64", "f32", "f64", "mask32", "mask64"});
constexpr auto compare_names = std::to_array<std::string_view>({".eq", ".ne", ".lt", ".le", ".ult", ".unordered"});
constexpr auto packing_names = std::to_array<std::string_view>({"", ".i8", ".u8", ".i16", ".u16"});
constexpr auto negation_names = std::to_array<std::string_view>({"", ".neg_product", ".neg_addend", ".neg_both"});

std::string type_text(Type type) {
  const std::string_view elem = elem_names[static_cast<size_t>(type.elem)];
  return type.lanes == 1 ? std::string(elem) : fmt::format("{}x{}", elem, type.lanes);
}

std::string lane_text(Elem elem, uint64_t bits) {
  if (elem == Elem::f32) return fmt::format("{}", std::bit_cast<float>(static_cast<uint32_t>(bits)));
  if (elem == Elem::f64) return fmt::format("{}", std::bit_cast<double>(bits));
  return std::to_string(static_cast<int64_t>(bits));
}

std::string value_text(const Routine& routine, Value value) {
  const Instruction& made = routine[value];
  if (made.op != Op::constant) return fmt::format("v{}", index_of(value));
  if (is_uniform_constant(made)) return lane_text(made.type.elem, made.number);
  std::string text;
  for (int lane = 0; lane < made.type.lanes; ++lane) {
    text += (lane == 0 ? "{" : " ") + lane_text(made.type.elem, routine.lane_bits[made.number][lane]);
  }
  return text + "}";
}

std::string address_text(const Routine& routine, const Instruction& instruction) {
  const Value base = instruction.operands[base_operand], index = instruction.operands[index_operand];
  std::string text = "[" + (base == Value::none ? "frame" : value_text(routine, base));
  if (index != Value::none) text += fmt::format(" + {} * {}", value_text(routine, index), 1 << instruction.shift);
  if (instruction.number != 0) text += fmt::format(" + {}", instruction.number);
  return text + "]";
}

std::string modifier_text(const Instruction& instruction) {
  switch (instruction.op) {
    case Op::compare:
      return std::string(compare_names[instruction.variant]);
    case Op::load:
    case Op::store:
    case Op::pack:
      return std::string(packing_names[instruction.variant]);
    case Op::fma:
      return std::string(negation_names[instruction.variant]);
    case Op::any:
      return instruction.variant != 0 ? ".false" : "";
    case Op::begin_if:
      return instruction.variant != 0 ? ".rare" : "";
    case Op::blend:
    case Op::logic:
      return fmt::format(".{:#b}", instruction.variant);
    case Op::scaled_add:
      return fmt::format(".{}", 1 << instruction.shift);
    case Op::splat_lane:
    case Op::extract:
    case Op::insert:
    case Op::swap_lanes:
    case Op::part:
      return fmt::format(".{}", instruction.lane);
    case Op::routine:
    case Op::fail_if:
    case Op::wrap_index:
      return fmt::format(".{}", instruction.number);
    default:
      return is_maskable(instruction.op) && instruction.variant == zero_the_rest ? ".else_zero" : "";
  }
}

std::string instruction_text(const Routine& routine, Value value) {
  const Instruction& instruction = routine[value];
  std::string text;
  if (has_result(instruction)) text = fmt::format("v{}: {} = ", index_of(value), type_text(instruction.type));
  if (instruction.to_flags) text = instruction.inverted ? "flags = not " : "flags = ";
  if (instruction.inverted && !instruction.to_flags) text += "not ";
  text += op_names[static_cast<size_t>(instruction.op)];
  text += modifier_text(instruction);

  std::string_view separator = " ";
  auto add = [&](const std::string& operand) {
    text += separator;
    text += operand;
    separator = ", ";
  };
  for (int i = 0; i < base_operand; ++i) {
    if (instruction.folded == i) add(address_text(routine, instruction));
    if (instruction.operands[i] != Value::none) add(value_text(routine, instruction.operands[i]));
    if (instruction.folded == i && instruction.by_lane) text += ".splat";
    if (i == 1 && instruction.by_lane && instruction.folded < 0) text += fmt::format("[{}]", instruction.lane);
  }
  if (instruction.op == Op::load || instruction.op == Op::store || instruction.op == Op::prefetch) {
    add(address_text(routine, instruction));
  }
  return text;
}

}  // namespace

std::string to_string(const Routine& routine) {
  std::string text;
  size_t depth = 1;
  for (size_t position = 0; position < routine.code.size(); ++position) {
    const Op op = routine.code[position].op;
    if (op == Op::constant) continue;
    if (op == Op::end_loop || op == Op::begin_else || op == Op::end_if) --depth;
    text.append(2 * depth, ' ');
    text += instruction_text(routine, static_cast<Value>(position)) + '\n';
    if (op == Op::begin_loop || op == Op::begin_if || op == Op::begin_else) ++depth;
  }
  return text;
}

}  // namespace gyre::kir
