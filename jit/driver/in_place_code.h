// Code for callers whose outputs are the very buffers of their inputs, compiled once for each such pairing.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/types/span.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "jit/driver/native_code.h"
#include "jit/target/options.h"

namespace gyre::compiler {

class InPlaceCode {
 public:
  using Compile = absl::FunctionRef<std::unique_ptr<NativeCode>(const std::vector<SharedBuffer>&)>;
  // Whether an output is the buffer of an input.
  using Shares = absl::FunctionRef<bool(SharedBuffer)>;

  // `pairs` is how many of the pairings hold. One that has been met takes no lock and allocates nothing.
  const NativeCode& find(int inputs, int outputs, size_t pairs, Shares shares, Compile compile) const;

 private:
  struct Variant {
    std::vector<SharedBuffer> shared;
    std::unique_ptr<NativeCode> code;
    const Variant* next;
  };

  const Variant* known(size_t pairs, Shares shares) const;

  mutable std::atomic<const Variant*> first_ = nullptr;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Variant>> variants_;
};

}  // namespace gyre::compiler
