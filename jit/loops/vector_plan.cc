#include "jit/loops/vector_plan.h"

#include <algorithm>
#include <string>

#include "jit/analysis/accumulators.h"
#include "jit/analysis/domain.h"
#include "jit/loops/vector_planner.h"
#include "runtime/format.h"

namespace gyre::compiler {
namespace {

bool has_control(const rt::Region& region) {
  return std::ranges::any_of(region.nodes, [](const Node& node) { return !node.regions.empty(); });
}

}  // namespace

bool picks_columns(const rt::Graph& graph, const LoopParts& loop) {
  const auto is_wide = [&](const Node& node) {
    return is_indexing(node.op) && indexed_shape(graph, node).elements() > max_narrow_elements;
  };
  if (has_control(loop.body) || std::ranges::none_of(loop.body.nodes, is_wide)) return false;
  const Variation varying(loop.body, {loop.body.parameters[0]}, {});
  bool found = false;
  for (const Node& node : loop.body.nodes) {
    if (!is_wide(node) || !varying.any(indices_of(node))) continue;
    const rt::ValueSpan indices = indices_of(node);
    const bool ends_axes = node.get<rt::Indexing>().axis + std::ssize(indices) == graph.shape(node.operands[0]).rank();
    found = ends_axes && graph.shape(indices.back()).rank() == 0 && !varying.any(indices.first(indices.size() - 1));
    if (!found) break;
  }
  return found;
}

std::optional<VectorPlan> VectorPlanner::run(std::optional<IndexFacts>& facts) && {
  if (!encloses_ && !picks_columns_ && largest_ > max_narrow_elements) {
    remark(options_, loop_.node, "runs its trips in turn; its ops on whole tensors use vectors");
    return std::nullopt;
  }
  if (!has_plain_shape() || !has_known_ops() || !assign_roles() || !has_narrow_trips()) return std::nullopt;
  if (!facts) facts.emplace(graph_);
  facts_ = &*facts;
  if (!has_shared_lengths() || !settles_ties()) return std::nullopt;
  place_indices(loop_.body, false);
  if (!has_simple_control() || !keeps_faults_in_order()) return std::nullopt;
  cost_ = trip_cost(graph_, *facts_, loop_, plan_, options_.target);
  choose_lanes();
  if (!keeps_accesses_in_order() || !gains()) return std::nullopt;
  plan_.is_mirrored = is_better_mirrored();
  describe();
  return std::move(plan_);
}

bool VectorPlanner::has_plain_shape() const {
  if (loop_.condition != nullptr) return refuse("a condition or a break ends it, so its trips are not known ahead");
  return !encloses_ || !has_control(loop_.body) ||
         refuse("its trips run in turn, around an inner loop that has the vectors");
}

bool VectorPlanner::has_known_ops() const {
  const auto fits = [&](Value value) {
    return graph_.shape(value).rank() <= max_rank - 2 && graph_.shape(value).elements() != 0;
  };
  return !any_node(loop_.body, [&](const Node& node) {
    if (node.op == Op::map) return !refuse("the vmap {} has the vectors", at(node));
    const bool is_allowed = node.op == Op::check || node.op == Op::read_variable || node.op == Op::assign_variable;
    if (node.regions.empty() && rt::has_effect(node) && !is_allowed) {
      return !refuse("the {} {} must happen in order", rt::info(node.op).name, at(node));
    }
    if (std::ranges::all_of(node.operands, fits) && std::ranges::all_of(node.results, fits)) return false;
    return !refuse("a tensor {} is empty, or has too many axes", at(node));
  });
}

// Lanes that all run, and all have the same length, can stop at it together.
bool VectorPlanner::has_shared_lengths() const {
  const auto has_length = [&](Value value) { return facts_->has_length(value); };
  const bool may_share = !has_control(loop_.body) && std::ranges::none_of(loop_.body.results, has_length);
  const auto is_shared = [&](const Node& node) {
    if (node.op == Op::require) return !plan_.varying[node.result()];
    if (node.op == Op::resize) return node.operands.size() == 2 && !plan_.varying[node.operands[1]];
    const auto is_own = [&](Value index) { return has_length(index) && plan_.varying[index]; };
    return is_indexing(node.op) ? std::ranges::none_of(indices_of(node), is_own) : !is_check(node.op);
  };
  return !any_node(loop_.body, [&](const Node& node) {
    // An element of such a tensor is like any other, but an idle lane could read past the end.
    const bool is_reached = node.op == Op::gather && &facts_->home(node.result()) == &loop_.body;
    const rt::ValueSpan whole = rt::ValueSpan(node.operands).subspan(is_reached ? 1 : 0);
    const bool is_fixed = node.op != Op::require && node.op != Op::resize && std::ranges::none_of(whole, has_length) &&
                          std::ranges::none_of(node.results, has_length);
    return !is_fixed && !(may_share && is_shared(node)) && !refuse("a length {} is known only at run time", at(node));
  });
}

bool VectorPlanner::assign_roles() {
  plan_.arrays = arrays_of(graph_, loop_);
  plan_.carries.resize(loop_.carries);
  rt::Values varying = {loop_.body.parameters[0]}, shared;
  for (const LoopArray& array : plan_.arrays) {
    if (array.misuse != nullptr) {
      return refuse("it changes {}, and also takes all of it, or an older state of it, {}", name_of(array),
                    at(*array.misuse));
    }
    if (array.carry) plan_.carries[*array.carry].kind = CarryRole::Kind::array;
    shared.insert(shared.end(), array.versions.begin(), array.versions.end());
  }
  for (const Contest& contest : contests_of(graph_, defined_, loop_)) {
    plan_.contests.push_back({contest});
    std::vector<size_t> members = contest.followers;
    members.push_back(contest.best);
    for (const size_t i : members) {
      plan_.carries[i] = {CarryRole::Kind::contested, Op::select};
      varying.push_back(loop_.parameter(i));
    }
  }
  for (size_t i = 0; i < loop_.carries; ++i) {
    if (plan_.carries[i].kind != CarryRole::Kind::last || !is_used(loop_.parameter(i))) continue;
    const std::optional<Op> op = accumulation_of(graph_, defined_, loop_, i);
    if (!op) {
      const Node* next = defined_[loop_.body.results[i]];
      return refuse("each trip needs the {} that the trip before leaves {}", graph_.type(loop_.parameter(i)),
                    at(next != nullptr ? *next : loop_.node));
    }
    plan_.carries[i] = {CarryRole::Kind::accumulator, *op};
    varying.push_back(loop_.parameter(i));
  }
  if (loop_.has_stacks()) return refuse("it stacks its results; vmap would vectorise that");
  if (loop_.node.get<rt::Loop>().reverse) return refuse("it runs in reverse");
  if (varying.size() == 1 && shared.empty()) return refuse("no trip leaves anything for a later one");
  plan_.varying = Variation(loop_.body, varying, shared);
  return true;
}

bool VectorPlanner::settles_ties() {
  constexpr int64_t min_trips = 24;  // to pay for comparing the lanes
  for (auto& [contest, clock, time] : plan_.contests) {
    for (size_t i = 0; i < contest.followers.size(); ++i) {
      const Value prize = contest.prizes[i];
      const std::optional<Index> index = facts_->index(prize);
      if (!index || !follows_trip(*facts_, loop_, *index) || index->factor_of(loop_.body.parameters[0]) == 0) continue;
      if (graph_.dtype(prize) != i64 && !facts_->lies_within(prize, index_range(i32), loop_.body)) continue;
      clock = contest.followers[i];
      time = *index;
    }
    if (!clock && !contest.followers.empty())
      return refuse("it keeps what comes with an extreme, but not its position");
  }
  return plan_.contests.empty() || trips_.value_or(min_trips) >= min_trips || refuse("it has too few trips");
}

bool VectorPlanner::is_used(Value parameter) const {
  const auto has = [&](rt::ValueSpan values) { return std::ranges::count(values, parameter) != 0; };
  return has(loop_.body.results) || any_node(loop_.body, [&](const Node& node) {
           return has(node.operands) || std::ranges::any_of(node.regions, has, &rt::Region::results);
         });
}

bool VectorPlanner::has_narrow_trips() const {
  constexpr int64_t min_trips = 4;
  if (trips_ && *trips_ < min_trips) return refuse("it has too few trips");
  // Each lane has a copy of whatever varies, be it only a view.
  bool is_wide = false;
  const auto note = [&](Value value) {
    is_wide |= plan_.varying[value] && graph_.shape(value).elements() > max_narrow_elements;
  };
  for_each_node(loop_.body, [&](const Node& node) { std::ranges::for_each(node.results, note); });
  for (size_t i = 0; i < loop_.carries; ++i) {
    is_wide |= plan_.carries[i].kind != CarryRole::Kind::array &&
               graph_.shape(loop_.parameter(i)).elements() > max_narrow_elements;
  }
  return encloses_ || picks_columns_ || !is_wide || refuse("each trip works on whole tensors, which fill the vectors");
}

// Branches without loops are run in every lane, under masks. The others are skipped when no lane takes them.
bool VectorPlanner::has_simple_control() const {
  for (const LoopArray& array : plan_.arrays) {
    for (const ArrayAccess& access : array.accesses) {
      if (access.writes() && access.in_loop)
        return refuse("an inner loop changes {} {}", name_of(array), at(*access.node));
      if (access.node->op == Op::update_slice)
        return refuse("every trip writes the same part of {} {}", name_of(array), at(*access.node));
    }
  }
  return !any_node(loop_.body, [&](const Node& node) {
    if (node.op == Op::while_loop && node.regions.size() == 1 && plan_.varying[node.operands[0]] &&
        contains(node.regions.front(), Op::gather)) {
      return !refuse("the loop {} reads rows of different lengths, which is faster one at a time", at(node));
    }
    const auto writes = [&](const Node& inner) { return is_update(inner.op) && !plan_.varying[inner.result()]; };
    const auto has = [&](auto test) {
      return std::ranges::any_of(node.regions, [&](const rt::Region& arm) { return any_node(arm, test); });
    };
    return node.op == Op::switch_case && has([](const Node& inner) { return inner.op == Op::while_loop; }) &&
           has(writes) && !refuse("the branch {} holds both a loop and an update", at(node));
  });
}

// Of several faults any may be reported, so their order shows only in effects.
bool VectorPlanner::keeps_faults_in_order() {
  int faults = 0, checks = 0;
  const Node* nested = nullptr;
  const auto is_fault = [&](const Node& node) {
    return node.op == Op::check || (is_check(node.op) && !plan_.needless_checks.contains(&node));
  };
  for_each_node(loop_.body, [&](const Node& node) {
    faults += is_fault(node) ? 1 : 0;
    checks += node.op == Op::check ? 1 : 0;
    const auto hides = [&](const rt::Region& region) {
      return (node.op == Op::while_loop || contains(region, Op::while_loop)) && any_node(region, is_fault);
    };
    if (std::ranges::any_of(node.regions, hides)) nested = &node;
  });
  const bool writes_variable = std::ranges::any_of(plan_.arrays, [](const LoopArray& array) { return !array.carry; });
  plan_.replays = (writes_variable && faults > 0) || (checks > 0 && faults > 1);
  has_check_ = checks > 0;
  return !plan_.replays || nested == nullptr ||
         refuse("a check inside the loop or branch {} may fail, and what came before it must then have happened",
                at(*nested));
}

// A kernel over all the trips pays where it goes straight from its operands to its results. One that reads the array
// that it updates would go through a temporary, which a block keeps in registers.
void VectorPlanner::choose_lanes() {
  const int64_t shared = largest_shared();
  const int64_t max_temporary = shared == 1 ? int64_t{1} << 24 : options_.thresholds.far_cache_bytes / 16;
  const auto has_reduction_op = [](const CarryRole& role) { return reduction_of(role.op).has_value(); };
  const auto goes_straight = [&](const LoopArray& array) {
    const auto is_direct = [&](const ArrayAccess& access) {
      return access.node->op == Op::scatter_add || (access.writes() && !access.in_branch);
    };
    return std::ranges::all_of(array.accesses, is_direct) ||
           std::ranges::any_of(array.accesses, [&](const ArrayAccess& access) {
             return replaces_all(array, access) && std::ranges::count_if(array.accesses, &ArrayAccess::writes) == 1;
           });
  };
  // In blocks, as in the adjoint of a stencil, each would wait for two stores of the one before to reach the cache.
  const auto adds_twice = [](const LoopArray& array) {
    return std::ranges::count(array.accesses, Op::scatter_add,
                              [](const ArrayAccess& access) { return access.node->op; }) > 1;
  };
  plan_.is_whole = trips_ && !contains(loop_.body, Op::while_loop) && !has_check_ && !plan_.replays &&
                   *trips_ <= max_temporary / shared && std::ranges::all_of(plan_.carries, has_reduction_op) &&
                   (picks_columns_ || std::ranges::all_of(plan_.arrays, goes_straight) ||
                    std::ranges::any_of(plan_.arrays, adds_twice));
  if (!plan_.is_whole) return use_blocks();
  plan_.lanes = *trips_;
  for (const LoopArray& array : plan_.arrays) {
    for (const ArrayAccess& access : array.accesses) {
      if (replaces_all(array, access)) plan_.total_writes.insert(access.node);
    }
  }
}

// Several vectors hide each other's latency, but leave more trips to the scalar loop, and wait for more lanes.
void VectorPlanner::use_blocks() {
  constexpr double short_body = 12;  // instructions for each vector
  constexpr int64_t many_vectors = 32;
  const bool is_long = trips_ >= many_vectors * cost_.lanes;
  const int64_t vectors = largest_ > 1 ? 1 : is_long && cost_.vector * cost_.lanes <= short_body ? 4 : 2;
  plan_.lanes = std::min({vectors * cost_.lanes, trips_.value_or(INT64_MAX), options_.thresholds.max_block_lanes});
  plan_.is_whole = false;
  plan_.total_writes.clear();
}

// The largest value that may need memory of its own for each trip, because several ops use it. What goes into the
// loop's results is no larger than they are.
int64_t VectorPlanner::largest_shared() const {
  const auto is_work = [&](Value value) {
    const Node* made = defined_[value];
    if (made == nullptr || !plan_.varying[value] || is_view(made->op) || facts_->index(value)) return false;
    const auto is_regular = [&](Value index) { return facts_->index(index).has_value(); };
    return made->op != Op::gather || !std::ranges::all_of(indices_of(*made), is_regular);
  };
  absl::flat_hash_map<Value, const Node*> first_user;
  int64_t largest = 1;
  for_each_node(loop_.body, [&](const Node& node) {
    for (const Value operand : node.operands) {
      const bool is_shared = first_user.try_emplace(operand, &node).first->second != &node;
      // A sum over the trips is taken as it is made. One within a trip is stored first.
      const bool is_kept =
          is_shared || (defined_[operand] != nullptr && is_reducing(defined_[operand]->op) && is_reducing(node.op));
      if (is_kept && is_work(operand)) largest = std::max(largest, graph_.shape(operand).elements());
    }
  });
  return largest;
}

bool VectorPlanner::gains() const {
  if (encloses_) return plan_.is_whole || refuse("its trips run in turn, around an inner loop that has the vectors");
  if (picks_columns_) return true;
  // A loop that may be short pays for its tests, and for combining its lanes.
  const double gain = options_.thresholds.vector_gain * (trips_ ? 1 : 1.4);
  return cost_.vector * gain <= cost_.scalar || refuse(
                                                    "vectors would gain too little, since its elements are not "
                                                    "neighbours in memory or its branches are costly");
}

void VectorPlanner::describe() const {
  if (options_.remarks == nullptr) return;
  if (plan_.is_whole) {
    remark(options_, loop_.node, "is vectorised: its {} trips are one operation on tensors", plan_.lanes);
  } else {
    remark(options_, loop_.node, "is vectorised in blocks of {} trips{}", plan_.lanes,
           trips_ ? "" : "; fewer, and those left over, run one at a time");
  }
  if (!plan_.contests.empty())
    remark(options_, loop_.node, "finds an extreme in each lane, and then the first of the best");
  if (plan_.is_mirrored) remark(options_, loop_.node, "puts later trips in earlier lanes, since its indices fall");
  for (size_t i = 0; i < loop_.carries; ++i) {
    if (plan_.carries[i].kind != CarryRole::Kind::accumulator) continue;
    remark(options_, loop_.node, "gathers its {} in parts, one for each lane", graph_.type(loop_.parameter(i)));
  }
  for (const std::string& test : tested_) remark(options_, loop_.node, "{}", test);
  if (plan_.replays) remark(options_, loop_.node, "goes on in scalar order from a block in which a check fails");
}

std::string VectorPlanner::name_of(const LoopArray& array) const {
  if (options_.remarks == nullptr) return {};
  if (array.carry) return fmt::format("the {}", graph_.type(loop_.parameter(*array.carry)));
  return fmt::format("the {} variable", graph_.variables[array.slot]);
}

std::string VectorPlanner::at(const Node& node) const {
  if (options_.remarks == nullptr) return {};
  if (node.where.line() != 0) return fmt::format("at line {}", node.where.line());
  return node.where.is_known() ? fmt::format("at {}", node.where.file_name()) : "in it";
}

std::optional<VectorPlan> plan_vectors(const rt::Graph& graph, const ValueMap<const Node*>& defined,
                                       std::optional<IndexFacts>& facts, const LoopParts& loop, bool encloses,
                                       const CompileOptions& options) {
  return VectorPlanner(graph, defined, loop, encloses, options).run(facts);
}

}  // namespace gyre::compiler
