#include "jit/program/pacing.h"

#include <algorithm>

#include "jit/analysis/dependences.h"
#include "jit/analysis/work.h"

namespace gyre::compiler {
namespace {

constexpr double max_unpolled_work = 1e6;  // well under a millisecond
constexpr double short_trip = 100;

}  // namespace

// A second loop around the first pays only where a poll would be a good part of a trip.
std::optional<int64_t> Pacing::trips_between_polls(const LoopParts& loop) {
  const double each = most_work_of_trip(loop);
  if (most_trips(loop, each) * each <= max_unpolled_work) return std::nullopt;
  return loop.condition == nullptr && each <= short_trip ? static_cast<int64_t>(max_unpolled_work / each) : 1;
}

bool Pacing::may_share(const LoopParts& loop, const StepPlan& planned) {
  if (loop.condition != nullptr || rt::has_effect(loop.node) || loop.node.get<rt::Loop>().reverse) return false;
  if (loop.carries == 0) return true;
  const std::vector<LoopArray> arrays = arrays_of(graph_, loop);
  const auto stays_put = [&](const LoopArray& array) {
    const auto is_there = [&](rt::Value version) {
      return plan_.layout_of(version) == nullptr &&
             plan_.buffer_of[version] == plan_.buffer_of[loop.node.results[*array.carry]];
    };
    return is_there(loop.node.results[*array.carry]) && std::ranges::all_of(array.versions, is_there);
  };
  if (arrays.size() != loop.carries || !planned.traded.empty() || !std::ranges::all_of(arrays, stays_put)) return false;
  if (!facts_) facts_.emplace(graph_);
  return std::ranges::all_of(arrays,
                             [&](const LoopArray& array) { return trips_are_apart(graph_, *facts_, loop, array); });
}

double Pacing::most_trips(const LoopParts& loop, double work_of_trip) {
  std::optional<int64_t> limit = integer_constant(schedule_.defined[loop.limit()]);
  if (!limit) {
    if (!intervals_) intervals_ = integer_intervals(graph_);
    limit = (*intervals_)[loop.limit()].high;
  }
  const auto few = static_cast<int64_t>(max_unpolled_work / work_of_trip);
  if (*limit > few && loop.condition != nullptr && work_of_trip <= short_trip && counts_within(loop, few)) limit = few;
  return static_cast<double>(std::max<int64_t>(*limit, 1));
}

// Whether some carry moves one way on every trip, and never leaves [0, count).
bool Pacing::counts_within(const LoopParts& loop, int64_t count) {
  for (size_t i = 0; i < loop.carries; ++i) {
    const rt::Value counter = loop.parameter(i);
    if (!is_index_dtype(graph_.dtype(counter)) || graph_.shape(counter).rank() != 0) continue;
    if (!facts_) facts_.emplace(graph_);
    if (!facts_->lies_within(counter, {0, count - 1}, loop.body)) continue;
    const Index step = *facts_->exact(loop.body.results[i]) - Index::of(counter);
    if (facts_->is_at_least(step, 1, loop.body) || facts_->is_at_most(step, -1, loop.body)) return true;
  }
  return false;
}

double Pacing::most_work_of_trip(const LoopParts& loop) {
  return 1 + most_work(loop.body) + (loop.condition != nullptr ? most_work(*loop.condition) : 0);
}

double Pacing::most_work(const rt::Region& region) {
  double work = 0;
  for (const StepPlan& step : plan_.steps_of(region)) {
    for (const Move& move : step.moves) {
      const bool writes = move.kind == Move::Kind::copy || move.kind == Move::Kind::fill;
      if (writes) work += static_cast<double>(plan_.buffers[move.to].elements);
    }
  }
  for (const rt::Node& node : region.nodes) {
    if (node.op == rt::Op::while_loop) {
      const double each = most_work_of_trip(LoopParts(node));
      work += most_trips(LoopParts(node), each) * each;
    } else if (node.regions.empty()) {
      work += estimated_work(graph_, schedule_.defined, node);
    } else {
      for (const rt::Region& arm : node.regions) work += most_work(arm);
    }
  }
  return work;
}

}  // namespace gyre::compiler
