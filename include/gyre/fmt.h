// Lets the fmt library print tensors, shapes, dtypes and specs. Optional: <gyre/gyre.h> does not need fmt.
#pragma once

#include <fmt/format.h>
#include <gyre/shape.h>

#include <string>

namespace gyre {

class Tensor;

namespace detail {

// Writes a value's `to_string`, and takes no options.
template <class T>
struct Formatter {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  fmt::format_context::iterator format(const T& value, fmt::format_context& context) const {
    // Not format_to: with <fmt/core.h> alone, Clang cannot link that against a libfmt 9 that GCC built.
    auto out = context.out();
    for (const char letter : std::string(to_string(value))) *out++ = letter;
    return out;
  }
};

}  // namespace detail
}  // namespace gyre

// Each is specialised in full, to come before what <fmt/ranges.h> has for anything with a begin() and an end().

/// Formats a tensor as its `to_string`.
template <>
struct fmt::formatter<gyre::Tensor> : gyre::detail::Formatter<gyre::Tensor> {};
/// Likewise a shape.
template <>
struct fmt::formatter<gyre::Shape> : gyre::detail::Formatter<gyre::Shape> {};
/// Likewise a dtype.
template <>
struct fmt::formatter<gyre::DType> : gyre::detail::Formatter<gyre::DType> {};
/// Likewise a spec.
template <>
struct fmt::formatter<gyre::Spec> : gyre::detail::Formatter<gyre::Spec> {};
