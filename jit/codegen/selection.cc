// The walk runs backwards, so that an instruction absorbs its operands' definitions before those are reached, and by
// then they are known to be unused.
#include "jit/codegen/selection.h"

#include <algorithm>
#include <utility>

namespace gyre::kir {
namespace {

// A load that moved further would hold on to its address's registers for too long.
constexpr int furthest_fold = 64;

class Selector {
 public:
  Selector(Function& function, ConstraintsOf constraints_of)
      : function_(function), constraints_of_(constraints_of), facts_(function.instructions.size()) {
    zero_ = add({.op = Op::constant, .type = {Elem::mask32}});
  }

  Routine select(const Body& body) {
    survey(body);
    std::vector<Value> order;
    order.reserve(body.order.size() + body.order.size() / 4);
    for (auto next = body.order.rbegin(); next != body.order.rend(); ++next) {
      const Value value = *next;
      if (facts(value).uses == 0 && !has_effect(function_[value].op)) continue;
      order.push_back(value);
      if (tests_a_scalar_mask(function_[value])) order.push_back(split_off_test(value));
      absorb_operands(order.back());
    }
    std::ranges::reverse(order);
    return number(order, body.stack_bytes);
  }

 private:
  struct Facts {
    int uses = 0;
    int position = 0;
    int block = 0;    // changes where a loop or an arm begins or ends
    int stretch = 0;  // also changes where memory does
    Value number = Value::none;
  };

  Facts& facts(Value value) { return facts_[index_of(value)]; }

  const compiler::Capabilities& can() const { return function_.target.can; }

  // Whether `value` is made by `op` for `user` alone, and as often.
  bool is_only_for(Value value, Value user, Op op) {
    return function_[value].op == op && facts(value).uses == 1 && facts(value).block == facts(user).block;
  }

  Value add(const Instruction& instruction) {
    function_.instructions.push_back(instruction);
    facts_.emplace_back();
    return static_cast<Value>(facts_.size() - 1);
  }

  void survey(const Body& body) {
    Facts here;
    for (Value value : body.order) {
      const Instruction& instruction = function_[value];
      const bool ends_block = is_control(instruction.op) && instruction.op != Op::exit_if;
      facts(value).position = ++here.position;
      facts(value).block = here.block;
      facts(value).stretch = here.stretch;
      here.block += ends_block;
      here.stretch += ends_block || instruction.op == Op::store || instruction.op == Op::call;
      for (Value operand : instruction.operands) acquire(operand);
    }
  }

  Value acquire(Value value) {
    if (value != Value::none) ++facts(value).uses;
    return value;
  }

  void release(Value value) {
    for (released_.push_back(value); !released_.empty();) {
      const Value last = released_.back();
      released_.pop_back();
      if (last == Value::none || --facts(last).uses > 0 || has_effect(function_[last].op)) continue;
      released_.insert(released_.end(), function_[last].operands.begin(), function_[last].operands.end());
    }
  }

  void replace(Value& operand, Value with) { release(std::exchange(operand, acquire(with))); }

  bool tests_a_scalar_mask(const Instruction& instruction) const {
    const Op op = instruction.op;
    return op == Op::exit_if || op == Op::begin_if || op == Op::fail_if ||
           (op == Op::select && in_general_register(function_[instruction.operands[0]].type));
  }

  // Replaces the user's mask with flags, which a copy of the mask's compare sets just ahead of it.
  Value split_off_test(Value user) {
    Value mask = function_[user].operands[0];
    auto is_near = [&](Value value) { return facts(value).block == facts(user).block; };
    const Instruction& outer = function_[mask];
    const bool inverted = outer.op == Op::bit_xor && is_near(mask) &&
                          is_uniform_constant(function_[outer.operands[1]]) && function_[outer.operands[1]].number == 1;
    if (inverted) mask = outer.operands[0];

    Instruction test = function_[mask];
    if ((test.op != Op::compare && test.op != Op::any) || !is_near(mask)) {
      test = {.op = Op::compare,
              .type = {Elem::mask32},
              .from = {Elem::mask32},
              .variant = static_cast<uint8_t>(Compare::not_equal),
              .operands = operands_of(mask, zero_)};
    }
    test.to_flags = true;
    test.inverted = inverted;
    for (Value operand : test.operands) acquire(operand);
    replace(function_[user].operands[0], Value::none);
    const Value value = add(test);
    facts(value) = facts(user);
    return value;
  }

  void absorb_operands(Value value) {
    Instruction& instruction = function_[value];
    if (instruction.op == Op::select && takes_mask_registers(instruction.type)) absorb_masked_op(value);
    if (is_bitwise(instruction.op) && !is_masked(instruction) && takes_mask_registers(instruction.type))
      absorb_logic(value);
    if (is_bitwise(instruction.op) && in_mask_register(instruction.type)) absorb_compare(value);
    const bool multiplies = instruction.op == Op::fma || instruction.op == Op::mul;
    if (multiplies && can().multiply_by_lane && is_float(instruction.type.elem)) absorb_splat(instruction);
    if (instruction.op == Op::add && in_general_register(instruction.type)) absorb_shift(value);
    if (instruction.op == Op::add && in_general_register(instruction.type) && can().multiply_add_integers)
      absorb_product(value);
    if (instruction.op == Op::convert && instruction.type == Type{Elem::i64} && can().extend_lane)
      absorb_extract(value);
    absorb_load(value);
    Value& base = instruction.operands[base_operand];
    if (base != Value::none && function_[base].op == Op::frame) replace(base, Value::none);
  }

  static bool takes_mask_registers(Type type) {
    return !is_mask(type.elem) && in_mask_register({mask_like(type.elem), type.lanes});
  }
  static bool is_bitwise(Op op) {
    return op == Op::bit_and || op == Op::bit_or || op == Op::bit_xor || op == Op::and_not;
  }

  // select(mask, op(a, b), a), and the same with zero for the last.
  void absorb_masked_op(Value value) {
    const auto [mask, made, rest, base, index] = function_[value].operands;
    Instruction masked = function_[made];
    if (!is_maskable(masked.op) || masked.type != function_[value].type || !is_only_for(made, value, masked.op)) return;
    const bool commutes = masked.op != Op::sub && masked.op != Op::div && masked.op != Op::min && masked.op != Op::max;
    if (commutes && masked.operands[1] == rest) std::swap(masked.operands[0], masked.operands[1]);
    if (is_uniform_constant(function_[rest]) && function_[rest].number == 0) {
      masked.variant = zero_the_rest;
    } else if (masked.operands[0] != rest) {
      return;
    }
    masked.operands = operands_of(acquire(masked.operands[0]), acquire(masked.operands[1]), mask);
    function_[value] = masked;
    release(made);
    release(rest);
  }

  // A compare takes a mask, and has a predicate for each opposite.
  void absorb_compare(Value value) {
    const Op op = function_[value].op;
    Value other = function_[value].operands[0], made = function_[value].operands[1];
    const bool is_complement =
        op == Op::bit_xor && is_uniform_constant(function_[made]) && function_[made].number == -1;
    if (is_complement || (op == Op::bit_and && !is_only_for(made, value, Op::compare))) std::swap(other, made);
    if ((!is_complement && op != Op::bit_and && op != Op::and_not) || !is_only_for(made, value, Op::compare)) return;
    if (op == Op::bit_and && function_[other].op == Op::compare) return;  // the two are slow, and had better overlap
    Instruction& compare = function_[value] = function_[made];
    compare.inverted = op != Op::bit_and;
    compare.operands =
        operands_of(acquire(compare.operands[0]), acquire(compare.operands[1]), is_complement ? Value::none : other);
    release(made);
  }

  // Two bitwise ops, as the table that they make of the columns of a truth table.
  void absorb_logic(Value value) {
    const auto apply = [](Op op, int a, int b) {
      return op == Op::bit_and ? a & b : op == Op::bit_or ? a | b : op == Op::bit_xor ? a ^ b : a & ~b;
    };
    Instruction& outer = function_[value];
    for (int side : {0, 1}) {
      const Value made = outer.operands[side], other = outer.operands[1 - side];
      const Instruction& inner = function_[made];
      if (!is_bitwise(inner.op) || bytes_of(inner.type) != bytes_of(outer.type) || !is_only_for(made, value, inner.op))
        continue;
      const int column = apply(inner.op, 0xf0, 0xcc);
      outer.variant = static_cast<uint8_t>(side == 0 ? apply(outer.op, column, 0xaa) : apply(outer.op, 0xaa, column));
      outer.op = Op::logic;
      outer.operands = operands_of(acquire(inner.operands[0]), acquire(inner.operands[1]), other);
      return release(made);
    }
  }

  void absorb_splat(Instruction& product) {
    for (int factor : {1, 0}) {
      const Instruction& splat = function_[product.operands[factor]];
      if ((splat.op != Op::splat && splat.op != Op::splat_lane) || splat.type != product.type) continue;
      std::swap(product.operands[factor], product.operands[1]);
      product.by_lane = true;
      product.lane = splat.lane;
      return replace(product.operands[1], splat.operands[0]);
    }
  }

  void absorb_shift(Value value) {
    Instruction& sum = function_[value];
    for (int term : {1, 0}) {
      const Value shifted = sum.operands[term];
      const Instruction& shift = function_[shifted];
      if (shift.op != Op::shift_left || facts(shifted).block != facts(value).block) continue;
      if (!can().scale_for_free && facts(shifted).uses > 1) continue;
      const Instruction& count = function_[shift.operands[1]];
      if (count.op != Op::constant || count.number < 0 || count.number > can().longest_scaled_add ||
          function_[sum.operands[1 - term]].op == Op::constant)
        continue;
      std::swap(sum.operands[term], sum.operands[1]);
      sum.op = Op::scaled_add;
      sum.shift = static_cast<uint8_t>(count.number);
      return replace(sum.operands[1], shift.operands[0]);
    }
  }

  void absorb_product(Value value) {
    Instruction& sum = function_[value];
    for (int term : {1, 0}) {
      const Value product = sum.operands[term], addend = sum.operands[1 - term];
      if (!is_only_for(product, value, Op::mul) || function_[addend].op == Op::constant) continue;
      sum.op = Op::fma;
      sum.operands =
          operands_of(acquire(function_[product].operands[0]), acquire(function_[product].operands[1]), addend);
      return release(product);
    }
  }

  void absorb_extract(Value value) {
    const Value lane = function_[value].operands[0];
    if (!is_only_for(lane, value, Op::extract) || function_[value].from.elem != Elem::i32) return;
    function_[value] = function_[lane];
    function_[value].type = {Elem::i64};
    acquire(function_[value].operands[0]);
    release(lane);
  }

  void absorb_load(Value value) {
    Instruction& user = function_[value];
    for (int i = base_operand - 1; i >= 0; --i) {
      Value loaded = user.operands[i];
      if (loaded == Value::none) continue;
      const bool is_splat = takes_mask_registers(user.type) && (is_maskable(user.op) || user.op == Op::fma) &&
                            function_[loaded].type == user.type && is_only_for(loaded, value, Op::splat);
      if (is_splat) loaded = function_[loaded].operands[0];
      if (function_[loaded].op != Op::load || is_masked(function_[loaded])) continue;
      const Instruction& load = function_[loaded];
      const bool may_move = facts(loaded).uses == 1 && facts(loaded).stretch == facts(value).stretch &&
                            facts(value).position - facts(loaded).position <= furthest_fold;
      if (!may_move || static_cast<Packing>(load.variant) != Packing::whole) continue;
      if (!contains(constraints_of_(user, function_.instructions.data()).memory, i)) continue;
      user.folded = static_cast<int8_t>(i);
      user.by_lane |= is_splat;
      user.number = load.number;
      user.shift = load.shift;
      replace(user.operands[base_operand], load.operands[base_operand]);
      replace(user.operands[index_operand], load.operands[index_operand]);
      return replace(user.operands[i], Value::none);
    }
  }

  Routine number(const std::vector<Value>& order, int stack_bytes) {
    std::vector<Value> values;
    auto assign = [&](Value value) {
      facts(value).number = static_cast<Value>(values.size());
      values.push_back(value);
    };
    for (Value value : order) {
      for (Value operand : function_[value].operands) {
        if (operand != Value::none && facts(operand).number == Value::none && function_[operand].op == Op::constant)
          assign(operand);
      }
    }
    for (Value value : order) assign(value);

    Routine routine{.lane_bits = function_.lane_bits, .stack_bytes = stack_bytes};
    routine.code.reserve(values.size());
    for (Value value : values) {
      for (Value& operand : routine.code.emplace_back(function_[value]).operands) {
        if (operand != Value::none) operand = facts(operand).number;
      }
    }
    for (Value value : values) facts(value).number = Value::none;
    return routine;
  }

  Function& function_;
  ConstraintsOf constraints_of_;
  std::vector<Facts> facts_;
  std::vector<Value> released_;
  Value zero_;
};

}  // namespace

std::vector<Routine> select_instructions(Function& function, ConstraintsOf constraints_of) {
  Selector selector(function, constraints_of);
  std::vector<Routine> routines;
  routines.reserve(function.bodies.size());
  for (const Body& body : function.bodies) routines.push_back(selector.select(body));
  return routines;
}

}  // namespace gyre::kir
