#include "jit/codegen/layout.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <numeric>
#include <queue>
#include <utility>

namespace gyre::kir {
namespace {

// An innermost loop that tests at its top is entered by a jump to that test, which moves to the bottom. A trip then
// takes one branch, not two.
void rotate_loops(std::vector<Block>& blocks, std::vector<int>& order) {
  for (auto top = order.begin(); top != order.end(); ++top) {
    if (!blocks[*top].is_aligned) continue;
    const auto bottom = std::find_if(top, order.end(), [&](int block) { return blocks[block].next == *top; });
    if (order.end() - bottom < 2 || blocks[*bottom].taken != no_block) continue;
    const auto test = std::find_if(top, bottom, [&](int block) { return blocks[block].taken == bottom[1]; });
    if (test == bottom) continue;
    std::swap(blocks[*top].is_aligned, blocks[test[1]].is_aligned);
    std::rotate(top, test + 1, bottom + 1);
    top = bottom;
  }
}

}  // namespace

StackFrame lay_out_frame(const Routine& routine, int vector_bytes, std::vector<Slot>& slots) {
  StackFrame frame{.bytes = routine.stack_bytes, .alignment = routine.stack_bytes > 0 ? vector_bytes : 8};
  auto reserve = [&](int bytes) {
    frame.alignment = std::max(frame.alignment, bytes);
    frame.bytes = (frame.bytes + bytes - 1) / bytes * bytes + bytes;
    return frame.bytes - bytes;
  };

  std::vector<int> by_begin(slots.size());
  std::iota(by_begin.begin(), by_begin.end(), 0);
  std::ranges::sort(by_begin, {}, [&](int slot) { return slots[slot].begin; });
  using Tenancy = std::pair<int, int>;  // end, offset
  std::array<std::priority_queue<Tenancy, std::vector<Tenancy>, std::greater<>>, 7> by_log_size;
  for (int index : by_begin) {
    Slot& slot = slots[index];
    auto& tenancies = by_log_size[std::countr_zero(static_cast<unsigned>(slot.bytes))];
    if (!tenancies.empty() && tenancies.top().first < slot.begin) {
      slot.offset = tenancies.top().second;
      tenancies.pop();
    } else {
      slot.offset = reserve(slot.bytes);
    }
    tenancies.emplace(slot.end, slot.offset);
  }

  bool has_payload = false;
  for (const Instruction& instruction : routine.code) {
    has_payload |=
        instruction.op == Op::wrap_index || (instruction.op == Op::fail_if && instruction.operands[1] != Value::none);
    frame.makes_calls |= instruction.op == Op::call;
    frame.widest_vector = std::max(frame.widest_vector, bytes_of(instruction.type));
  }
  if (has_payload) frame.argument_offset = reserve(8);
  return frame;
}

std::vector<int> lay_out_blocks(std::vector<Block>& blocks) {
  // Every cycle has a test, and so a step.
  auto is_skipped = [&](int block) { return blocks[block].steps.empty() && blocks[block].next != no_block; };
  auto skip_empty = [&](int& block) {
    while (block != no_block && is_skipped(block)) block = blocks[block].next;
  };
  std::vector<int> order;
  for (int index = 0; index < std::ssize(blocks); ++index) {
    Block& block = blocks[index];
    skip_empty(block.taken);
    skip_empty(block.next);
    if (is_skipped(index)) blocks[block.next].is_aligned |= block.is_aligned;
    if (index == 0 || !is_skipped(index)) order.push_back(index);
  }
  std::ranges::stable_sort(order, {}, [&](int block) { return blocks[block].rarity; });
  rotate_loops(blocks, order);
  return order;
}

}  // namespace gyre::kir
