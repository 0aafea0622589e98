// Lets the fmt library print tensors, shapes, dtypes and specs. Optional: <gyre/gyre.h> does not need fmt.
#pragma once

#include <fmt/format.h>
#include <gyre/shape.h>

#include <string>
#include <type_traits>

namespace gyre {
class Tensor;
}  // namespace gyre

/// Formats a Gyre value as its `to_string`.
template <class T>
  requires std::is_same_v<T, gyre::Tensor> || std::is_same_v<T, gyre::Shape> || std::is_same_v<T, gyre::DType> ||
           std::is_same_v<T, gyre::Spec>
struct fmt::formatter<T, char> {
  /// Takes no options.
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  /// Writes the value.
  auto format(const T& value, fmt::format_context& context) const {
    // Not format_to: with <fmt/core.h> alone, Clang cannot link that against a libfmt 9 that GCC built.
    auto out = context.out();
    for (const char letter : std::string(to_string(value))) *out++ = letter;
    return out;
  }
};
