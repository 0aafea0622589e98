#include "jit/kernel/clean_up.h"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace gyre::kir {
namespace {

// For each value, an earlier one that can stand in for it.
class StandIns {
 public:
  explicit StandIns(const Function& function) : stand_ins_(function.instructions.size(), Value::none) {
    for (const Body& body : function.bodies) find_in(function, body);
  }

  Value resolve(Value value) const {
    while (stand_ins_[index_of(value)] != Value::none) value = stand_ins_[index_of(value)];
    return value;
  }

 private:
  // The result is the operand's register, read as another type.
  static bool is_renaming(const Instruction& instruction) {
    if (instruction.op == Op::bitcast)
      return in_vector_register(instruction.type) && in_vector_register(instruction.from);
    return instruction.op == Op::extract && instruction.lane == 0 && is_float(instruction.type.elem);
  }

  void find_in(const Function& function, const Body& body) {
    std::vector<Value> open_carries;  // each loop's are preceded by none
    for (Value value : body.order) {
      const Instruction& instruction = function[value];
      const Value a = instruction.operands[0], b = instruction.operands[1];
      if (is_renaming(instruction) || (instruction.op == Op::phi && resolve(a) == resolve(b))) {
        stand_ins_[index_of(value)] = resolve(a);
      } else if (instruction.op == Op::begin_loop || instruction.op == Op::carry) {
        open_carries.push_back(instruction.op == Op::carry ? value : Value::none);
      } else if (instruction.op == Op::end_loop) {
        for (; open_carries.back() != Value::none; open_carries.pop_back()) {
          const Value carry = open_carries.back();
          const Value initial = resolve(function[carry].operands[0]), next = resolve(function[carry].operands[1]);
          if (next == carry || next == initial) stand_ins_[index_of(carry)] = initial;
        }
        open_carries.pop_back();
      }
    }
  }

  std::vector<Value> stand_ins_;
};

// Marks from the effects outwards, so that a carry which only feeds itself is dead too.
void drop_dead_code(Function& function, const StandIns& stand_ins) {
  std::vector<uint8_t> is_live(function.instructions.size());
  std::vector<Value> pending;
  auto mark = [&](Value value) {
    if (is_live[index_of(value)] == 0) pending.push_back(value);
    is_live[index_of(value)] = 1;
  };
  for (Body& body : function.bodies) {
    for (Value value : body.order) {
      if (has_effect(function[value].op)) mark(value);
    }
    while (!pending.empty()) {
      Instruction& instruction = function[pending.back()];
      pending.pop_back();
      for (Value& operand : instruction.operands) {
        if (operand != Value::none) mark(operand = stand_ins.resolve(operand));
      }
    }
    std::erase_if(body.order, [&](Value value) { return is_live[index_of(value)] == 0; });
  }
}

bool is_increment(const Function& function, Value value) {
  const Instruction& instruction = function[value];
  auto carries_it = [&](Value operand) {
    return function[operand].op == Op::carry && function[operand].operands[1] == value;
  };
  return instruction.op == Op::add && in_general_register(instruction.type) &&
         (carries_it(instruction.operands[0]) || carries_it(instruction.operands[1]));
}

// Sharing can put `i + 1` early in a body that goes on to use `i`. The two would then need a register each.
void delay_increments(const Function& function, Body& body) {
  constexpr size_t most_delayed = 8;
  std::vector<Value> delayed;
  size_t kept = 0;
  for (const Value value : body.order) {
    const Instruction& instruction = function[value];
    if (!delayed.empty()) {
      std::erase_if(delayed, [&](Value increment) {
        const bool is_due = is_control(instruction.op) || std::ranges::count(instruction.operands, increment) > 0;
        if (is_due) body.order[kept++] = increment;
        return is_due;
      });
    }
    if (delayed.size() < most_delayed && is_increment(function, value)) {
      delayed.push_back(value);
    } else {
      body.order[kept++] = value;
    }
  }
}

}  // namespace

void clean_up(Function& function) {
  drop_dead_code(function, StandIns(function));
  for (Body& body : function.bodies) delay_increments(function, body);
}

}  // namespace gyre::kir
