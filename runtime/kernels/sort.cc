// Each element becomes an integer key with the same order, and only integers are sorted. That is stable all the same:
// equal keys stand for equal bits, but for the two zeros and the NaNs, which are fetched again in their first order.
// Where positions are wanted, they go in the low bits of the keys.
#include "runtime/kernels/sort.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>

#include "runtime/kernels/dispatch.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/positions.h"
#include "runtime/kernels/quicksort.h"

namespace gyre::rt {
namespace {

// It works on the bits of the elements, so one instantiation serves the floats and the integers of a width.
template <class Key>
struct KeyCode {
  static constexpr Key lowest = std::numeric_limits<Key>::min(), highest = std::numeric_limits<Key>::max();
  using Real = std::conditional_t<sizeof(Key) == 4, float, double>;
  static constexpr Key nan = std::bit_cast<Key>(std::numeric_limits<Real>::infinity()) + 1;

  Key if_real;  // all ones or none, as is the next
  Key if_descending;

  bool is_identity() const { return (if_real | if_descending) == 0; }

  // No conditions, which the compiler might make branches.
  static Key all_if_negative(Key x) { return x >> (8 * sizeof(Key) - 1); }

  Key encode(Key bits) const {
    const Key magnitude = std::min(bits & highest, nan), sign = all_if_negative(bits & (magnitude - nan));
    return (((magnitude ^ sign) - sign) & if_real) ^ (bits & ~if_real) ^ if_descending;
  }
  Key decode(Key key) const {
    const Key sign = all_if_negative((key ^= if_descending) & if_real);
    return ((key ^ sign) - sign) | (sign & lowest);
  }
};

template <class Key>
class LineSorter {
 public:
  using Element = Bits<sizeof(Key)>;
  using Word = typename Element::Word;
  using Code = KeyCode<Key>;

  LineSorter(Code code, int64_t length, int64_t* scratch)
      : code_(code), length_(length), items_(scratch), spare_(scratch + length) {}

  // The elements of ranks [first, last).
  void find(const Element* line, int64_t first, int64_t last, Element* out) {
    line_ = line;
    // A whole line's result is room to work in, which spares the cache.
    Key* room = last - first == length_ ? reinterpret_cast<Key*>(out) : nullptr;
    if (room != nullptr && code_.is_identity()) return select(first, last, room, spare_keys());
    select(first, last, keys(), room != nullptr ? room : spare_keys());
    decode(keys() + first, last - first, out);
    if (!is_lossy_) return;
    for (const Key shared : {code_.if_descending, Code::nan ^ code_.if_descending}) {
      const auto [begin, end] = std::equal_range(keys() + first, keys() + last, shared);
      if (begin == end) continue;
      const int64_t* positions = collect(shared, shared, spare_).data() + (begin - keys() - count_below(shared));
      map_singly([line](int64_t at) { return line[at]; }, end - begin, out + (begin - keys() - first), positions);
    }
  }

  // Their positions.
  void find(const Element* line, int64_t first, int64_t last, int64_t* out) {
    constexpr int64_t min_narrowed = 128;
    const int64_t count = last - first;
    line_ = line;
    if (length_ >= min_narrowed && 2 * count <= length_) {
      narrow(first, last);
      order(items_, count);
      first = 0;
    } else {
      in_stretches(length_, [items = items_, keys = spare_, line, code = code_](int64_t from, int64_t to) {
        for (int64_t i = from; i < to; ++i) items[i] = i, keys[i] = code.encode(line[i].word);
      });
      order_by_keys(items_, length_);
    }
    map([](int64_t position) { return position; }, count, out, items_ + first);
  }

  // What comes before the element of this rank, then that element, then the rest; or their positions.
  template <class Out>
  void partition(const Element* line, int64_t rank, Out* out) {
    line_ = line;
    int64_t ties_ahead = select_with_ties(rank, rank + 1), before = 0, after = rank + 1;
    const Key pivot = keys()[rank];
    if constexpr (!std::integral<Out>) {
      if (ties_ahead == 0 && !is_lossy_) return split_around(pivot, out);
    }
    for (int64_t at = 0; at < length_; at += block) {
      const int64_t count = std::min(block, length_ - at);
      alignas(64) std::array<Key, block> some;
      map([code = code_](Element x) { return code.encode(x.word); }, count, some.data(), line + at);
      for (int64_t i = 0; i < count; ++i) {
        int64_t is_before = some[i] < pivot ? 1 : 0, place = after + ((before - after) & -is_before);
        if (some[i] == pivot && ties_ahead >= 0) [[unlikely]] {
          is_before = ties_ahead-- > 0 ? 1 : 0;
          place = is_before != 0 ? before : rank;
          after -= 1 - is_before;
        }
        if constexpr (std::integral<Out>) {
          out[place] = at + i;
        } else {
          out[place] = line[at + i];
        }
        before += is_before;
        after += 1 - is_before;
      }
    }
  }

 private:
  static constexpr int64_t block = 1024;

  Key* keys() const { return reinterpret_cast<Key*>(items_); }
  Key* spare_keys() const { return reinterpret_cast<Key*>(spare_); }
  Key key_at(int64_t position) const { return code_.encode(line_[position].word); }

  // Each of these three polls for a stop.
  template <class Loop>
  void in_stretches(int64_t size, const Loop& loop) {
    progress_.in_stretches(size, [&](int64_t from, int64_t count) {
      with_vectors([&loop, from, count] { Loop{loop}(from, from + count); });
    });
  }
  template <class Function, class Out, class In>
  void map(Function function, int64_t size, Out* out, const In* in) {
    progress_.in_stretches(size, [=](int64_t at, int64_t count) { map_elements(function, count, out + at, in + at); });
  }
  template <class Function, class Out, class In>
  void map_singly(Function function, int64_t size, Out* out, const In* in) {
    progress_.in_stretches(
        size, [=](int64_t at, int64_t count) { std::transform(in + at, in + at + count, out + at, function); });
  }

  // The line's keys, in its order.
  const Key* encode() {
    if (code_.is_identity()) return reinterpret_cast<const Key*>(line_);
    is_lossy_ = false;
    in_stretches(length_, [&is_lossy = is_lossy_, keys = keys(), line = line_, code = code_](int64_t from, int64_t to) {
      Key changed = 0;
      for (int64_t i = from; i < to; ++i) {
        const Key bits = line[i].word;
        changed |= code.decode(keys[i] = code.encode(bits)) ^ bits;
      }
      is_lossy |= changed != 0;
    });
    return keys();
  }

  void decode(const Key* from, int64_t count, Element* out) {
    map([code = code_](Key key) { return Element{static_cast<Word>(code.decode(key))}; }, count, out, from);
  }

  // Puts the keys of those ranks in their places.
  void select(int64_t first, int64_t last, Key* sorted, Key* spare) {
    quicksort(encode(), length_, sorted, spare, first, last, progress_);
  }

  // The same, but returns how many lower ranks have the key of the first.
  int64_t select_with_ties(int64_t first, int64_t last) {
    select(std::max<int64_t>(first - 1, 0), last, keys(), spare_keys());
    return first > 0 && keys()[first - 1] == keys()[first] ? first - count_below(keys()[first]) : 0;
  }

  // The usual partition, which takes whole vectors: no equal of the pivot goes before it, and no key loses anything.
  void split_around(Key pivot, Element* out) {
    Key* highs = spare_keys();
    const int64_t lows = split_keys(encode(), length_, pivot, keys(), highs, progress_), others = length_ - lows - 1;
    const int64_t ahead = std::find(highs, highs + others, pivot) - highs;
    decode(keys(), lows, out);
    out[lows].word = code_.decode(pivot);
    decode(highs, ahead, out + lows + 1);
    decode(highs + ahead + 1, others - ahead, out + lows + 1 + ahead);
  }

  int64_t count_below(Key bound) {
    int64_t total = 0;
    in_stretches(length_, [&total, bound, line = line_, code = code_](int64_t from, int64_t to) {
      Key count = 0;
      for (int64_t i = from; i < to; ++i) count += code.encode(line[i].word) < bound ? 1 : 0;
      total += count;
    });
    return total;
  }

  // The positions whose keys lie within [low, high].
  std::span<int64_t> collect(Key low, Key high, int64_t* positions) {
    const auto is_within = [low, span = static_cast<Word>(high) - low, code = code_](Element x) {
      return static_cast<Word>(code.encode(x.word)) - low <= span;
    };
    int64_t* end = positions;
    for (int64_t at = 0; at < length_; at += block) {
      const int64_t count = std::min(block, length_ - at);
      alignas(64) std::array<uint8_t, block> flags;
      map(is_within, count, flags.data(), line_ + at);
      end = append_positions(flags.data(), count, at, end, positions + length_);
    }
    return {positions, end};
  }

  // Leaves the positions of those ranks at the start of the items, in the order of the line.
  void narrow(int64_t first, int64_t last) {
    int64_t lows_skipped = select_with_ties(first, last), kept = 0;
    const Key low = keys()[first], high = keys()[last - 1];
    int64_t highs_wanted = keys() + last - std::lower_bound(keys() + first, keys() + last, high);
    const std::span<int64_t> candidates = collect(low, high, items_);
    if (std::ssize(candidates) == last - first) return;
    for (const int64_t position : candidates) {
      const Key key = key_at(position);
      progress_.add(1);
      if ((key == low && lows_skipped-- > 0) || (key == high && highs_wanted-- <= 0)) continue;
      items_[kept++] = position;
      if (kept == last - first) break;
    }
  }

  // The positions ascend at first.
  void order(int64_t* positions, int64_t count) {
    map_singly([this](int64_t position) { return key_at(position); }, count, spare_, positions);
    order_by_keys(positions, count);
  }

  // Their keys are in the spare memory. Where those span too many bits to sit beside a position, their leading bits do,
  // and each run that ties in those is ordered again.
  void order_by_keys(int64_t* items, int64_t count) {
    int64_t low = Code::lowest, high = Code::highest;
    const int position_bits = 64 - std::countl_zero<uint64_t>(length_);
    const auto excess = [&] { return position_bits + 1 - std::countl_zero(static_cast<uint64_t>(high) - low); };
    if (excess() > 0) {
      std::swap(low, high);
      in_stretches(count, [&, keys = spare_](int64_t from, int64_t to) {
        int64_t least = low, most = high;
        for (int64_t i = from; i < to; ++i) least = std::min(least, keys[i]), most = std::max(most, keys[i]);
        low = least, high = most;
      });
      if (low == high) return;
    }
    const int dropped = std::max(0, excess());
    in_stretches(count, [=, keys = spare_](int64_t from, int64_t to) {
      for (int64_t i = from; i < to; ++i)
        items[i] |= (static_cast<uint64_t>(keys[i]) - low) >> dropped << position_bits;
    });
    quicksort(items, count, items, spare_, 0, count, progress_);

    const int64_t mask = (int64_t{1} << position_bits) - 1;
    const auto strip = [&](int64_t first, int64_t last) {
      in_stretches(last - first, [mask, run = items + first](int64_t from, int64_t to) {
        for (int64_t i = from; i < to; ++i) run[i] &= mask;
      });
    };
    int64_t done = 0;
    for (int64_t end = 1; dropped > 0 && end < count; ++end) {
      if (end % Progress::stretch == 0) poll_stop();
      if ((items[end] ^ items[end - 1]) > mask) continue;
      const int64_t start = end - 1;
      while (end < count && (items[end] ^ items[start]) <= mask) ++end;
      strip(std::exchange(done, end), end);
      order(items + start, end - start);
    }
    strip(done, count);
  }

  Code code_;
  int64_t length_;
  int64_t *items_, *spare_;
  const Element* line_ = nullptr;
  bool is_lossy_ = false;  // some key of the line does not give its element back
  Progress progress_;
};

bool is_within_lengths(const Shape& shape, const int64_t* lengths, int64_t line) {
  for (int axis = shape.rank() - 2; axis > 0; line /= shape[axis--]) {
    if (line % shape[axis] >= lengths[axis]) return false;
  }
  return true;
}

template <class Key, class Out>
void sort_lines_into(Out* result, const SortPlan& plan, const SortCall& call) {
  const auto& [sorting, x, lines_per_rank] = plan;
  const int axis = x.shape.rank() - 1;
  const int64_t length = call.lengths[axis], stride = x.shape[axis];
  const bool is_whole = sorting.count == any_dim;
  const int64_t count = is_whole ? length : sorting.count;
  const int64_t last_line =
      std::min(call.last_line, axis == 0 ? 1 : call.lengths[0] * x.shape.slice(1, axis).elements());
  LineSorter<Key> sorter({is_float(x.dtype) ? -1 : 0, sorting.descending ? -1 : 0}, length, call.scratch);
  for (int64_t at = call.first_line; at < last_line && count > 0; ++at) {
    if (!is_within_lengths(x.shape, call.lengths, at)) continue;
    const auto* line = static_cast<const Bits<sizeof(Key)>*>(call.x) + at * stride;
    Out* out = result + at * (is_whole ? stride : count);
    if (length == 0) {
      std::fill_n(out, count, Out{});
      continue;
    }
    const int64_t first =
        std::clamp<int64_t>(call.ranks[last_line <= lines_per_rank ? 0 : at / lines_per_rank], 0, length - 1);
    if (sorting.partitions) {
      sorter.partition(line, first, out);
      continue;
    }
    const int64_t found = std::min(count, length - first);
    sorter.find(line, first, first + found, out);
    std::fill(out + found, out + count, out[found - 1]);
  }
}

}  // namespace

void sort_lines(const SortPlan& plan, const SortCall& call) {
  const auto run = [&]<class Key>(Key) {
    if (plan.sorting.gives_positions) return sort_lines_into<Key>(static_cast<int64_t*>(call.result), plan, call);
    sort_lines_into<Key>(static_cast<Bits<sizeof(Key)>*>(call.result), plan, call);
  };
  size_of(plan.x.dtype) == 4 ? run(int32_t{}) : run(int64_t{});
}

Array sort(const Array& x, const Array& ranks, const Sorting& sorting, const Spec& result) {
  Array out = Array::allocate(result);
  if (out.size() == 0) return out;
  const SortPlan plan(sorting, x.type(), ranks.shape());
  Array scratch = Array::allocate({{plan.scratch_words()}, i64});
  SortCall call{x.data(), ranks.data<int64_t>(), out.mutable_data(), scratch.mutable_data<int64_t>(), 0, plan.lines()};
  std::ranges::copy(x.shape(), call.lengths);
  sort_lines(plan, call);
  return out;
}

}  // namespace gyre::rt
