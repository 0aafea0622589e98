// The one place that names the back ends.
#include "jit/aarch64/target.h"
#include "jit/target/target.h"
#include "jit/x86/target.h"

namespace gyre::compiler {

Target Target::of(Isa isa) { return isa == Isa::x86_64 ? kir::x86::avx2_target() : kir::aarch64::neon_target(); }

std::optional<Target> Target::host() {
  if (kir::x86::host_has_avx2()) return kir::x86::avx2_target();
  if (kir::aarch64::host_has_neon()) return kir::aarch64::neon_target();
  return std::nullopt;
}

}  // namespace gyre::compiler
