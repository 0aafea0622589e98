// How much work the long tests do.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace gyre::test {

inline uint64_t setting(const char* variable, uint64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr && *text != '\0' ? std::stoull(text) : otherwise;
}

// Under emulation or a sanitizer the build sets this, and one case in so many runs.
inline uint64_t slowdown() { return setting("GYRE_TEST_SLOWDOWN", 1); }

}  // namespace gyre::test
