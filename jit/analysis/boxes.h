// Boxes: one run of positions along each axis of a tensor.
#pragma once

#include "runtime/graph/attributes.h"

namespace gyre::compiler {

using Box = rt::PerAxis<rt::Run>;

inline Box whole_box(const Shape& shape) {
  Box box;
  for (const int64_t size : shape) box.push_back({0, size, 1});
  return box;
}

inline Shape shape_of_box(const Box& box) {
  Shape shape;
  for (const rt::Run& run : box) shape.push_back(run.count);
  return shape;
}

inline Box resolve(const rt::Window& window, const Shape& shape) {
  Box box;
  for (int axis = 0; axis < shape.rank(); ++axis) box.push_back(window.ranges[axis].resolve(shape[axis]));
  return box;
}

// Such as points in [n, 3], whose rows are many and too short for a vector.
inline bool has_short_rows(const Shape& shape) {
  constexpr int64_t max_row = 6;
  constexpr int64_t min_rows = 8;
  constexpr int64_t fit_registers = 32;  // elements, which are then laid out in any way that suits
  return shape.rank() >= 2 && shape[-1] >= 2 && shape[-1] <= max_row && shape[-2] >= min_rows &&
         shape.elements() > fit_registers;
}

}  // namespace gyre::compiler
