// The body of a functional construct passes values on only through its result. A trace keeps one run, so an assignment
// to a tensor outside it would be taken for the effect of every trip, or of both branches. This keeps that from being
// silently wrong.
#pragma once

#include <gyre/callback.h>

#include <string_view>

#include "frontend/tensor/tree.h"
#include "runtime/location.h"

namespace gyre::frontend {

struct SealedBody {
  std::string_view construct;
  bool repeats;
  rt::Location where;
};

// Runs the body. In a trace, a tensor that had a value before and that the body assigns is undefined afterwards, unless
// it is part of `state`. If a later trip would have read it, that is a TraceError at once.
void run_sealed(const SealedBody& site, Callback<void()> body, Tree state = Tree(detail::Nothing{}));

}  // namespace gyre::frontend
