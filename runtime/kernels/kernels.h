// The reference kernels. Their operands have passed the type rule, which gave `result`.
#pragma once

#include "runtime/faults.h"
#include "runtime/graph/attributes.h"
#include "runtime/memory/array.h"

namespace gyre::rt {

// Every elementwise op that takes no attributes.
Array elementwise(const Site& site, ArraySpan operands, const Spec& result);
Array check_divisor(const Site& site, ArraySpan operands, const Spec& result);
Array cast(const Array& x, DType dtype);
Array iota(const Spec& result);
Array range(ArraySpan operands, const Progression& progression, Location where);
Array nonzero(const Array& mask);

Array broadcast(const Array& x, const Shape& shape);
Array transpose(const Array& x, const Permutation& permutation, const Spec& result);
Array slice(const Array& x, const Window& window, const Spec& result);
Array pad(const Array& x, const Array& fill, const Padding& padding, const Spec& result);
Array concatenate(ArraySpan parts, int axis, const Spec& result);
Array assemble(ArraySpan parts, const Assembly& assembly, const Spec& result);

Array gather(const Site& site, const Array& data, ArraySpan indices, Indexing indexing, const Spec& result);
Array check_index(ArraySpan operands, const IndexCheck& check, const Spec& result, Location where);

// Array::make_unique, which polls for a stop.
void make_writable(Array& x);
// These two write into `base`, which they first make unique. A fault leaves its elements unchanged, but a stop may not.
void update_slice(Array& base, const Array& update, const Window& window);
void scatter(const Site& site, Array& base, const Array& updates, ArraySpan indices, Indexing indexing);

Array reduce(Op op, const Array& x, const Reduction& reduction, const Spec& result);
Array cumsum(const Array& x, int axis);
Array matmul(const Array& a, const Array& b, const Spec& result);
Array sort(const Array& x, const Array& ranks, const Sorting& sorting, const Spec& result);

}  // namespace gyre::rt
