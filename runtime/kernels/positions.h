// From flags to the positions where they are set, with no branch on any one flag.
#pragma once

#include <array>
#include <cstdint>

namespace gyre::rt {

// For each byte, the positions of its set bits and then those of its clear bits.
inline constexpr auto set_bits_first = [] {
  std::array<std::array<uint8_t, 8>, 256> table{};
  for (int byte = 0; byte < 256; ++byte) {
    int filled = 0;
    for (const int wanted : {1, 0}) {
      for (uint8_t bit = 0; bit < 8; ++bit) {
        if ((byte >> bit & 1) == wanted) table[byte][filled++] = bit;
      }
    }
  }
  return table;
}();

// Writes first + i for each flag i that is 1, and returns the end of those. It may scribble from there up to `limit`.
int64_t* append_positions(const uint8_t* flags, int64_t count, int64_t first, int64_t* out, const int64_t* limit);

}  // namespace gyre::rt
