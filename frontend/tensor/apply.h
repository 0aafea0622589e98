// What every op is built from: one primitive on tensors, evaluated at once outside a trace and recorded inside one.
#pragma once

#include <absl/types/span.h>
#include <gyre/tensor.h>

#include <initializer_list>

#include "runtime/graph/attributes.h"
#include "runtime/graph/op.h"
#include "runtime/location.h"
#include "runtime/memory/array.h"

namespace gyre::frontend {

// An operand that is not copied.
struct Input {
  Input(const Tensor& operand) : tensor(&operand) {}
  const Tensor* tensor;
};

// The op is neither control flow nor an effect. In a trace, a small result of concrete operands is concrete.
Tensor apply(rt::Op op, std::initializer_list<Input> operands, const rt::Attributes& attributes = {},
             rt::Location where = rt::Location::of_scope());
Tensor apply(rt::Op op, absl::Span<const Tensor> operands, const rt::Attributes& attributes = {},
             rt::Location where = rt::Location::of_scope());

// Whether this thread is recording.
bool is_tracing();

// A concrete tensor that shares the array.
Tensor from_array(rt::Array array);

// The tensor's elements. Throws TraceError if it has none.
rt::Array to_array(const Tensor& tensor, rt::Location where = rt::Location::of_scope());

// A scalar of the given dtype, converted as by a cast.
Tensor from_number(const detail::Number& number, DType dtype);

// The operand as it is: a number becomes a scalar of its own dtype.
Tensor to_tensor(const Operand& operand);

// The operand in the given dtype, converted as by a cast. A number outside the dtype's range is a ValueError.
Tensor to_tensor(const Operand& operand, DType dtype);

}  // namespace gyre::frontend
