#include "jit/target/target.h"

#include <asmjit/core.h>

namespace gyre::compiler {

Target Target::of(Isa isa) {
  // The x86 emitter keeps only the stack pointer. The AArch64 one also keeps v31, x16 and x17 as scratch, and leaves
  // the platform, frame and link registers alone.
  if (isa == Isa::x86_64) return {isa, 32, 16, 15, false};
  return {isa, 16, 31, 26, true};
}

std::optional<Target> Target::host() {
  const asmjit::CpuInfo& cpu = asmjit::CpuInfo::host();
  if (cpu.arch() == asmjit::Arch::kAArch64) return of(Isa::aarch64);
  const auto& x86 = cpu.features().x86();
  if (cpu.arch() == asmjit::Arch::kX64 && x86.hasAVX2() && x86.hasFMA() && x86.hasBMI() && x86.hasBMI2()) {
    return of(Isa::x86_64);
  }
  return std::nullopt;
}

}  // namespace gyre::compiler
