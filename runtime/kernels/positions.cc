// The kernels whose operands' values decide the length of their result.
#include "runtime/kernels/positions.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/graph/type_rules.h"
#include "runtime/kernels/dispatch.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/strided.h"

namespace gyre::rt {

Array range(ArraySpan operands, const Progression& progression, Location where) {
  const int64_t size = to_integer(operands[0]);
  require_range_size(size, progression.dtype, where);
  const Run run = Range{to_integer(operands[1]), to_integer(operands[2]), progression.step}.resolve(size);
  Array positions = Array::allocate({{run.count}, i64});
  auto* position = positions.mutable_data<int64_t>();
  for (int64_t i = 0; i < run.count; ++i) position[i] = run.start + i * run.step;
  return progression.dtype == i64 ? positions : cast(positions, progression.dtype);
}

int64_t* append_positions(const uint8_t* flags, int64_t count, int64_t first, int64_t* out, const int64_t* limit) {
  alignas(64) static constexpr auto offsets = [] {
    std::array<std::array<int64_t, 8>, 256> wide{};
    for (int byte = 0; byte < 256; ++byte) std::ranges::copy(set_bits_first[byte], wide[byte].begin());
    return wide;
  }();
  constexpr uint64_t bytes_to_bits = 0x0102040810204080;
  return with_vectors([=](auto width) mutable {
    using Positions = Vector<int64_t, width.bytes>;
    const auto word_at = [=](int64_t at) {
      uint64_t word = 0;
      std::memcpy(&word, flags + at, sizeof word);
      return word;
    };
    int64_t at = 0;
    for (; at + 8 <= count; at += 8) {
      for (uint64_t any = 0; at % 64 == 0 && at + 72 <= count; at += 64) {
        for (int i = 0; i < 64; i += 8) any |= word_at(at + i);
        if (any != 0) break;
      }
      uint64_t bits = word_at(at) * bytes_to_bits >> 56;
      if (limit - out < 8) {
        for (; bits != 0 && out != limit; bits &= bits - 1) *out++ = first + at + std::countr_zero(bits);
        continue;
      }
      for (int lane = 0; lane < 8; lane += width.bytes / 8) {
        Positions found;
        std::memcpy(&found, &offsets[bits][lane], sizeof found);
        found += first + at;
        std::memcpy(out + lane, &found, sizeof found);
      }
      out += std::popcount(bits);
    }
    for (; at < count && out != limit; ++at) {
      if (flags[at] != 0) *out++ = first + at;
    }
    return out;
  });
}

Array nonzero(const Array& mask) {
  const auto* flags = mask.data<uint8_t>();
  int64_t total = 0;
  Progress progress;
  progress.in_stretches(mask.size(), [&](int64_t first, int64_t count) {
    total += with_vectors([=] {
      uint32_t set = 0;
      for (int64_t i = first; i < first + count; ++i) set += flags[i] & 1;
      return set;
    });
  });
  Array positions = Array::allocate({{total}, i64});
  int64_t *next = positions.mutable_data<int64_t>(), *end = next + total;
  progress.in_stretches(mask.size(), [&](int64_t first, int64_t count) {
    next = append_positions(flags + first, count, first, next, end);
  });
  return positions;
}

}  // namespace gyre::rt
