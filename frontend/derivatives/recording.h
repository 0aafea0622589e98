// What the transforms share: recording a function as a region, in the caller's trace or in one of their own.
#pragma once

#include <gyre/derivatives.h>

#include <string_view>

#include "frontend/ops/support.h"
#include "frontend/tensor/tree.h"
#include "frontend/trace/trace.h"

namespace gyre::frontend {

// Whether a derivative is being taken of what this thread records. An op may then take a form that is cheaper to
// reverse.
bool is_differentiating();

rt::Values values_in(Trace& trace, const Tensors& tensors, rt::Location where);
Tensors tensors_in(Trace& trace, rt::ValueSpan values, rt::Location where);
std::vector<Spec> types_of(Trace& trace, rt::ValueSpan values);

// A closed region with parameters of these types. `differentiated` has their arguments, if it is a transform's program.
rt::Region record_region(Trace& trace, const OpCall& call, absl::Span<const Spec> parameters, flat::Fn fn,
                         rt::ValueSpan differentiated = {});
// The same for a function that is to be differentiated by these arguments, which must be floats.
rt::Region record_program(Trace& trace, const OpCall& call, rt::ValueSpan arguments, flat::Fn fn);

// Throws unless there is a change for each of the types, of its shape and dtype. Gives them in their tangent_type.
// The change of what is not a float may be anything.
rt::Values as_changes(Trace& trace, const OpCall& call, std::string_view role, absl::Span<const Spec> types,
                      const Tensors& changes);
// The other way: derivatives in the dtypes of their values.
Tensors from_changes(Trace& trace, rt::ValueSpan changes, absl::Span<const Spec> types, rt::Location where);

// Interprets a recording.
rt::Arrays run_recording(const Recording& recording, rt::ArraySpan inputs);

using Traced = Callback<Tensors(Trace& trace, const Tensors& inputs)>;
// Records `work` in the thread's trace. If it has none, records it in a new one, and runs that at once.
Tensors in_some_trace(const OpCall& call, const Tensors& inputs, Traced work);

}  // namespace gyre::frontend
