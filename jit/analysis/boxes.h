// Boxes: one run of positions along each axis of a tensor.
#pragma once

#include "runtime/graph/attributes.h"

namespace gyre::compiler {

inline rt::PerAxis<rt::Run> whole_box(const Shape& shape) {
  rt::PerAxis<rt::Run> box;
  for (const int64_t size : shape) box.push_back({0, size, 1});
  return box;
}

inline Shape shape_of_box(const rt::PerAxis<rt::Run>& box) {
  Shape shape;
  for (const rt::Run& run : box) shape.push_back(run.count);
  return shape;
}

inline rt::PerAxis<rt::Run> resolve(const rt::Window& window, const Shape& shape) {
  rt::PerAxis<rt::Run> box;
  for (int axis = 0; axis < shape.rank(); ++axis) box.push_back(window.ranges[axis].resolve(shape[axis]));
  return box;
}

}  // namespace gyre::compiler
