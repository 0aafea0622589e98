// The batching of loops and branches.
#include <algorithm>
#include <limits>
#include <utility>

#include "jit/passes/batcher.h"

namespace gyre::compiler {

Values Batcher::inline_batched(const Region& body, ValueSpan arguments, int64_t lanes) {
  lanes_ = lanes;
  Values results = inline_masked(body, arguments, Value::none);
  lanes_ = 0;
  return results;
}

Value Batcher::narrowed(Value mask) { return active_ == Value::none ? mask : add(Op::bit_and, {active_, mask}); }

Value Batcher::any_lane(Value mask) { return add(Op::reduce_max, {mask}, rt::Reduction{1}); }

// The results of a region that has just been inlined, each with a lane axis if its counterpart varies.
Values Batcher::results_like(const Region& region, ValueSpan like) {
  Values results;
  for (size_t i = 0; i < like.size(); ++i) {
    results.push_back(varying_[like[i]] ? with_lanes(region.results[i]) : mapped(region.results[i]));
  }
  return results;
}

// Every result has a lane axis, and is meaningless in inactive lanes.
Values Batcher::inline_masked(const Region& region, ValueSpan arguments, Value mask) {
  const auto run = [&](ValueSpan) {
    const Value outer = std::exchange(active_, mask);
    inline_region(region, arguments);
    active_ = outer;
    Values results;
    for (const Value result : region.results) results.push_back(with_lanes(result));
    return results;
  };
  if (mask == Value::none || std::ranges::all_of(region.nodes, is_speculable)) return run({});

  const Value needed = any_lane(mask);
  std::vector<Region> regions;
  regions.push_back(make_region({}, [&](ValueSpan) {
    Values nothing;
    for (const Value result : region.results) nothing.push_back(filled(0, batched_type(result)));
    return nothing;
  }));
  regions.push_back(make_region({}, run));
  return add_control(Op::switch_case, {needed}, rt::Label{}, std::move(regions));
}

Values Batcher::arm_masks(Value selector, size_t arms) {
  const auto [shape, dtype] = type_of(selector);
  if (dtype == boolean && arms == 2) return {add(Op::bit_not, {selector}), selector};
  const Value number = cast(selector, dtype == boolean ? i32 : dtype);
  Values masks;
  Value unselected = filled(1, {shape, boolean});
  for (size_t i = 0; i + 1 < arms; ++i) {
    masks.push_back(add(Op::equal, {number, integer(static_cast<int64_t>(i), type_of(number).dtype)}));
    unselected = add(Op::bit_and, {unselected, add(Op::bit_not, {masks.back()})});
  }
  masks.push_back(unselected);
  return masks;
}

Values Batcher::batch_branch(const Node& node) {
  const Value selector = mapped(node.operands[0]);
  if (!varying_[node.operands[0]]) {
    std::vector<Region> regions;
    for (const Region& region : node.regions) {
      regions.push_back(make_region({}, [&](ValueSpan) {
        inline_region(region);
        return results_like(region, node.results);
      }));
    }
    return add_control(node.op, {selector}, node.attributes, std::move(regions));
  }

  const Values masks = arm_masks(selector, node.regions.size());
  Values results = inline_masked(node.regions.back(), {}, narrowed(masks.back()));
  for (size_t i = 0; i + 1 < masks.size(); ++i) {
    const Values taken = inline_masked(node.regions[i], {}, narrowed(masks[i]));
    for (size_t k = 0; k < results.size(); ++k) {
      const Value mask = aligned_mask(masks[i], source.shape(node.results[k]).rank());
      results[k] = add(Op::select, {mask, taken[k], results[k]});
    }
  }
  return results;
}

Values Batcher::batch_uniform_loop(const LoopParts& loop) {
  const Node& node = loop.node;
  Values operands = {mapped(loop.limit())};
  for (size_t i = 0; i < loop.carries; ++i) {
    operands.push_back(varying_[node.results[i]] ? with_lanes(loop.initial(i)) : mapped(loop.initial(i)));
  }
  std::vector<rt::Type> types;
  for (const Value operand : operands) types.push_back(type_of(operand));
  std::vector<Region> regions;
  for (const Region& region : node.regions) {
    regions.push_back(make_region(types, [&](ValueSpan parameters) {
      const Values results = inline_region(region, parameters);
      return &region == &loop.body ? results_like(region, node.results) : results;
    }));
  }
  const rt::Loop& old = node.get<rt::Loop>();
  Values results = add_control(node.op, operands, rt::Loop{old.name, old.reverse, {}}, std::move(regions));
  for (size_t i = loop.carries; i < results.size(); ++i) {
    if (varying_[node.results[i]]) results[i] = move_axis(results[i], 1, 0);
  }
  return results;
}

// The lanes share the index. Each joins in when that falls below its own limit.
Values Batcher::batch_countdown(const LoopParts& loop) {
  Value limits = mapped(loop.limit());
  if (active_ != Value::none) limits = add(Op::select, {active_, limits, integer(0, i64)});
  Values initial;
  for (size_t i = 0; i < loop.carries; ++i) initial.push_back(with_lanes(loop.initial(i)));
  const Value most = add(Op::reduce_max, {limits}, rt::Reduction{1});
  return loop_like(loop.node, most, initial, [&](Value index, Values arguments) {
    const Value alive = add(Op::less, {index, limits});
    arguments.insert(arguments.begin(), index);
    Values next = inline_masked(loop.body, arguments, alive);
    for (size_t i = 0; i < loop.carries; ++i) {
      const Value mask = aligned_mask(alive, source.shape(loop.parameter(i)).rank());
      next[i] = add(Op::select, {mask, next[i], arguments[i + 1]});
    }
    return next;
  });
}

// The condition is tested in the body, where the two can share work, and the loop ends one trip after its last lane.
Values Batcher::batch_divergent_loop(const LoopParts& loop) {
  const Node& node = loop.node;
  const rt::Loop& old = node.get<rt::Loop>();
  const Value limit = mapped(loop.limit());
  const bool own_limits = varying_[loop.limit()];
  if (old.reverse && loop.condition == nullptr) return batch_countdown(loop);

  // A lane stops on the trip that equals its limit. For that, 32 bits often do, and fill a vector as the carries do.
  Value last_trip = Value::none;
  if (own_limits) {
    if (!intervals_) intervals_ = integer_intervals(source);
    const bool is_narrow = (*intervals_)[loop.limit()].high <= std::numeric_limits<uint32_t>::max();
    last_trip = cast(add(Op::max, {limit, integer(0, i64)}), is_narrow ? i32 : i64);
  }

  Values operands = {own_limits ? integer(std::numeric_limits<int64_t>::max(), i64) : limit};
  for (size_t i = 0; i < loop.carries; ++i) operands.push_back(with_lanes(loop.initial(i)));
  operands.push_back(active_ == Value::none ? filled(1, {{lanes_}, boolean}) : active_);
  std::vector<rt::Type> types;
  for (const Value operand : operands) types.push_back(type_of(operand));

  std::vector<Region> regions;
  regions.push_back(make_region(types, [&](ValueSpan parameters) {
    Values arguments(parameters.begin(), parameters.end() - 1);
    Value alive = parameters.back();
    if (own_limits) {
      const Value trip = cast(arguments[0], type_of(last_trip).dtype);
      alive = add(Op::bit_and, {alive, add(Op::not_equal, {trip, last_trip})});
      if (old.reverse) arguments[0] = add(Op::sub, {add(Op::sub, {limit, integer(1, i64)}), arguments[0]});
    }
    if (loop.condition != nullptr) {
      alive = add(Op::bit_and, {alive, inline_masked(*loop.condition, arguments, alive).front()});
    }
    Values next = inline_masked(loop.body, arguments, alive);
    for (size_t i = 0; i < loop.carries; ++i) {
      // A finished lane need only keep what is used after the loop.
      if (uses_[node.results[i]] == 0) continue;
      const Value mask = aligned_mask(alive, source.shape(node.results[i]).rank());
      next[i] = add(Op::select, {mask, next[i], arguments[i + 1]});
    }
    next.push_back(alive);
    return next;
  }));
  regions.push_back(make_region(types, [&](ValueSpan parameters) { return Values{any_lane(parameters.back())}; }));
  return add_control(node.op, operands, rt::Loop{old.name, old.reverse && !own_limits, {}}, std::move(regions));
}

}  // namespace gyre::compiler
