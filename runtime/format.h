// Arrays as text. Including this also lets fmt::format take a Shape, a DType or a Spec.
#pragma once

#include <gyre/fmt.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "runtime/memory/array.h"

namespace gyre::rt {

// As NumPy prints it: aligned columns, and only the edges of more than 1000 elements.
std::string to_string(const Array& array);

// How many "{}" a print op's text holds. Everything else in it is plain text.
size_t count_placeholders(std::string_view text);

// Performs a print op: writes the text, with an array for each "{}", and a newline to standard output.
void print(std::string_view text, ArraySpan arrays);

}  // namespace gyre::rt
