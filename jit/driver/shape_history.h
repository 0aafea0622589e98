// Decides which calls of a function with unknown sizes in its signature share one piece of code.
//
// The first shapes get exact code, and so does any that keeps coming back. The others run on code in which the axes
// that have changed so far have run-time lengths. Axes that have always been equal share one, and so need no checks.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "jit/driver/executable.h"

namespace gyre::compiler {

class ShapeHistory {
 public:
  // The graph must outlive this and its code.
  ShapeHistory(const rt::Graph& traced, CompileCount compilations)
      : traced_(traced), compilations_(std::move(compilations)) {}

  // For a call that has found no exact code. Null if it should get some.
  std::shared_ptr<const Executable> shared_code_for(rt::ArraySpan inputs);

 private:
  // Of all the inputs' axes in turn.
  using AllSizes = absl::InlinedVector<int64_t, 16>;

  struct Recent {
    AllSizes sizes;
    int calls = 0;
  };
  struct Variant {
    AllSizes pattern;  // a size, or -1 - the slot of a length
    std::shared_ptr<const Executable> code;
  };

  int count_call(const AllSizes& sizes);
  void observe(const AllSizes& sizes);
  AllSizes pattern_for(const AllSizes& sizes) const;
  std::shared_ptr<const Executable> compile_for(rt::ArraySpan inputs, const AllSizes& pattern) const;

  const rt::Graph& traced_;
  const CompileCount compilations_;

  std::mutex mutex_;
  int shapes_ = 0;              // met so far, up to the number that get exact code
  std::vector<Recent> recent_;  // the latest first, as are the variants
  std::vector<Variant> variants_;
  AllSizes first_sizes_;
  std::vector<size_t> leader_;  // by axis, the first that has always had its size
  std::vector<bool> has_changed_;
};

}  // namespace gyre::compiler
