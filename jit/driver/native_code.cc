#include <gyre/error.h>

#include <utility>

#include "jit/driver/native_code_parts.h"
#include "runtime/memory/scratch.h"
#include "runtime/threads/float_mode.h"
#include "runtime/threads/parallel.h"

namespace gyre::compiler {

NativeCode::NativeCode(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

NativeCode::~NativeCode() = default;

void NativeCode::run(const Buffers& buffers) const {
  const rt::FloatMode mode = rt::FloatMode::for_running();
  const rt::ScratchLease scratch(scratch_bytes());
  Frame frame;
  frame.buffers = buffers;
  frame.scratch = scratch.data();
  frame.stop = rt::stop_flag();
  const int32_t status = parts_->code(&frame);
  if (status == 0) return;
  if (status == rt::out_of_scratch_status) throw OutOfMemory("out of memory for a thread's scratch space");
  throw_fault(parts_->data.faults[status - 1], frame);
}

const std::vector<int>& NativeCode::deciding_inputs() const { return parts_->deciding_inputs; }

size_t NativeCode::code_bytes() const { return parts_->code.size(); }

size_t NativeCode::scratch_bytes() const { return static_cast<size_t>(parts_->data.scratch_bytes); }

}  // namespace gyre::compiler
