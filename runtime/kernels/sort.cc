// A key becomes an unsigned number with the same order, and travels with its position. Those are sorted by radix, which
// is stable. Where only the first few are wanted, a sample gives a key below which they almost surely lie.
#include "runtime/kernels/sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "runtime/kernels/dispatch.h"
#include "runtime/kernels/strided.h"

namespace gyre::rt {
namespace {

constexpr int radix_passes = 3, wide_digit = 11, narrow_digit = 8;  // bits
constexpr int64_t max_counted_bytes = 512;                          // of the keys of a line that needs no radix

// NaN comes last, and the two zeros tie.
template <class T>
auto ordered_bits(T value) {
  using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr Word sign = Word{1} << (8 * sizeof(T) - 1);
  const auto bits = std::bit_cast<Word>(value);
  if constexpr (std::is_floating_point_v<T>) {
    using Signed = std::make_signed_t<Word>;
    const Word magnitude = bits & ~sign, negative = static_cast<Signed>(bits) < 0 ? ~Word{0} : 0;
    const bool is_nan = static_cast<Signed>(magnitude) > std::bit_cast<Signed>(std::numeric_limits<T>::infinity());
    return (sign + ((magnitude ^ negative) - negative)) | (is_nan ? ~Word{0} : 0);
  } else {
    return bits ^ sign;
  }
}

// A Word holds a key, and also a position.
template <class Word>
class LineSorter {
 public:
  struct Item {
    Word key, position;
  };

  LineSorter(int64_t length, bool descending)
      : scratch_(Array::allocate({{(4 * length + (radix_passes << wide_digit)) * int64_t{sizeof(Word)}}, u8})),
        items_(scratch_.mutable_data<Item>()),
        spare_(items_ + length),
        counts_(reinterpret_cast<Word*>(spare_ + length)),
        flip_(descending ? ~Word{0} : 0) {}

  template <class T>
  void find(const T* keys, int64_t length, int64_t count, int64_t* positions) {
    constexpr int64_t min_sampled = 512, few = 4;
    int64_t found =
        length >= min_sampled && count * few <= length ? collect(keys, length, bound_of(keys, length, count)) : 0;
    if (found < count) {
      found = length;
      progress_.in_stretches(length, [&](int64_t from, int64_t size) {
        for (int64_t i = from; i < from + size; ++i) items_[i] = {key_of(keys[i]), static_cast<Word>(i)};
      });
    }
    const Item* sorted = sort(items_, spare_, found);
    for (int64_t i = 0; i < count; ++i) positions[i] = static_cast<int64_t>(sorted[i].position);
  }

 private:
  static constexpr int64_t max_counted_line = max_counted_bytes / sizeof(Word);

  template <class T>
  Word key_of(T value) const {
    return ordered_bits(value) ^ flip_;
  }

  // Three standard deviations past where the sample expects the last key that is wanted.
  template <class T>
  Word bound_of(const T* keys, int64_t length, int64_t count) {
    constexpr int64_t jitter = 7919;  // keeps the sample out of step with periodic keys
    const auto size = static_cast<int64_t>(3 * std::sqrt(static_cast<double>(length))), gap = length / size;
    for (int64_t i = 0; i < size; ++i) items_[i] = {key_of(keys[i * gap + i * jitter % gap]), 0};
    const double expected = static_cast<double>(count) / static_cast<double>(gap);
    return sort(items_, spare_, size)[std::min(static_cast<int64_t>(expected + 3 * std::sqrt(expected) + 3), size - 1)]
        .key;
  }

  // Each block is tested in vectors, and only its hits are visited.
  template <class T>
  int64_t collect(const T* keys, int64_t length, Word bound) {
    constexpr int64_t block = 32;
    static constexpr auto bit = [] {
      std::array<Word, block> bits{};
      for (int i = 0; i < block; ++i) bits[i] = Word{1} << i;
      return bits;
    }();
    int64_t found = 0;
    progress_.in_stretches(length, [&](int64_t from, int64_t size) {
      with_wide_vectors([&, bound] {
        const auto visit = [&](int64_t at, int64_t width) {
          Word hits = 0;
          for (int64_t i = 0; i < width; ++i) hits |= bit[i] & (key_of(keys[at + i]) <= bound ? ~Word{0} : 0);
          for (; hits != 0; hits &= hits - 1) {
            const int64_t hit = at + std::countr_zero(hits);
            items_[found++] = {key_of(keys[hit]), static_cast<Word>(hit)};
          }
        };
        int64_t at = from;
        for (; at + block <= from + size; at += block) visit(at, block);
        visit(at, from + size - at);
      });
    });
    return found;
  }

  // Returns whichever of the two buffers the items end in.
  Item* sort(Item* items, Item* spare, int64_t count) {
    if (count <= max_counted_line) return sort_by_counting(items, spare, count);
    Word differing = 0;
    for (int64_t i = 0; i < count; ++i) differing |= items[i].key ^ items[0].key;
    const int digit = count < (1 << wide_digit) ? narrow_digit : wide_digit;
    const int lowest = std::max(0, static_cast<int>(std::bit_width(differing)) - radix_passes * digit);
    const Word mask = (Word{1} << digit) - 1;

    Word* const counts = counts_;
    std::fill_n(counts, radix_passes << digit, 0);
    progress_.in_stretches(count, [=](int64_t from, int64_t size) {
      for (int64_t i = from; i < from + size; ++i) {
        const Word key = items[i].key >> lowest;
        for (int pass = 0; pass < radix_passes; ++pass) ++counts[(pass << digit) + (key >> (pass * digit) & mask)];
      }
    });
    for (int pass = 0; pass < radix_passes; ++pass) {
      const int shift = lowest + pass * digit;
      if ((differing >> shift & mask) == 0) continue;
      Word* const next = counts + (pass << digit);
      for (Word value = 0, total = 0; value <= mask; ++value) total += std::exchange(next[value], total);
      progress_.in_stretches(count, [=](int64_t from, int64_t size) {
        for (int64_t i = from; i < from + size; ++i) {
          const Item item = items[i];
          spare[next[item.key >> shift & mask]++] = item;
        }
      });
      std::swap(items, spare);
    }
    // Few keys agree in all those bits.
    for (int64_t start = 0, end = 0; lowest > 0 && start < count; start = end) {
      while (end < count && items[end].key >> lowest == items[start].key >> lowest) ++end;
      if (end - start > 1 && sort(items + start, spare + start, end - start) != items + start) {
        std::copy(spare + start, spare + end, items + start);
      }
    }
    return items;
  }

  // An item's place is the number of those that come before it. That takes no branch, and fills vectors.
  Item* sort_by_counting(const Item* items, Item* sorted, int64_t count) {
    constexpr int64_t lanes = 8;
    progress_.add(count);
    with_wide_vectors([=] {
      std::array<Word, max_counted_line> keys;
      const int64_t padded = (count + lanes - 1) / lanes * lanes;
      for (int64_t i = 0; i < padded; ++i) keys[i] = i < count ? items[i].key : ~Word{0};
      std::array<uint8_t, max_counted_line> ties{};
      for (int64_t i = 0; i < count; ++i) {
        Word place = 0;
        for (int64_t other = 0; other < padded; ++other) place += keys[other] < keys[i] ? 1 : 0;
        sorted[place + ties[place]++] = items[i];
      }
    });
    return sorted;
  }

  Array scratch_;
  Item *items_, *spare_;
  Word* counts_;
  Word flip_;
  Progress progress_;
};

}  // namespace

Array first_in_order(const Array& keys, int64_t count, bool descending) {
  Shape shape = keys.shape();
  const int64_t length = std::exchange(shape[-1], count);
  Array positions = Array::allocate({shape, i64});
  if (positions.size() == 0) return positions;
  const auto sort_lines = [&]<class T, class Word>(T, Word) {
    LineSorter<Word> sorter(length, descending);
    for (int64_t line = 0; line * count < positions.size(); ++line) {
      sorter.find(keys.data<T>() + line * length, length, count, positions.mutable_data<int64_t>() + line * count);
    }
  };
  visit_number(keys.dtype(), [&]<class T>(T key) {
    if constexpr (sizeof(T) == 4) {
      if (length <= std::numeric_limits<uint32_t>::max()) return sort_lines(key, uint32_t{});
    }
    sort_lines(key, uint64_t{});
  });
  return positions;
}

}  // namespace gyre::rt
