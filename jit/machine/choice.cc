// The one place that names the back ends.
#include "jit/aarch64/target.h"
#include "jit/target/target.h"
#include "jit/x86/target.h"

namespace gyre::compiler {

Target Target::of(Isa isa) {
  if (isa == Isa::neon) return kir::aarch64::neon_target();
  return isa == Isa::avx512 ? kir::x86::avx512_target() : kir::x86::avx2_target();
}

std::optional<Target> Target::host() {
  const std::optional<Isa> isa = rt::chosen_isa();
  return isa ? std::optional(of(*isa)) : std::nullopt;
}

}  // namespace gyre::compiler
