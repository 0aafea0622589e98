// Two accesses are apart if, along some axis, one always lies above the other. That gap is linear in their two trips,
// so it is enough to look at the corners of the set of such pairs.
#include "jit/analysis/dependences.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace gyre::compiler {
namespace {

// With each value that changes within a trip at one end of its interval.
std::optional<Index> over_trip(const IndexFacts& facts, const LoopParts& loop, const Subscript& at, bool is_high) {
  if (!at.index || !at.index->is_modest()) return std::nullopt;
  const Index own = is_high ? at.high() : at.low();
  Index end = own;
  for (const Term& term : own.values) {
    if (follows_trip(facts, loop, Index::of(term.id))) continue;
    const Interval range = facts.interval(value_of(term));
    const Index number = Index::number((term.stride > 0) == is_high ? range.high : range.low);
    if (!number.is_modest()) return std::nullopt;
    end = end.with(value_of(term), number);
  }
  return end.is_modest() ? std::optional(end) : std::nullopt;
}

class TripSeparator {
 public:
  TripSeparator(const IndexFacts& facts, const LoopParts& loop, std::optional<int64_t> reach)
      : facts_(facts), loop_(loop), trip_(loop.body.parameters[0]), last_(facts.trips(loop) + -1), reach_(reach) {}

  Separation run(const Subscripts& later, const Subscripts& earlier) && {
    for (size_t axis = 0; axis < later.size() && !result_.is_proven; ++axis) {
      const auto end = [&](const Subscripts& of, bool is_high) { return over_trip(facts_, loop_, of[axis], is_high); };
      const auto later_low = end(later, false), later_high = end(later, true);
      const auto earlier_low = end(earlier, false), earlier_high = end(earlier, true);
      if (later_low && earlier_high) consider(*later_low, *earlier_high, 1);
      if (later_high && earlier_low) consider(*later_high, *earlier_low, -1);
      if (later_low && earlier_low && later_low == later_high && earlier_low == earlier_high) {
        compare_points(*later_low, *earlier_low);
      }
    }
    return std::move(result_);
  }

 private:
  // That sign * (later - earlier) is positive.
  void consider(const Index& later, const Index& earlier, int sign) {
    Conditions needed;
    const auto at_corner = [&](const Index& later_trip, const Index& earlier_trip) {
      Index gap = Index::number(-1);
      gap.add(later.with(trip_, later_trip) - earlier.with(trip_, earlier_trip), sign);
      if (std::ranges::count(needed, gap) == 0) needed.push_back(std::move(gap));
    };
    const bool keep_pace = later.factor_of(trip_) == earlier.factor_of(trip_);
    at_corner(Index::number(1), {});
    at_corner(keep_pace && reach_ ? Index::number(*reach_) : last_, {});
    if (!keep_pace) at_corner(last_, last_ + -1);

    Conditions open;
    for (const Index& gap : needed) {
      if (!gap.is_modest() || facts_.is_at_most(gap, -1, loop_.body)) return;
      if (!facts_.is_at_least(gap, 0, loop_.body)) open.push_back(gap);
    }
    result_.is_proven |= open.empty();
    result_.tests.push_back(std::move(open));
  }

  // Points that move in steps, as in a[2 * i] and a[2 * i + 1], may pass through each other without meeting.
  void compare_points(const Index& later, const Index& earlier) {
    const int64_t step = later.factor_of(trip_);
    const Index lead = earlier - later;
    if (step == 0 || !lead.is_constant()) return;
    result_.is_proven |= lead.constant % step != 0;
    result_.distance = lead.constant / step;
  }

  const IndexFacts& facts_;
  const LoopParts& loop_;
  Value trip_;
  Index last_;
  std::optional<int64_t> reach_;
  Separation result_;
};

}  // namespace

// They are linear in the trip, so the first trip and the last decide.
std::optional<Conditions> stay_in_range(const IndexFacts& facts, const LoopParts& loop, const Index& low,
                                        const Index& high, int64_t size) {
  const Value trip = loop.body.parameters[0];
  const Index last = facts.trips(loop) + -1, top = Index::number(size - 1);
  const int64_t step = low.factor_of(trip);
  const auto is_known = [&](const Index& room) { return facts.is_at_least(room, 0, loop.body); };
  const auto is_hopeless = [&](const Index& room) {
    return !room.is_modest() || facts.is_at_most(room, -1, loop.body);
  };
  Conditions needed = {low.with(trip, step < 0 ? last : Index{}), top - high.with(trip, step < 0 ? Index{} : last)};
  if (std::ranges::any_of(needed, is_hopeless)) return std::nullopt;
  // The tests wrap. If one end is inside the axis, and there are no more trips than it has room for, none has.
  const auto could_wrap = [&](const Index& room) { return !facts.lies_within(room, {}, index_range(i64), loop.body); };
  if (std::ranges::any_of(needed, could_wrap)) {
    needed.push_back(top - needed.front());
    if (step != 0) needed.push_back(top - last);
  }
  needed.erase(std::remove_if(needed.begin(), needed.end(), is_known), needed.end());
  return needed;
}

Separation separate_trips(const IndexFacts& facts, const LoopParts& loop, const Subscripts& later,
                          const Subscripts& earlier, std::optional<int64_t> reach) {
  return TripSeparator(facts, loop, reach).run(later, earlier);
}

bool are_apart(const IndexFacts& facts, const Subscripts& a, const Subscripts& b, const rt::Region& where) {
  const auto lies_above = [&](const Subscript& high, const Subscript& low) {
    return high.index && low.index && facts.is_at_least(high.low() - low.high(), 1, where);
  };
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (lies_above(a[axis], b[axis]) || lies_above(b[axis], a[axis])) return true;
  }
  return false;
}

// Checks wrap equal indices alike.
bool coincide(const Subscripts& a, const Subscripts& b) {
  return std::ranges::equal(a, b, [](const Subscript& x, const Subscript& y) {
    const bool is_alike = x.shape == y.shape && (x.value == Value::none) == (y.value == Value::none);
    return is_alike && x.unchecked && x.unchecked == y.unchecked;
  });
}

bool trips_are_apart(const rt::Graph& graph, const IndexFacts& facts, const LoopParts& loop, const LoopArray& array) {
  constexpr size_t max_accesses = 48;
  if (array.misuse != nullptr || array.accesses.size() > max_accesses) return false;
  std::vector<Subscripts> places;
  for (const ArrayAccess& access : array.accesses) places.push_back(subscripts_of(graph, facts, loop, *access.node));
  for (size_t i = 0; i < places.size(); ++i) {
    for (size_t k = 0; k < places.size(); ++k) {
      const bool matter = array.accesses[i].writes() || array.accesses[k].writes();
      if (matter && !separate_trips(facts, loop, places[i], places[k]).is_proven) return false;
    }
  }
  return true;
}

}  // namespace gyre::compiler
