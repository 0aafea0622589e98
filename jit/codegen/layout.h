// Where a routine's slots go in its frame, and its blocks in its code.
#pragma once

#include <vector>

#include "jit/codegen/allocation.h"

namespace gyre::kir {

// From the stack pointer up: the stack slots of the IR, the allocator's slots, and a copy of the argument.
struct StackFrame {
  int bytes = 0;
  int alignment = 8;
  int argument_offset = -1;  // only if a failure has a payload to write there
  bool makes_calls = false;
  int widest_vector = 0;
};

// Gives each slot its offset. Slots whose times do not overlap share memory.
StackFrame lay_out_frame(const Routine& routine, int vector_bytes, std::vector<Slot>& slots);

// The blocks in the order of emission, without the empty ones, which their predecessors are made to skip.
std::vector<int> lay_out_blocks(std::vector<Block>& blocks);

}  // namespace gyre::kir
