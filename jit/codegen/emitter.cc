#include "jit/codegen/emitter.h"

#include <cstring>

namespace gyre::kir {
namespace {

Image image_of_lanes(Elem elem, const LaneBits& lanes) {
  Image image;
  const size_t width = bytes_of(elem);
  for (size_t lane = 0; lane < image.size() / width; ++lane) std::memcpy(&image[lane * width], &lanes[lane], width);
  return image;
}

}  // namespace

Image uniform_image(Elem elem, uint64_t bits) {
  LaneBits lanes;
  lanes.fill(bits);
  return image_of_lanes(elem, lanes);
}

Image Emitter::image_of(const Instruction& constant) const {
  if (in_mask_register(constant.type)) {
    uint64_t bits = is_uniform_constant(constant) ? constant.number : 0;
    for (int lane = 0; lane < constant.type.lanes && !is_uniform_constant(constant); ++lane)
      bits |= (routine().lane_bits[constant.number][lane] & 1) << lane;
    return uniform_image(Elem::i64, bits);
  }
  if (is_uniform_constant(constant)) return uniform_image(constant.type.elem, constant.number);
  return image_of_lanes(constant.type.elem, routine().lane_bits[constant.number]);
}

asmjit::Label Emitter::pooled(const Image& image) {
  auto [entry, is_new] = pool_labels_.try_emplace(image);
  if (is_new) pool_.emplace_back(image, entry->second = assembler().newLabel());
  return entry->second;
}

const Emitter::Detour& Emitter::add_detour(const MachineStep& step) {
  const bool returns = routine()[step.instruction].op == Op::wrap_index;
  return detours_.emplace_back(
      Detour{&step, assembler().newLabel(), returns ? assembler().newLabel() : asmjit::Label()});
}

size_t Emitter::emit_routine(const Routine& routine, Allocation allocation) {
  routine_ = &routine;
  allocation_ = std::move(allocation);
  frame_ = lay_out_frame(routine, vector_bytes_, allocation_.slots);
  step_count_ = allocation_.blocks.size();
  for (const Block& block : allocation_.blocks) step_count_ += block.steps.size();
  exit_ = assembler().newLabel();

  constexpr int cache_line = 64;
  assembler().align(asmjit::AlignMode::kZero, cache_line);
  const size_t entry = assembler().offset();
  assembler().bind(routine_labels_.emplace_back(assembler().newLabel()));
  emit_prologue();
  emit_blocks();
  for (const Detour& detour : detours_) {
    assembler().bind(detour.entry);
    emit_detour(routine[detour.step->instruction], detour);
    emit_jump(exit_);
  }
  detours_.clear();
  emit_pool();
  return entry;
}

void Emitter::emit_blocks() {
  std::vector<Block>& blocks = allocation_.blocks;
  const std::vector<int> order = lay_out_blocks(blocks);
  auto following = [&](size_t i) { return i + 1 < order.size() ? order[i + 1] : no_block; };
  std::vector<asmjit::Label> labels(blocks.size());
  for (size_t i = 0; i < order.size(); ++i) {
    for (int successor : {blocks[order[i]].taken, blocks[order[i]].next}) {
      const bool falls_through = successor == following(i) && blocks[order[i]].taken != blocks[order[i]].next;
      if (successor != no_block && !falls_through && !labels[successor].isValid())
        labels[successor] = assembler().newLabel();
    }
  }

  for (size_t i = 0; i < order.size(); ++i) {
    const Block& block = blocks[order[i]];
    if (block.is_aligned) align_loop();
    if (labels[order[i]].isValid()) assembler().bind(labels[order[i]]);
    for (const MachineStep& step : block.steps) {
      if (step.instruction == Value::none) {
        emit_move(step.result, step.operands[0], step.type);
      } else {
        emit_instruction(routine()[step.instruction], step);
      }
    }
    if (block.next == no_block) {
      emit_success();
      assembler().bind(exit_);
      emit_epilogue();
    } else if (block.taken != no_block &&
               (block.taken == following(i) || (block.next != following(i) && blocks[block.next].is_aligned))) {
      emit_branch(labels[block.next], true);
      if (block.taken != following(i)) emit_jump(labels[block.taken]);
    } else {
      if (block.taken != no_block) emit_branch(labels[block.taken], false);
      if (block.next != following(i)) emit_jump(labels[block.next]);
    }
  }
}

void Emitter::emit_pool() {
  if (!pool_.empty()) assembler().align(asmjit::AlignMode::kZero, vector_bytes_);
  for (const auto& [image, label] : pool_) {
    assembler().bind(label);
    assembler().embed(image.data(), vector_bytes_);
  }
  pool_.clear();
  pool_labels_.clear();
}

}  // namespace gyre::kir
