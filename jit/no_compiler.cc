// Holds the compiler's place until it exists. Every function is interpreted, and says so.
#include "jit/codegen/executable_memory.h"
#include "jit/compile.h"
#include "runtime/log.h"

namespace gyre::compiler {

[[gnu::weak]] std::optional<Target> Target::host() { return std::nullopt; }
[[gnu::weak]] Target Target::of(Isa) { rt::internal_error("there is no compiler yet"); }

struct NativeCode::Parts {};
NativeCode::~NativeCode() = default;
void NativeCode::run(const Buffers&) const { rt::internal_error("there is no compiler yet"); }
size_t NativeCode::code_bytes() const { return 0; }
size_t NativeCode::scratch_bytes() const { return 0; }

std::unique_ptr<NativeCode> compile(const rt::Graph&, const CompileOptions&) {
  throw kir::ExecutableMemoryRefused("there is no compiler yet");
}

std::string assembly(const rt::Graph&, const CompileOptions&) { rt::internal_error("there is no compiler yet"); }

}  // namespace gyre::compiler
