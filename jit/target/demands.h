// What a caller needs of compiled code beyond the graph's meaning.
#pragma once

#include <cstdint>
#include <vector>

namespace gyre::compiler {

enum class Faults : uint8_t {
  any,      // one whose result is unused may be dropped, and of several any may be reported
  kept,     // no bad index or length goes unnoticed
  ordered,  // and the first fault is reported, after the effects before it, which rules out most optimisations
};

// The caller passes the same memory for this input and this output.
struct SharedBuffer {
  int input;
  int output;
  bool operator==(const SharedBuffer&) const = default;
};

struct Demands {
  Faults faults = Faults::any;
  std::vector<SharedBuffer> shared_buffers = {};  // hold only for code that runs on the caller's buffers
};

}  // namespace gyre::compiler
