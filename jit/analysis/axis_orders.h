// Orders of a tensor's axes.
#pragma once

#include <numeric>

#include "runtime/graph/attributes.h"

namespace gyre::compiler {

// The axes of a tensor of this rank, with one of them moved.
inline rt::PerAxis<int> moving(int rank, int from, int to) {
  rt::PerAxis<int> axes(static_cast<size_t>(rank));
  std::iota(axes.begin(), axes.end(), 0);
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + to, from);
  return axes;
}

// Entry i of the result is entry order[i] of the list, as in a transpose.
template <class List>
List permuted(const List& list, const rt::PerAxis<int>& order) {
  List result;
  for (const int axis : order) result.push_back(list[axis]);
  return result;
}

inline rt::PerAxis<int> inverse(const rt::PerAxis<int>& order) {
  rt::PerAxis<int> result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[order[i]] = static_cast<int>(i);
  return result;
}

}  // namespace gyre::compiler
