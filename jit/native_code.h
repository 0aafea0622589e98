// One compiled function, and what it takes to call it.
#pragma once

#include <cstddef>
#include <memory>

#include "runtime/list.h"

namespace gyre::compiler {

// Dense row-major buffers, one for each of the graph's parameters, results, variables and lists. Outputs and
// variables overlap nothing else. Variables are updated in place.
struct Buffers {
  const void* const* inputs = nullptr;
  void* const* outputs = nullptr;
  void* const* variables = nullptr;
  rt::List* const* lists = nullptr;
};

class NativeCode {
 public:
  struct Parts;
  explicit NativeCode(std::unique_ptr<Parts> parts);
  ~NativeCode();

  // Throws what the interpreter would. Any number of threads may call it at once.
  void run(const Buffers& buffers) const;

  size_t code_bytes() const;
  size_t scratch_bytes() const;

 private:
  std::unique_ptr<Parts> parts_;
};

}  // namespace gyre::compiler
