// The kernels whose operands' values decide the length of their result.
#include <algorithm>

#include "runtime/graph/type_rules.h"
#include "runtime/kernels/kernels.h"

namespace gyre::rt {

Array range(ArraySpan operands, const Progression& progression, Location where) {
  const int64_t size = to_integer(operands[0]);
  require_range_size(size, progression.dtype, where);
  const Run run = Range{to_integer(operands[1]), to_integer(operands[2]), progression.step}.resolve(size);
  Array positions = Array::allocate({{run.count}, i64});
  auto* position = positions.mutable_data<int64_t>();
  for (int64_t i = 0; i < run.count; ++i) position[i] = run.start + i * run.step;
  return progression.dtype == i64 ? positions : cast(positions, progression.dtype);
}

Array nonzero(const Array& mask) {
  const auto is_chosen = mask.elements<bool>();
  Array positions = Array::allocate({{std::ranges::count(is_chosen, true)}, i64});
  auto* position = positions.mutable_data<int64_t>();
  for (int64_t at = 0, found = 0; found < positions.size(); ++at) {
    position[found] = at;
    found += is_chosen[at] ? 1 : 0;
  }
  return positions;
}

}  // namespace gyre::rt
