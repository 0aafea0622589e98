// A loop's body for several trips at once. It is batched as a map's is, except that the lanes share the arrays.
#include <algorithm>
#include <utility>

#include "jit/analysis/domain.h"
#include "jit/loops/vectoriser.h"

namespace gyre::compiler {

// Leaves the writes waiting if the block may be replayed. finish_lanes must follow.
void Vectoriser::run_lanes(const LoopParts& loop, Value first, int64_t lanes, const Values& parts) {
  lanes_ = lanes;
  first_ = plan_->is_mirrored ? add(Op::add, {first, integer(lanes - 1, i64)}) : first;
  state_ = parts;
  failed_ = integer(0, boolean);
  Values arguments = parts;
  arguments.insert(arguments.begin(), in_lanes(Index::of(trip_), {}, i64));
  inline_region(loop.body, arguments);
}

Values Vectoriser::finish_lanes(const LoopParts& loop) {
  for (const Write& pending : std::exchange(waiting_, {})) write(pending);
  for (size_t i = 0; i < loop.carries; ++i) {
    const Value next = loop.body.results[i];
    if (plan_->carries[i].kind == CarryRole::Kind::array) continue;
    state_[i] = mapped(next);
    if (plan_->carries[i].kind != CarryRole::Kind::last || !varying_[next]) continue;
    rt::PerAxis<rt::Run> last = whole_box(shape_of(state_[i]));
    last[0] = {plan_->is_mirrored ? 0 : lanes_ - 1, 1, 1};
    state_[i] = reshape(slice(state_[i], last), source.shape(next));
  }
  lanes_ = 0;
  return state_;
}

Values Vectoriser::rewrite_in_lanes(const Node& node) {
  const auto has_loop = [](const rt::Region& arm) { return contains(arm, Op::while_loop); };
  if (node.op == Op::switch_case && std::ranges::none_of(node.regions, has_loop)) return flatten_branch(node);
  if (node.op == Op::assign_variable) return {};  // write() has seen to it
  if (node.op == Op::check || is_check(node.op)) return rewrite_check(node);
  if (is_indexing(node.op) || node.op == Op::slice) return rewrite_access(node);
  if (!is_elementwise(node.op)) return batch(node);

  if (const auto narrow = plan_->narrow_indices.find(&node); narrow != plan_->narrow_indices.end()) {
    return {cast(in_lanes(narrow->second, {}, i32), source.dtype(node.result()))};
  }
  const Value a = node.operands.front(), b = node.operands.back();
  if (node.operands.size() == 2 && node.op != Op::less && node.op != Op::less_equal) {
    // The first term of an accumulator needs no op.
    const bool is_first = empty_parts_.contains(mapped(a));
    if (is_first || empty_parts_.contains(mapped(b))) {
      const Shape shape = batched_type(node.result()).shape;
      const Value term = broadcast(aligned(is_first ? b : a, shape.rank() - 1), shape);
      return {node.op == Op::sub ? add(Op::neg, {term}) : term};
    }
  }
  // An idle lane may hold a zero where the program never does.
  const bool divides = (node.op == Op::floor_div || node.op == Op::mod) && is_integer(source.dtype(b));
  if (!divides || !is_masked() || builder.constant_of(mapped(b)) != nullptr) return batch(node);
  const Value zero = integer(0, source.dtype(b)), one = integer(1, source.dtype(b));
  return batch_with(node, {mapped(a), add(Op::select, {add(Op::equal, {mapped(b), zero}), one, mapped(b)})});
}

// Every arm runs, even if no lane takes it, and in the order in which the plan compared their accesses.
Values Vectoriser::flatten_branch(const Node& node) {
  const Values masks = arm_masks(mapped(node.operands[0]), node.regions.size());
  const Value outer = active_;
  std::vector<Values> given;
  for (const rt::Region& arm : node.regions) {
    active_ = narrowed(broadcast(masks[given.size()], {lanes_}));
    Values& own = given.emplace_back(inline_region(arm));
    active_ = outer;
    for (size_t i = 0; i < own.size(); ++i) {
      if (varying_[node.results[i]]) own[i] = with_lanes(arm.results[i]);
    }
  }
  Values results = given.back();
  for (size_t i = 0; i < results.size(); ++i) {
    if (array_of_.contains(node.results[i])) continue;
    const int rank = source.shape(node.results[i]).rank();
    for (size_t arm = given.size() - 1; arm-- > 0;) {
      const Value mask = varying_[node.operands[0]] ? aligned_mask(masks[arm], rank) : masks[arm];
      results[i] = add(Op::select, {mask, given[arm][i], results[i]});
    }
  }
  return results;
}

Values Vectoriser::rewrite_check(const Node& node) {
  const Value operand = node.operands[0], given = mapped(operand);
  if (plan_->needless_checks.contains(&node)) return {given};
  // Where the fault counts, lined up with the operand.
  const auto counted = [&](Value fails) {
    const int rank = source.shape(operand).rank();
    if (node.operands.size() > 1) fails = add(Op::bit_and, {fails, aligned(node.operands[1], rank)});
    return is_masked() ? add(Op::bit_and, {fails, aligned_mask(active_, rank)}) : fails;
  };
  const auto anywhere = [&](Value fails) {
    const int rank = shape_of(fails).rank();
    return rank == 0 ? fails : add(Op::reduce_max, {fails}, rt::Reduction{(1U << rank) - 1});
  };
  if (node.op == Op::check) {
    const Value fails = anywhere(counted(add(Op::bit_not, {given})));
    if (!plan_->replays) return add_control(Op::check, {add(Op::bit_not, {fails})}, node.attributes, {});
    failed_ = add(Op::bit_or, {failed_, fails});
    return {};
  }
  if (plan_->replays) {
    const DType dtype = source.dtype(operand);
    Value fails = Value::none, safe = Value::none;
    if (node.op == Op::check_divisor) {
      fails = add(Op::equal, {given, integer(0, dtype)});
      safe = add(Op::select, {fails, integer(1, dtype), given});
    } else {
      const int64_t size = node.get<rt::IndexCheck>().size;
      const Value wrapped = wrap(given, size);
      safe = clamp(wrapped, size);
      fails = add(Op::not_equal, {safe, wrapped});
    }
    failed_ = add(Op::bit_or, {failed_, anywhere(counted(fails))});
    return {varying_[node.result()] && !varying_[operand] ? broadcast(safe, batched_type(node.result()).shape) : safe};
  }
  if (varying_[node.result()] || !is_masked()) return batch(node);
  Value active = any_lane(active_);
  if (node.operands.size() > 1) active = add(Op::bit_and, {active, mapped(node.operands[1])});
  return {add(node.op, {given, active}, node.attributes)};
}

// Batches the node with the array as it now is, and with indices that are safe in every lane.
Values Vectoriser::rewrite_access(const Node& node) {
  const Value data = node.operands[0];
  const auto shared = array_of_.find(data);
  const Values usual = mapped(node.operands);
  Values operands = usual;
  if (node.op != Op::slice && node.get<rt::Indexing>().bounds == rt::Bounds::proven) {
    const size_t first = operands.size() - indices_of(node).size();
    for (size_t i = first; i < operands.size(); ++i) {
      const int64_t size = source.shape(data)[node.get<rt::Indexing>().axis + static_cast<int>(i - first)];
      operands[i] = lane_index(node.operands[i], size);
    }
  }
  if (shared != array_of_.end() && is_update(node.op)) {
    waiting_.push_back({&node, std::move(operands), active_});
    if (!plan_->replays) write(std::exchange(waiting_, {}).front());
    return {usual[0]};
  }
  if (shared != array_of_.end()) operands[0] = current(*shared->second);
  return batch_with(node, operands);
}

Value Vectoriser::lane_index(Value old, int64_t size) {
  const Node* made = defined_[old];
  const bool is_checked = made != nullptr && made->op == Op::check_index;
  const Index* index = plan_->regular_index(old, size);
  if (index == nullptr) return is_masked() && !is_checked ? clamp(mapped(old), size) : mapped(old);
  const Shape& shape = source.shape(old);
  if (varying_[old]) return in_lanes(*index, shape, i64);
  return plan_->needless_checks.contains(made) ? broadcast(evaluate(*index, shape), shape) : mapped(old);
}

// An index with a lane axis ahead of its own. As an i32, it takes no wide vector to make.
Value Vectoriser::in_lanes(const Index& index, const Shape& shape, DType dtype) {
  const int64_t step = index.factor_of(trip_) * (plan_->is_mirrored ? -1 : 1);
  Index lanes = index;
  for (Term& term : lanes.axes) ++term.id;
  if (dtype == i64 && lanes_ > 1) lanes.add(Index::along(0), step);
  const Shape batched = Shape{lanes_} + shape;
  const Value trips = mapped(trip_);
  remap(trip_, first_);
  Value value = cast(evaluate(lanes, batched), dtype);
  remap(trip_, trips);
  if (dtype != i64) {
    const Value counts = add(Op::iota, {}, rt::NewType::of(dtype, {lanes_}));
    value = add(Op::add, {value, step == 1 ? counts : add(Op::mul, {counts, cast(integer(step, i64), dtype)})});
  }
  return broadcast(value, batched);
}

Value Vectoriser::current(const LoopArray& array) {
  return array.carry ? state_[*array.carry] : add_control(Op::read_variable, {}, rt::Slot{array.slot}, {}).front();
}

void Vectoriser::write(const Write& pending) {
  const Node& node = *pending.node;
  const LoopArray& array = *array_of_.at(node.operands[0]);
  rt::Indexing indexing = node.get<rt::Indexing>();
  const rt::Type& type = source.type(node.result());
  const Shape window = indexed_shape(source, node);
  const ValueSpan indices = indices_of(node);
  const int index_rank = window.rank() - type.shape.rank() + static_cast<int>(indices.size());
  const bool is_spread = varying_.any(indices);

  Values operands = pending.operands;
  Value& update = operands[1];
  if (!varying_[node.operands[1]]) update = broadcast(update, Shape{lanes_} + shape_of(update));
  update = aligned_mask(update, window.rank());
  for (size_t i = 0; i < indices.size(); ++i) {
    if (varying_[indices[i]]) operands[i + 2] = aligned_mask(operands[i + 2], index_rank);
  }
  if (pending.mask != Value::none) {
    Value idle = Value::none;  // what an idle lane writes
    if (node.op == Op::scatter_add) {
      idle = add(Op::neg, {integer(0, type.dtype)});  // adding -0.0 changes no bit
    } else if (plan_->distinct_writes.contains(&node)) {
      Values from = operands;
      from.erase(from.begin());
      from[0] = current(array);
      idle = move_axis(add(Op::gather, from, indexing), indexing.axis, 0);
    } else {
      const int64_t size = type.shape[indexing.axis + static_cast<int>(indices.size()) - 1];
      const Value nowhere = integer(size, size > INT32_MAX ? i64 : type_of(operands.back()).dtype);
      operands.back() = add(
          Op::select, {aligned_mask(pending.mask, index_rank), cast(operands.back(), type_of(nowhere).dtype), nowhere});
      indexing.bounds = rt::Bounds::zero;
    }
    if (idle != Value::none) update = add(Op::select, {aligned_mask(pending.mask, window.rank()), update, idle});
  }
  // Lanes that add to one place are summed first.
  update = is_spread ? move_axis(update, 0, indexing.axis) : add(Op::reduce_sum, {update}, rt::Reduction{1});
  operands[0] = current(array);
  const Value after =
      plan_->total_writes.contains(&node) ? broadcast(update, type.shape) : add(node.op, operands, indexing);
  if (array.carry) {
    state_[*array.carry] = after;
  } else {
    add_control(Op::assign_variable, {after}, rt::Slot{array.slot}, {});
  }
}

Values Vectoriser::batch_with(const Node& node, const Values& operands) {
  const Values usual = mapped(node.operands);
  for (size_t i = 0; i < operands.size(); ++i) remap(node.operands[i], operands[i]);
  Values results = batch(node);
  for (size_t i = 0; i < operands.size(); ++i) remap(node.operands[i], usual[i]);
  return results;
}

}  // namespace gyre::compiler
