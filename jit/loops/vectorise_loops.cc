// The shape of a vectorised loop:
//
//   if (the tests pass) { one batch of all the trips, or a loop over blocks of them }
//   the scalar loop, over the trips that are left
//
// Loops are vectorised from the inside out. One batch has no loop left, so the loop around it may follow.
#include <algorithm>
#include <bit>
#include <utility>

#include "jit/analysis/accumulators.h"
#include "jit/loops/loops.h"
#include "jit/loops/vectoriser.h"
#include "jit/passes/passes.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {

Values Vectoriser::rewrite(const Node& node) {
  if (is_batching()) return rewrite_in_lanes(node);
  if (passed_ != nullptr && passed_->indices.contains(&node)) return {evaluate(passed_->indices.at(&node))};
  if (node.op != Op::while_loop || plan_ != nullptr) return copy(node);
  const auto found = plans_.vectors.find(&node);
  if (found == plans_.vectors.end()) {
    if (plans_.scalars.contains(&node)) return test_ranges(LoopParts(node), plans_.scalars.at(&node));
    const int before = vectorised_;
    Values results = copy(node);
    if (vectorised_ != before) enclosing_.insert(mapped(node.regions.front().parameters[0]));
    return results;
  }
  ++vectorised_;
  plan_ = &found->second;
  Values results = vectorise(LoopParts(node));
  plan_ = nullptr;
  return results;
}

Values Vectoriser::vectorise(const LoopParts& loop) {
  varying_ = plan_->varying;
  trip_ = loop.body.parameters[0];
  array_of_.clear();
  for (const LoopArray& array : plan_->arrays) {
    for (const Value version : array.versions) array_of_[version] = &array;
  }
  const Value trips = mapped(loop.limit());
  Values state = mapped(ValueSpan(loop.node.operands).subspan(1));
  const Value passes = tests_pass(trips);
  if (const rt::Array* known = builder.constant_of(passes); known != nullptr && rt::to_integer(*known) != 0) {
    state = run_vectors(loop, trips, state);
  } else {
    std::vector<rt::Region> arms;
    arms.push_back(make_region({}, [&](ValueSpan) {
      Values untouched = state;
      untouched.push_back(integer(0, i64));
      return untouched;
    }));
    arms.push_back(make_region({}, [&](ValueSpan) { return run_vectors(loop, trips, state); }));
    state = add_control(Op::switch_case, {passes}, rt::Label{}, std::move(arms));
  }
  const Value done = state.back(), left = add(Op::sub, {trips, done});
  state.pop_back();
  const rt::Array* known = builder.constant_of(left);
  if (known == nullptr) return some_trips(loop, done, left, state);
  const int64_t rest = rt::to_integer(*known);
  return rest == 0 ? state : run_batch(loop, done, rest, state);
}

// A limit that is known to be small also spares the loop its polls.
Values Vectoriser::test_ranges(const LoopParts& loop, const RangeTests& tests) {
  const Value limit = mapped(loop.limit());
  const Value passes = all_hold(tests.conditions, add(Op::less, {integer(0, i64), limit}));
  std::vector<rt::Region> arms;
  arms.push_back(make_region({}, [&](ValueSpan) { return copy(loop.node); }));
  arms.push_back(make_region({}, [&](ValueSpan) {
    remap(loop.limit(), add(Op::min, {limit, integer(tests.most_trips, i64)}));
    passed_ = &tests;
    Values results = copy(loop.node);
    passed_ = nullptr;
    remap(loop.limit(), limit);
    return results;
  }));
  return add_control(Op::switch_case, {passes}, rt::Label{}, std::move(arms));
}

Value Vectoriser::tests_pass(Value trips) {
  Value all = add(Op::less_equal, {integer(plan_->lanes, i64), trips});
  for (const std::vector<Conditions>& alternatives : plan_->tests) {
    Value any = all_hold(alternatives.front());
    for (size_t i = 1; i < alternatives.size(); ++i) any = add(Op::bit_or, {any, all_hold(alternatives[i])});
    all = add(Op::bit_and, {all, any});
  }
  return all;
}

Value Vectoriser::all_hold(const Conditions& conditions, Value so_far) {
  for (const Index& index : conditions) {
    const Value holds = add(Op::less_equal, {integer(0, i64), evaluate(index)});
    so_far = so_far == Value::none ? holds : add(Op::bit_and, {so_far, holds});
  }
  return so_far;
}

// Gives the carries, and then the number of trips that are done.
Values Vectoriser::run_vectors(const LoopParts& loop, Value trips, Values state) {
  const int64_t lanes = plan_->lanes;
  if (plan_->is_whole) {
    state = run_batch(loop, integer(0, i64), lanes, std::move(state));
    state.push_back(trips);
    return state;
  }
  const auto width = static_cast<uint64_t>(lanes);
  const Value blocks = std::has_single_bit(width) ? add(Op::shift_right, {trips, integer(std::countr_zero(width), i64)})
                                                  : add(Op::floor_div, {trips, integer(lanes, i64)});
  Values parts = run_blocks(loop, blocks, split_into_parts(state, lanes));
  const Value done = plan_->replays ? parts[loop.carries] : add(Op::mul, {blocks, integer(lanes, i64)});
  parts.resize(loop.carries);
  state = join_parts(state, std::move(parts));
  state.push_back(done);
  return state;
}

Values Vectoriser::run_batch(const LoopParts& loop, Value first, int64_t lanes, Values state) {
  const Values parts = split_into_parts(state, lanes);
  for (size_t i = 0; i < loop.carries; ++i) {
    if (plan_->carries[i].kind == CarryRole::Kind::accumulator) empty_parts_.insert(parts[i]);
  }
  run_lanes(loop, first, lanes, parts);
  empty_parts_.clear();
  return join_parts(state, finish_lanes(loop));
}

// Where blocks may be replayed, a last carry counts the trips that are done. It falls behind when one fails.
Values Vectoriser::run_blocks(const LoopParts& loop, Value blocks, Values state) {
  const Value lanes = integer(plan_->lanes, i64);
  if (plan_->replays) state.push_back(integer(0, i64));
  std::vector<rt::Type> types = {{{}, i64}};
  for (const Value value : state) types.push_back(type_of(value));

  std::vector<rt::Region> regions;
  regions.push_back(make_region(types, [&](ValueSpan parameters) {
    const Values before(parameters.begin() + 1, parameters.end());
    const Value first = add(Op::mul, {parameters[0], lanes});
    run_lanes(loop, first, plan_->lanes, Values(before.begin(), before.begin() + static_cast<ptrdiff_t>(loop.carries)));
    if (!plan_->replays) return finish_lanes(loop);
    std::vector<rt::Region> arms;
    arms.push_back(make_region({}, [&](ValueSpan) {
      Values after = finish_lanes(loop);
      after.push_back(add(Op::add, {first, lanes}));
      return after;
    }));
    arms.push_back(make_region({}, [&](ValueSpan) { return Values(before); }));
    return add_control(Op::switch_case, {failed_}, rt::Label{}, std::move(arms));
  }));
  if (plan_->replays) {
    regions.push_back(make_region(types, [&](ValueSpan parameters) {
      return Values{add(Op::equal, {parameters.back(), add(Op::mul, {parameters[0], lanes})})};
    }));
  }
  state.insert(state.begin(), blocks);
  return add_control(Op::while_loop, state, rt::Loop{loop.node.get<rt::Loop>().name, false, {}}, std::move(regions));
}

// Each lane of an accumulator starts with what changes nothing: the op's identity, or else the carry itself.
Values Vectoriser::split_into_parts(const Values& state, int64_t lanes) {
  Values parts = state;
  for (size_t i = 0; i < state.size(); ++i) {
    const auto [kind, op] = plan_->carries[i];
    if (kind != CarryRole::Kind::accumulator && kind != CarryRole::Kind::contested) continue;
    const rt::Type type{Shape{lanes} + shape_of(state[i]), type_of(state[i]).dtype};
    const bool has_identity = op == Op::add || op == Op::mul || op == Op::bit_xor;
    parts[i] = has_identity ? filled(op == Op::mul ? 1 : 0, type) : broadcast(state[i], type.shape);
  }
  return parts;
}

Values Vectoriser::join_parts(const Values& before, Values parts) {
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto [kind, op] = plan_->carries[i];
    if (kind == CarryRole::Kind::accumulator) parts[i] = add(op, {before[i], combine_lanes(op, parts[i])});
  }
  for (const PlannedContest& planned : plan_->contests) {
    const Value lane = winning_lane(planned, parts);
    const auto pick = [&](size_t i) {
      parts[i] = add(Op::gather, {parts[i], lane}, rt::Indexing{0, rt::Bounds::proven});
    };
    pick(planned.contest.best);
    std::ranges::for_each(planned.contest.followers, pick);
  }
  return parts;
}

// A lane that no trip has won is among the best only if all are so, and then any will do.
Value Vectoriser::winning_lane(const PlannedContest& planned, const Values& parts) {
  const Value bests = parts[planned.contest.best];
  const Value is_best = add(Op::equal, {bests, add(planned.contest.reduction, {bests}, rt::Reduction{1})});
  if (!planned.clock) return add(Op::argmax, {cast(is_best, i32)}, rt::Reduction{1});
  const Value start = evaluate(planned.time.with(trip_, Index::number(0))), now = cast(parts[*planned.clock], i64);
  const Value elapsed = planned.time.factor_of(trip_) > 0 ? add(Op::sub, {now, start}) : add(Op::sub, {start, now});
  return add(Op::argmin, {add(Op::select, {is_best, elapsed, integer(INT64_MAX, i64)})}, rt::Reduction{1});
}

Value Vectoriser::combine_lanes(Op op, Value parts) {
  if (const std::optional<Op> reduction = reduction_of(op)) return add(*reduction, {parts}, rt::Reduction{1});
  const Shape shape = shape_of(parts);
  if (shape[0] == 1) return reshape(parts, shape.slice(1));
  rt::PerAxis<rt::Run> low = whole_box(shape), high = low;
  low[0].count = shape[0] / 2;
  high[0] = {low[0].count, shape[0] - low[0].count, 1};
  if (low[0].count == high[0].count) return combine_lanes(op, add(op, {slice(parts, low), slice(parts, high)}));
  return add(op, {combine_lanes(op, slice(parts, low)), combine_lanes(op, slice(parts, high))});
}

namespace {

// Plans the innermost loops that can be planned. After the first round only `enclosing` loops are looked at.
class LoopChooser {
 public:
  LoopChooser(const rt::Graph& graph, const absl::flat_hash_set<Value>* enclosing, const CompileOptions& options)
      : graph_(graph), defined_(definitions(graph)), enclosing_(enclosing), options_(options) {}

  LoopPlans run(bool tests_ranges) && {
    tests_ranges_ = tests_ranges;
    visit(graph_.body);
    for (const Node* loop : contested_) settle(LoopParts(*loop), true);
    return std::move(plans_);
  }

 private:
  void visit(const rt::Region& region) {
    for (const Node& node : region.nodes) {
      if (node.op == Op::map) continue;
      const size_t before = plans_.vectors.size(), waiting = contested_.size();
      for (const rt::Region& inner : node.regions) visit(inner);
      if (node.op != Op::while_loop) continue;
      const LoopParts loop(node);
      if (enclosing_ != nullptr && !enclosing_->contains(loop.body.parameters[0])) continue;
      const bool is_innermost = plans_.vectors.size() == before;
      if (is_innermost && enclosing_ == nullptr && waiting == contested_.size() &&
          !contests_of(graph_, defined_, loop).empty()) {
        contested_.push_back(&node);
      } else if (settle(loop, is_innermost)) {
        for (; contested_.size() > waiting; contested_.pop_back()) settle(LoopParts(*contested_.back()), false);
      }
    }
  }

  bool settle(const LoopParts& loop, bool may_vectorise) {
    std::optional<VectorPlan> plan;
    if (may_vectorise) plan = plan_vectors(graph_, defined_, facts_, loop, enclosing_ != nullptr, options_);
    if (enclosing_ == nullptr) settle_checks(loop, plan);
    if (plan) plans_.vectors.emplace(&loop.node, std::move(*plan));
    return plans_.vectors.contains(&loop.node);
  }

  void settle_checks(const LoopParts& loop, const std::optional<VectorPlan>& plan) {
    std::optional<RangeTests> tests;
    if (!plan && tests_ranges_) tests = plan_range_tests(graph_, facts_, loop);
    const auto is_spared = [&](const Node& check) {
      return plan ? plan->needless_checks.contains(&check) : tests && tests->indices.contains(&check);
    };
    for (const rt::Region& region : loop.node.regions) {
      if (options_.remarks != nullptr) remark_on_checks(region, is_spared);
    }
    if (!tests) return;
    remark(options_, loop.node, "tests its indices once, and checks them on each trip only if any would wrap or fail");
    plans_.scalars.emplace(&loop.node, std::move(*tests));
  }

  void remark_on_checks(const rt::Region& region, absl::FunctionRef<bool(const Node&)> is_spared) const {
    for (const Node& node : region.nodes) {
      if (node.op == Op::switch_case) {
        for (const rt::Region& arm : node.regions) remark_on_checks(arm, is_spared);
      } else if (node.op == Op::check_divisor) {
        remark(options_, node, "tests its divisor on every trip");
      } else if (node.op == Op::check_index && !is_spared(node)) {
        remark(options_, node, "checks its index along axis {} on every trip", node.get<rt::IndexCheck>().axis);
      }
    }
  }

  const rt::Graph& graph_;
  ValueMap<const Node*> defined_;
  std::optional<IndexFacts> facts_;
  const absl::flat_hash_set<Value>* enclosing_;
  const CompileOptions& options_;
  bool tests_ranges_ = false;
  LoopPlans plans_;
  // A search for an extreme waits, since it is better run whole in each lane of the loop around it.
  std::vector<const Node*> contested_;
};

}  // namespace

bool has_loop_over_elements(const rt::Graph& graph) {
  std::optional<ValueMap<const Node*>> defined;
  bool found = false;
  for_each_loop(graph.body, [&](const LoopParts& loop) {
    if (found || loop.has_stacks()) return;
    if (largest_computed(graph, loop.body) > max_narrow_elements) {
      found = picks_columns(graph, loop);
      return;
    }
    found = any_node(loop.body, [](const Node& node) { return is_indexing(node.op); });
    for (size_t i = 0; i < loop.carries && !found; ++i) {
      if (!defined) defined = definitions(graph);
      found = accumulation_of(graph, *defined, loop, i).has_value();
    }
  });
  return found;
}

void explain_other_loops(const rt::Graph& graph, const CompileOptions& options) {
  if (options.remarks == nullptr) return;
  const rt::Graph checked = hoist_invariants(use_intervals(graph, options), options);
  LoopChooser(checked, nullptr, options).run(false);
}

rt::Graph vectorise_loops(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::vectorise)) return graph;
  graph = straighten_loops(std::move(graph));
  absl::flat_hash_set<Value> enclosing;
  for (bool is_first = true; is_first || !enclosing.empty(); is_first = false) {
    const LoopPlans plans =
        LoopChooser(graph, is_first ? nullptr : &enclosing, options).run(options.enables(Optimization::index_ranges));
    if (plans.vectors.empty() && plans.scalars.empty()) break;
    enclosing.clear();
    // Dropping dead values does not renumber the others.
    graph = eliminate_dead(Vectoriser(graph, plans, enclosing).run(), options);
  }
  return graph;
}

}  // namespace gyre::compiler
