// One elementwise op as machine code over arrays, without the graph compiler.
#pragma once

#include <optional>
#include <vector>

#include "jit/codegen/codegen.h"
#include "runtime/graph/op.h"
#include "runtime/memory/array.h"

namespace gyre::test {

// Arrays hold a multiple of this many elements, which every Layout divides.
inline constexpr int64_t block = 48;

struct Layout {
  int lanes;
  int registers;
};

// A scalar, and each width of vector that holds both dtypes.
std::vector<Layout> layouts(DType from, DType to);

class Kernel {
 public:
  // Operands of rank 0 become constants. The others lend only their dtypes.
  Kernel(rt::Op op, rt::ArraySpan operands, DType to, Layout layout);

  rt::Array operator()(rt::ArraySpan operands) const;

 private:
  kir::MachineCode code_;
  DType to_;
};

// The numbers, padded with the last to a whole number of blocks.
template <class T>
rt::Array padded(std::vector<T> numbers, DType dtype = dtype_of<T>) {
  numbers.resize((numbers.size() + block - 1) / block * block, numbers.back());
  return rt::Array::copy_of(numbers.data(), {{static_cast<int64_t>(numbers.size())}, dtype});
}

}  // namespace gyre::test
