// One compiled function, and what it takes to call it.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "jit/emission/buffers.h"

namespace gyre::compiler {

class NativeCode {
 public:
  struct Parts;
  explicit NativeCode(std::unique_ptr<Parts> parts);
  ~NativeCode();

  // Throws what the interpreter would. Any number of threads may call it at once.
  void run(const Buffers& buffers) const;

  // Of code that works in place: the inputs on which it depends whether a call fails.
  const std::vector<int>& deciding_inputs() const;

  size_t code_bytes() const;
  size_t scratch_bytes() const;

 private:
  std::unique_ptr<Parts> parts_;
};

}  // namespace gyre::compiler
