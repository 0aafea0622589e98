// What the emitters share: the walk over blocks, the constant pool and the paths of failure.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <asmjit/core.h>

#include <array>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "jit/codegen/allocation.h"
#include "jit/codegen/layout.h"

namespace gyre::kir {

// The bytes of a register.
using Image = std::array<uint8_t, 64>;

// `bits` in every lane.
Image uniform_image(Elem elem, uint64_t bits);

// Whether an instruction of a routine is a test whose flags the next one branches on. No step comes between the two.
inline bool decides_branch(const Instruction* test) { return test->to_flags && test[1].op != Op::select; }

class Emitter {
 public:
  virtual ~Emitter() = default;

  // Routines come in the order of their numbers. Returns the offset of this one's entry.
  size_t emit_routine(const Routine& routine, Allocation allocation);
  // That of the routine last begun.
  const StackFrame& frame() const { return frame_; }

 protected:
  // An instruction that goes on out of line: a fail_if or a wrap_index.
  struct Detour {
    const MachineStep* step;
    asmjit::Label entry, back;
  };

  explicit Emitter(int vector_bytes) : vector_bytes_(vector_bytes) {}

  virtual asmjit::BaseAssembler& assembler() = 0;
  virtual void emit_prologue() = 0;
  virtual void emit_success() = 0;
  // Returns the status, which is in the ISA's register for results.
  virtual void emit_epilogue() = 0;
  virtual void emit_move(Location to, Location from, Type type) = 0;
  virtual void emit_instruction(const Instruction& instruction, const MachineStep& step) = 0;
  // Tests the flags that the last instruction set.
  virtual void emit_branch(const asmjit::Label& to, bool on_false) = 0;
  virtual void emit_jump(const asmjit::Label& to) = 0;
  // Goes back, or leaves a payload and a status and falls through.
  virtual void emit_detour(const Instruction& instruction, const Detour& detour) = 0;
  virtual void align_loop() = 0;

  const Routine& routine() const { return *routine_; }
  RegisterSet written_registers() const { return allocation_.written; }
  size_t step_count() const { return step_count_; }
  int slot_offset(Location slot) const { return allocation_.slots[slot.index].offset; }
  const Instruction& constant(Location location) const { return routine()[location.value()]; }
  Image image_of(const Instruction& constant) const;
  asmjit::Label pooled(const Image& image);
  const Detour& add_detour(const MachineStep& step);
  const asmjit::Label& routine_label(int64_t number) const { return routine_labels_[number]; }

 private:
  void emit_blocks();
  void emit_pool();

  int vector_bytes_;
  std::vector<asmjit::Label> routine_labels_;

  const Routine* routine_ = nullptr;
  Allocation allocation_;
  StackFrame frame_;
  size_t step_count_ = 0;
  asmjit::Label exit_;
  std::vector<Detour> detours_;
  std::vector<std::pair<Image, asmjit::Label>> pool_;
  absl::flat_hash_map<Image, asmjit::Label> pool_labels_;
};

// The part of a Target that turns IR into code.
struct BackEnd {
  asmjit::Arch arch;
  ConstraintsOf constraints_of;
  std::unique_ptr<Emitter> (*make_emitter)(asmjit::CodeHolder& code, int vector_bytes);
};

template <class IsaEmitter>
std::unique_ptr<Emitter> make_emitter_of(asmjit::CodeHolder& code, int vector_bytes) {
  return std::make_unique<IsaEmitter>(code, vector_bytes);
}

}  // namespace gyre::kir
