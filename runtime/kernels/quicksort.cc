// Each pass splits a part around a pivot: the low keys go to where the part belongs, and the high ones to spare memory.
// Only parts that hold wanted ranks are followed, and a network finishes those of a few vectors.
#include "runtime/kernels/quicksort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "runtime/kernels/dispatch.h"
#include "runtime/kernels/positions.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace gyre::rt {
namespace {

constexpr int max_network_vectors = 32;

// A bitonic network whose comparators all point one way, so that those past the last vector can be left out. Merging
// two runs first pairs each key with its mirror image, and then with ones ever nearer.
template <class Key, int Bytes, class = std::make_integer_sequence<int, Bytes / sizeof(Key)>>
struct SortingNetwork;

template <class Key, int Bytes, int... Lane>
struct SortingNetwork<Key, Bytes, std::integer_sequence<int, Lane...>> {
  using Keys = Vector<Key, Bytes>;
  static constexpr int lanes = sizeof...(Lane);

  static void order(Keys& low, Keys& high) {
    const Keys a = low, b = high;
    low = a < b ? a : b;
    high = a < b ? b : a;
  }

  // Pairs the lanes whose numbers differ in these bits.
  template <int Flipped>
  static void exchange(Keys& keys) {
    constexpr int upper = std::bit_floor(unsigned{Flipped});
    Keys high = __builtin_shufflevector(keys, keys, (Lane ^ Flipped)...);
    order(keys, high);
    keys = __builtin_shufflevector(keys, high, ((Lane & upper) != 0 ? Lane + lanes : Lane)...);
  }

  template <int Distance>
  static void finish_merge(Keys& keys) {
    if constexpr (Distance > 0) {
      exchange<Distance>(keys);
      finish_merge<Distance / 2>(keys);
    }
  }

  template <int Run>
  static void sort_lanes(Keys& keys) {
    if constexpr (Run > 1) {
      sort_lanes<Run / 2>(keys);
      exchange<Run - 1>(keys);
      finish_merge<Run / 4>(keys);
    }
  }

  static void sort_few(const Key* from, Key* to, int count) {
    Keys keys = Keys{} + std::numeric_limits<Key>::max();
    for (int i = 0; i < count; ++i) keys = Keys{Lane...} == static_cast<Key>(i) ? Keys{} + from[i] : keys;
    sort_lanes<lanes>(keys);
    std::memcpy(to, &keys, count * sizeof(Key));
  }

  static void sort(const Key* from, Key* to, int count) {
    if (count < lanes) return sort_few(from, to, count);
    Keys all[max_network_vectors];
    const int whole = count / lanes, vectors = (count + lanes - 1) / lanes, rest = count - whole * lanes;
    for (int i = 0; i < vectors; ++i) {
      Keys keys;
      if (i < whole) {
        std::memcpy(&keys, from + i * lanes, Bytes);
      } else {
        std::memcpy(&keys, from + count - lanes, Bytes);
        keys = Keys{Lane...} < static_cast<Key>(lanes - rest) ? Keys{} + std::numeric_limits<Key>::max() : keys;
      }
      sort_lanes<lanes>(keys);
      all[i] = keys;
    }
    for (int run = 1; run < vectors; run *= 2) {
      // The mirrored vectors may stay so, since the lanes of each are merged at the end.
      for (int i = run; i < vectors; i = (i + 1) | run) {
        all[i] = __builtin_shufflevector(all[i], all[i], (lanes - 1 - Lane)...);
        order(all[i ^ (2 * run - 1)], all[i]);
      }
      for (int gap = run / 2; gap > 0; gap /= 2) {
        for (int i = gap; i < vectors; i = (i + 1) | gap) order(all[i - gap], all[i]);
      }
      for (int i = 0; i < vectors; ++i) finish_merge<lanes / 2>(all[i]);
    }
    for (int i = 0; i < whole; ++i) std::memcpy(to + i * lanes, &all[i], Bytes);
    if (rest != 0) std::memcpy(to + count - lanes, reinterpret_cast<Key*>(all) + count - lanes, Bytes);
  }
};

// Appends the keys below the pivot at `low`, and the others at `high`. Each vector goes to both, with the keys that
// belong there first, so both need room for all the keys. Either may be where the keys are.
template <class Key>
struct Split {
  Key pivot;
  Key *low, *high;

  void take(const Vector<Key, sizeof(Key)>& key) {
    const int64_t is_low = key[0] < pivot ? 1 : 0;
    *low = *high = key[0];
    low += is_low;
    high += 1 - is_low;
  }

#if defined(__x86_64__)
  [[GYRE_AVX2]] void take(const Vector<Key, 32>& keys) {
    const unsigned is_low = _mm256_movemask_ps(reinterpret_cast<__m256>(keys < pivot));
    for (const unsigned chosen : {is_low, is_low ^ 255}) {
      const __m256i order = _mm256_cvtepu8_epi32(_mm_loadu_si64(set_bits_first[chosen].data()));
      const __m256i packed = _mm256_permutevar8x32_epi32(reinterpret_cast<__m256i>(keys), order);
      std::memcpy(low, &packed, sizeof packed);
      low += std::popcount(chosen) / (sizeof(Key) / 4);
      std::swap(low, high);
    }
  }

  [[GYRE_AVX512]] void take(const Vector<Key, 64>& keys) {
    const auto all = reinterpret_cast<__m512i>(keys);
    int64_t lows = 0;
    if constexpr (sizeof(Key) == 4) {
      const __mmask16 is_low = _mm512_cmplt_epi32_mask(all, _mm512_set1_epi32(pivot));
      _mm512_storeu_si512(low, _mm512_mask_compress_epi32(all, is_low, all));
      _mm512_storeu_si512(high, _mm512_mask_compress_epi32(all, _knot_mask16(is_low), all));
      lows = _mm_popcnt_u64(is_low);
    } else {
      const __mmask8 is_low = _mm512_cmplt_epi64_mask(all, _mm512_set1_epi64(pivot));
      _mm512_storeu_si512(low, _mm512_mask_compress_epi64(all, is_low, all));
      _mm512_storeu_si512(high, _mm512_mask_compress_epi64(all, _knot_mask8(is_low), all));
      lows = _mm_popcnt_u64(is_low);
    }
    low += lows;
    high += 64 / sizeof(Key) - lows;
  }
#endif

  // Several loads go ahead of their stores, since a processor that has seen the two meet makes each load wait.
  template <int Bytes, int Ahead = 8>
  void take_all(const Key* keys, const Key* end) {
    constexpr int64_t lanes = Bytes / sizeof(Key);
    for (; end - keys >= Ahead * lanes; keys += Ahead * lanes) {
      Vector<Key, Bytes> next[Ahead];
#pragma GCC unroll 8
      for (int i = 0; i < Ahead; ++i) std::memcpy(&next[i], keys + i * lanes, Bytes);
#pragma GCC unroll 8
      for (int i = 0; i < Ahead; ++i) take(next[i]);
    }
    if constexpr (Ahead > 1) {
      take_all<Bytes, 1>(keys, end);
    } else if constexpr (lanes > 1) {
      take_all<Bytes == 64 ? 32 : sizeof(Key), 1>(keys, end);
    }
  }
};

template <class Key>
struct Quicksort {
  Key* sorted;
  int64_t first, last;
  Progress& progress;
  int64_t lanes = vector_bytes() / sizeof(Key);

  [[gnu::noinline]] static void sort_by_network(const Key* from, Key* to, int64_t count) {
    with_vectors([=](auto width) { SortingNetwork<Key, width.bytes>::sort(from, to, static_cast<int>(count)); });
  }

  // The keys of ranks [begin, end) may lie in their part of `sorted`, or at the start of `spare`.
  void sort(const Key* keys, Key* spare, int64_t begin, int64_t end, int passes_left) {
    while (std::max(begin, first) < std::min(end, last)) {
      if (end - begin <= max_network_vectors * lanes) {
        progress.add(end - begin);
        return sort_by_network(keys, sorted + begin, end - begin);
      }
      if (passes_left-- == 0) return sort_by_heap(keys, sorted + begin, end - begin);
      const Key pivot = choose_pivot(keys, begin, end);
      int64_t lows = split_keys(keys, end - begin, pivot, sorted + begin, spare, progress);
      if (lows != 0) {
        sort(sorted + begin, spare + (end - begin - lows), begin, begin + lows, passes_left);
      } else if (pivot != std::numeric_limits<Key>::max()) {
        // It is the least, and may have many equals.
        lows = split_keys<Key>(spare, end - begin, pivot + 1, sorted + begin, spare, progress);
      } else {
        std::fill(sorted + begin, sorted + end, pivot);
        return;
      }
      keys = spare;
      begin += lows;
    }
  }

  // The median of a sample, or if all the wanted ranks lie to one side of that, a key just beyond them.
  [[gnu::noinline]] Key choose_pivot(const Key* keys, int64_t begin, int64_t end) const {
    constexpr int64_t max_sample = 64, keys_per_sample = 256;
    const int64_t count = end - begin;
    const int64_t size = std::clamp<int64_t>(std::bit_floor<uint64_t>(count / keys_per_sample), 16, max_sample);
    const int64_t gap = count / size;
    std::array<Key, max_sample> sample;
    auto jitter = static_cast<uint32_t>(count);  // keeps the sample out of step with periodic keys
    for (int64_t i = 0; i < size; ++i) {
      jitter = jitter * 1664525 + 1013904223;
      sample[i] = keys[i * gap + ((jitter >> 16) * gap >> 16)];
    }
    sort_by_network(sample.data(), sample.data(), size);
    const auto past = [&](int64_t ranks) {
      const float expected = static_cast<float>(ranks) / static_cast<float>(gap);
      return std::min(static_cast<int64_t>(expected + 1.5F * std::sqrt(expected) + 1), size / 2);
    };
    if (2 * (last - begin) < count) return sample[past(last - begin)];
    return sample[2 * (end - first) < count ? size - 1 - past(end - first) : size / 2];
  }

  // For keys that have defeated the choice of pivots.
  [[gnu::cold]] void sort_by_heap(const Key* keys, Key* heap, int64_t count) {
    for (int64_t i = 0; i < count; progress.add(1)) {
      heap[i] = keys[i];
      std::push_heap(heap, heap + ++i);
    }
    for (; count > 0; progress.add(1)) std::pop_heap(heap, heap + count--);
  }
};

template <class Key>
Split<Key> split_all(Split<Key> ends, const Key* keys, int64_t count, Progress& progress) {
  progress.in_stretches(count, [&](int64_t at, int64_t size) {
    with_vectors([&](auto width) {
      Split<Key> local = ends;  // which no store can reach
      local.template take_all<(width.bytes > 16 ? width.bytes : sizeof(Key))>(keys + at, keys + at + size);
      ends = local;
    });
  });
  return ends;
}

}  // namespace

template <class Key>
int64_t split_keys(const Key* keys, int64_t count, Key pivot, Key* low, Key* high, Progress& progress) {
  return split_all<Key>({pivot, low, high}, keys, count, progress).low - low;
}

template <class Key>
void quicksort(const Key* keys, int64_t count, Key* sorted, Key* spare, int64_t first, int64_t last,
               Progress& progress) {
  Quicksort<Key>{sorted, first, last, progress}.sort(keys, spare, 0, count, 2 * std::bit_width<uint64_t>(count));
}

template int64_t split_keys(const int32_t*, int64_t, int32_t, int32_t*, int32_t*, Progress&);
template int64_t split_keys(const int64_t*, int64_t, int64_t, int64_t*, int64_t*, Progress&);
template void quicksort(const int32_t*, int64_t, int32_t*, int32_t*, int64_t, int64_t, Progress&);
template void quicksort(const int64_t*, int64_t, int64_t*, int64_t*, int64_t, int64_t, Progress&);

}  // namespace gyre::rt
