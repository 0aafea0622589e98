// Every op on tensors, and printing.
#pragma once

#include <gyre/convolution.h>
#include <gyre/creation.h>
#include <gyre/dynamic_shape.h>
#include <gyre/elementwise.h>
#include <gyre/export.h>
#include <gyre/gather.h>
#include <gyre/linalg.h>
#include <gyre/manipulation.h>
#include <gyre/reductions.h>
#include <gyre/sorting.h>

#include <concepts>
#include <iosfwd>
#include <string>

#ifdef FMT_VERSION
#include <gyre/fmt.h>
#endif

namespace gyre {

/// The elements as NumPy prints them. A traced tensor has none, and shows its type.
GYRE_API std::string to_string(const Tensor& tensor);

/// Writes `to_string(tensor)`. It is a template so that no number is converted to reach it.
template <class Traits, std::same_as<Tensor> T>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const T& tensor) {
  return out << to_string(tensor);
}

}  // namespace gyre
