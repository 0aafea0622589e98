// How a loop's trips are run: how often they poll for a stop, and whether threads may share them.
#pragma once

#include <cstdint>
#include <optional>

#include "jit/analysis/index_facts.h"
#include "jit/buffers/plan.h"

namespace gyre::compiler {

class Pacing {
 public:
  Pacing(const rt::Graph& graph, const Schedule& schedule, const BufferPlan& plan)
      : graph_(graph), schedule_(schedule), plan_(plan) {}

  // Empty if the whole loop is surely short.
  std::optional<int64_t> trips_between_polls(const LoopParts& loop);
  // Whether the trips may run at once, each updating its own part of the carries in place.
  bool may_share(const LoopParts& loop, const StepPlan& planned);

 private:
  double most_trips(const LoopParts& loop, double work_of_trip);
  bool counts_within(const LoopParts& loop, int64_t count);
  double most_work(const rt::Region& region);
  double most_work_of_trip(const LoopParts& loop);

  const rt::Graph& graph_;
  const Schedule& schedule_;
  const BufferPlan& plan_;
  // Each is found when first wanted.
  std::optional<ValueMap<Interval>> intervals_;
  std::optional<IndexFacts> facts_;
};

}  // namespace gyre::compiler
