// The one way in which C++ calls machine code that Gyre emitted.
#pragma once

#include <cstdint>

namespace gyre::rt {

// Clang's UBSan would look for a signature in the bytes before the function, where nothing may be mapped.
template <class Argument>
#ifdef __clang__
[[clang::no_sanitize("function")]]
#endif
int32_t call_emitted(int32_t (*function)(Argument*), Argument* argument) {
  return function(argument);
}

}  // namespace gyre::rt
