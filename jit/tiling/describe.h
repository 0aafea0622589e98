// A tiled nest, shown and checked.
#pragma once

#include <string>
#include <utility>

#include "jit/report/remarks.h"
#include "jit/tiling/tiling.h"

namespace gyre::compiler {

// Its loops, formulas and stores, for GYRE_DEBUG.
std::string to_string(const Nest& nest, const Tiling& tiling);

// About what the nest computes. A copy is not worth one.
template <class... Args>
void remark(const CompileOptions& options, const Nest& nest, fmt::format_string<Args...> text, Args&&... args) {
  if (nest.subject != nullptr) remark(options, *nest.subject, text, std::forward<Args>(args)...);
}

// Tells explain() how it runs.
void remark_on_tiling(const Nest& nest, const Tiling& tiling, const CompileOptions& options);

// Throws InternalError unless it is as the emitter assumes.
void verify(const Nest& nest, const Tiling& tiling, const Target& target);

}  // namespace gyre::compiler
