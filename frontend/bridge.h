// What gyre-onnx and the Python package need of the core beyond the public API. These names are exported, but are no
// part of that API.
#pragma once

#include <absl/types/span.h>
#include <gyre/callback.h>
#include <gyre/concrete_function.h>
#include <gyre/convolution.h>
#include <gyre/export.h>
#include <gyre/tensor.h>

#include <vector>

#include "runtime/graph/attributes.h"

namespace gyre::bridge {

GYRE_API bool is_tracing();

// Throws Cancelled if a stop was requested.
GYRE_API void poll_stop();

// Runs `work` with the thread's trace set aside, so that its ops are computed now. Pass the tensors that it makes
// through constant().
GYRE_API void outside_trace(Callback<void()> work);

// A concrete tensor that outlives the trace and is never assigned. Read directly, it would be a possible loop
// variable to an imperative loop, and so would not be concrete there.
GYRE_API Tensor constant(const Tensor& tensor);

// Such a constant, computed now. Traces that compute the same large one share it.
GYRE_API Tensor precomputed(Callback<Tensor()> compute);

// A tensor whose elements `fill` writes. Any byte but zero is a true boolean.
GYRE_API Tensor filled_by(const Spec& type, Callback<void(char* elements)> fill);

// Traces `work` on values of the given types, to learn the types that it gives, and discards the recording.
GYRE_API void rehearse(absl::Span<const Spec> types, Callback<void(const std::vector<Tensor>&)> work);

// A number, or the size of an axis that is unknown while tracing.
struct Size {
  int64_t number = any_dim;
  Tensor owner = {};
  int axis = 0;
};

// A size with neither number nor owner is inferred.
GYRE_API Tensor reshape_to(const Tensor& x, absl::Span<const Size> sizes);
GYRE_API Tensor broadcast_to(const Tensor& x, absl::Span<const Size> sizes);

// `conv` of one group, for filters that lie as its product reads them: [taps..., channels, filters].
GYRE_API Tensor conv_with_filters_last(const Tensor& x, const Tensor& filters, const ConvOptions& options);

// Another library's function of each line along the last axis. It has no derivative of its own.
GYRE_API Tensor call_routine(const Tensor& x, rt::Routine routine);

// It lives as long as the function. Its variable i is function.variables()[i].
GYRE_API const rt::Graph& graph_of(const ConcreteFunctionBase& function);

}  // namespace gyre::bridge
