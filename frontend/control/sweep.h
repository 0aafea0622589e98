// A counted loop that carries tensors and stacks others: what scan, eager vmap and TensorIterator share.
#pragma once

#include <gyre/callback.h>

#include <string>
#include <string_view>

#include "frontend/tensor/tree.h"
#include "runtime/location.h"

namespace gyre::frontend {

struct Swept {
  Tensors carries;
  Tensors rows;
};

struct SweepOptions {
  std::string_view construct = "TensorIterator";
  std::string name;
  bool reverse = false;
  // Empty, or one for each row. Where it is defined, only the row of that trip is wanted, and there is such a trip.
  Tensors only_trip = {};
  rt::Location where;
};

// Takes the trip's index and the carries. It must refuse to change the type of a carry or of a row.
using SweepStep = Callback<Swept(const Tensor& index, const Tensors& carries)>;

// Gives the final carries and the stacks. With no trips the step is traced once, to learn the types of its rows.
Swept sweep(const Tensor& count, Tensors carries, SweepStep step, const SweepOptions& options);

}  // namespace gyre::frontend
