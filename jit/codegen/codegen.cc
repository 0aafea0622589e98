#include "jit/codegen/codegen.h"

#include <asmjit/core.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <new>

#include "jit/codegen/emitter.h"
#include "jit/codegen/selection.h"
#include "jit/kernel/clean_up.h"
#include "jit/kernel/print.h"
#include "runtime/log.h"
#include "runtime/threads/stack.h"

namespace gyre::kir {
namespace {

std::vector<Routine> routines_of(Function& function) {
  clean_up(function);
  return select_instructions(function, function.target.back_end->constraints_of);
}

// Remembers the first error, so that no exception has to pass through asmjit.
struct FirstError : asmjit::ErrorHandler {
  asmjit::Error code = asmjit::kErrorOk;
  std::string message;

  void handleError(asmjit::Error error, const char* text, asmjit::BaseEmitter*) override {
    if (code != asmjit::kErrorOk) return;
    code = error;
    message = text;
  }
};

struct Assembled {
  size_t entry = 0;        // its offset
  size_t stack_bytes = 0;  // at most
};

Assembled assemble(Function& function, asmjit::CodeHolder& code, asmjit::Logger* logger) {
  const BackEnd& back_end = *function.target.back_end;
  FirstError error;
  if (code.init(asmjit::Environment(back_end.arch)) != asmjit::kErrorOk) throw std::bad_alloc();
  code.setErrorHandler(&error);
  code.setLogger(logger);
  const std::unique_ptr<Emitter> emitter = back_end.make_emitter(code, function.target.vector_bytes);
  Assembled assembled;
  for (const Routine& routine : routines_of(function)) {
    assembled.entry =
        emitter->emit_routine(routine, allocate_registers(routine, function.target, back_end.constraints_of));
    assembled.stack_bytes += emitter->frame().bytes;
  }
  if (error.code == asmjit::kErrorOutOfMemory) throw std::bad_alloc();
  rt::ensure(error.code == asmjit::kErrorOk, error.message);
  rt::ensure(!code.hasUnresolvedLinks(), "emitted code refers to a label that it does not define");
  return assembled;
}

// Each line is one write in append mode, so threads do not mix theirs.
void name_for_perf(const ExecutableMemory& memory, std::string_view name) {
  static const bool is_wanted = [] {
    const char* setting = std::getenv("GYRE_PERF_MAP");
    return setting != nullptr && std::string_view(setting) == "1";
  }();
  if (!is_wanted) return;
  std::string line = fmt::format("{:x} {:x} {}", reinterpret_cast<uintptr_t>(memory.address()), memory.size(), name);
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  std::ofstream(fmt::format("/tmp/perf-{}.map", getpid()), std::ios::app) << line + '\n';
}

}  // namespace

int32_t MachineCode::call_on_large_stack(void* argument) const {
  constexpr size_t for_callees = 32 << 10;
  int32_t status = 0;
  rt::with_stack(stack_bytes_ + for_callees, [&] { status = rt::call_emitted(entry_, argument); });
  return status;
}

MachineCode generate(Function function, std::string_view name) {
  rt::ensure(function.target.back_end->arch == asmjit::Arch::kHost, "code for another ISA cannot run here");
  asmjit::CodeHolder code;
  const auto [entry, stack_bytes] = assemble(function, code, nullptr);
  const asmjit::CodeBuffer& buffer = code.textSection()->buffer();
  ExecutableMemory memory({buffer.data(), buffer.size()});
  name_for_perf(memory, name);
  return {std::move(memory), entry, stack_bytes};
}

std::string assembly(Function function) {
  asmjit::StringLogger logger;
  logger.setIndentation(asmjit::FormatIndentationGroup::kCode, 2);
  asmjit::CodeHolder code;
  assemble(function, code, &logger);
  return {logger.data(), logger.dataSize()};
}

std::string ir_text(Function function) {
  const std::vector<Routine> routines = routines_of(function);
  std::string text;
  for (size_t i = 0; i < routines.size(); ++i) {
    text += i + 1 < routines.size() ? fmt::format("routine {}:\n", i) : "entry:\n";
    text += to_string(routines[i]);
  }
  return text;
}

}  // namespace gyre::kir
