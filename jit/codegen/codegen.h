// Kernel IR in, machine code out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "jit/codegen/executable_memory.h"
#include "jit/kernel/function.h"

namespace gyre::kir {

// A function that this machine can run. It owns its code.
class MachineCode {
 public:
  using Entry = int32_t (*)(void* argument);

  explicit MachineCode(ExecutableMemory memory) : memory_(std::move(memory)) {}

  Entry entry() const { return reinterpret_cast<Entry>(memory_.address()); }
  size_t size() const { return memory_.size(); }

 private:
  ExecutableMemory memory_;
};

// The function's target must be the host's ISA. `name` is what perf shows. Throws ExecutableMemoryRefused.
MachineCode generate(Function function, std::string_view name = "gyre");

// The instructions that generate() emits, for a function of any target.
std::string assembly(Function function);

// The IR as the allocator gets it: cleaned up, with instructions selected for the target.
std::string ir_text(Function function);

}  // namespace gyre::kir
