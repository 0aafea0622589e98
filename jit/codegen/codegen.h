// Kernel IR in, machine code out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "jit/codegen/executable_memory.h"
#include "jit/kernel/function.h"
#include "runtime/threads/call_emitted.h"

namespace gyre::kir {

// A function that this machine can run. It owns its code.
class MachineCode {
 public:
  using Entry = int32_t (*)(void* argument);

  MachineCode(ExecutableMemory memory, size_t entry_offset, size_t stack_bytes = 0)
      : memory_(std::move(memory)),
        stack_bytes_(stack_bytes),
        entry_(reinterpret_cast<Entry>(static_cast<char*>(memory_.address()) + entry_offset)) {}

  int32_t operator()(void* argument) const {
    return stack_bytes_ > small_stack_bytes ? call_on_large_stack(argument) : rt::call_emitted(entry_, argument);
  }
  Entry entry() const { return entry_; }
  size_t size() const { return memory_.size(); }

 private:
  // What any caller is taken to have, so that the usual call does not look.
  static constexpr size_t small_stack_bytes = 16 << 10;

  int32_t call_on_large_stack(void* argument) const;

  ExecutableMemory memory_;
  size_t stack_bytes_;
  Entry entry_;
};

// The function's target must be the host's ISA. `name` is what perf shows. Throws ExecutableMemoryRefused.
MachineCode generate(Function function, std::string_view name = "gyre");

// The instructions that generate() emits, for a function of any target.
std::string assembly(Function function);

// The IR as the allocator gets it: cleaned up, with instructions selected for the target.
std::string ir_text(Function function);

}  // namespace gyre::kir
