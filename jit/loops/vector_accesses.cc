// The part of a vector plan that concerns indices: which are regular, and whether the lanes may reorder the accesses.
#include <algorithm>
#include <utility>

#include "jit/loops/vector_planner.h"

namespace gyre::compiler {

void VectorPlanner::place_indices(const rt::Region& region, bool is_masked) {
  for (const Node& node : region.nodes) {
    const bool masks =
        node.op == Op::switch_case || (node.op == Op::while_loop && plan_.varying.diverges(LoopParts(node)));
    for (const rt::Region& inner : node.regions) place_indices(inner, is_masked || masks);
    if (node.op == Op::cast) narrow_index(node);
    if (!is_indexing(node.op)) continue;
    const Subscripts subscripts = subscripts_of(graph_, *facts_, loop_, node);
    for (size_t axis = 0; axis < subscripts.size(); ++axis) {
      const Subscript& subscript = subscripts[axis];
      if (subscript.value == Value::none || !subscript.unchecked || !subscript.unchecked->is_modest()) continue;
      place_index(subscript, graph_.shape(node.operands[0])[static_cast<int>(axis)], is_masked);
    }
  }
}

void VectorPlanner::narrow_index(const Node& cast) {
  const Value operand = cast.operands[0];
  if (graph_.type(operand) != rt::Type{{}, i64} || !plan_.varying[operand]) return;
  const Index index = *facts_->index(operand);
  const bool fits =
      graph_.dtype(cast.result()) == i32 || facts_->lies_within(operand, index_range(i32), facts_->home(cast.result()));
  if (fits && is_regular(index)) plan_.narrow_indices.emplace(&cast, index);
}

bool VectorPlanner::is_regular(const Index& index) const {
  return std::ranges::all_of(index.values, [&](const Term& term) {
    return value_of(term) == loop_.body.parameters[0] || !plan_.varying[value_of(term)];
  });
}

void VectorPlanner::place_index(const Subscript& subscript, int64_t size, bool is_masked) {
  const Index& index = *subscript.unchecked;
  if (!is_regular(index)) return;
  // A check that was made ahead of the loop has bounded its value, if not the terms of it.
  if (!facts_->is_inside(subscript.value, loop_.body) && facts_->interval(subscript.value).within(0, size - 1)) {
    plan_.regular.emplace(std::pair(subscript.value, size), index);
    return;
  }
  if (is_masked || subscript.check != nullptr) {
    const std::optional<Index> low = over_inner_trips(lowest(index, subscript.shape), false);
    const std::optional<Index> high = over_inner_trips(highest(index, subscript.shape), true);
    const std::optional<Conditions> needed =
        low && high ? stay_in_range(*facts_, loop_, *low, *high, size) : std::nullopt;
    if (!needed) return;
    for (const Index& room : *needed) add_test({{room}});
    if (!needed->empty()) tested_.emplace_back("tests its indices once, and stays scalar if any would wrap or fail");
  }
  plan_.regular.emplace(std::pair(subscript.value, size), index);
  if (subscript.check != nullptr) plan_.needless_checks.insert(subscript.check);
}

// With the trip of each inner loop at one end. Nothing else that changes in the body is known ahead.
std::optional<Index> VectorPlanner::over_inner_trips(const Index& index, bool is_high) const {
  Index end = index;
  for_each_loop(loop_.body, [&](const LoopParts& inner) {
    const Value trip = inner.body.parameters[0];
    const std::optional<int64_t> limit = integer_constant(defined_[inner.limit()]);
    if (!limit || !Index::number(*limit).is_modest() || inner.condition != nullptr) return;
    end = end.with(trip, Index::number((index.factor_of(trip) > 0) == is_high ? *limit - 1 : 0));
  });
  return follows_trip(*facts_, loop_, end) ? std::optional(end) : std::nullopt;
}

Subscripts VectorPlanner::planned_subscripts(const Node& access) const {
  Subscripts subscripts = subscripts_of(graph_, *facts_, loop_, access);
  for (size_t axis = 0; axis < subscripts.size(); ++axis) {
    const int64_t size = graph_.shape(access.operands[0])[static_cast<int>(axis)];
    if (const Index* index = plan_.regular_index(subscripts[axis].value, size)) subscripts[axis].index = *index;
  }
  return subscripts;
}

// Whether the trips, and then the axes of the indices, run along the array's own axes from end to end.
bool VectorPlanner::replaces_all(const LoopArray& array, const ArrayAccess& access) const {
  const Node& node = *access.node;
  if (!array.carry || node.op != Op::scatter || access.is_nested()) return false;
  const Shape& shape = graph_.shape(node.result());
  if (trips_ != shape[0] || indexed_shape(graph_, node) != shape.slice(1) || node.get<rt::Indexing>().axis != 0)
    return false;
  const rt::ValueSpan indices = indices_of(node);
  for (int axis = 0; axis < std::ssize(indices); ++axis) {
    const Index* index = plan_.regular_index(indices[axis], shape[axis]);
    const int own_axis = graph_.shape(indices[axis]).rank() - (static_cast<int>(indices.size()) - axis);
    if (index == nullptr || *index != (axis == 0 ? Index::of(loop_.body.parameters[0]) : Index::along(own_axis)))
      return false;
  }
  return true;
}

bool VectorPlanner::keeps_accesses_in_order() {
  constexpr size_t max_accesses = 48, max_tests = 24;
  for (const LoopArray& array : plan_.arrays) {
    if (array.accesses.size() > max_accesses)
      return refuse("it has more than {} accesses to {}", max_accesses, name_of(array));
    for (auto first = array.accesses.begin(); first != array.accesses.end(); ++first) {
      if (first->writes() && !can_write(array, *first)) return false;
      for (auto second = first + 1; second != array.accesses.end(); ++second) {
        const bool commute = first->node->op == Op::scatter_add && second->node->op == Op::scatter_add;
        if (commute || (!first->writes() && !second->writes())) continue;
        if (!keeps_order(array, *first, *second)) return false;
        // A block that may be replayed writes last.
        if (!plan_.replays || second->writes()) continue;
        if (!keeps_order(array, *second, *first)) return false;
        if (!are_apart(*facts_, planned_subscripts(*first->node), planned_subscripts(*second->node), loop_.body)) {
          return refuse("it reads {} {} after writing it, and a check may fail", name_of(array), at(*second->node));
        }
      }
    }
  }
  return plan_.tests.size() <= max_tests || refuse("it would take more than {} tests to show that safe", max_tests);
}

// The lanes run `later` on a later trip ahead of `earlier` on an earlier one, so the two must not meet.
bool VectorPlanner::keeps_order(const LoopArray& array, const ArrayAccess& later, const ArrayAccess& earlier) {
  const Subscripts a = planned_subscripts(*later.node), b = planned_subscripts(*earlier.node);
  Separation separation =
      separate_trips(*facts_, loop_, a, b, plan_.is_whole ? std::nullopt : std::optional(plan_.lanes - 1));
  if (separation.is_proven) return true;
  // Trips that meet only from afar may still share a block. Over all trips, a test would rarely pass.
  if (plan_.is_whole && !encloses_) {
    use_blocks();
    return keeps_order(array, later, earlier);
  }
  if (!separation.tests.empty()) {
    add_test(std::move(separation.tests));
    tested_.push_back(fmt::format("tests once that its trips meet at no element of {}, and stays scalar if they might",
                                  name_of(array)));
    return true;
  }
  const auto verb = [](const ArrayAccess& access) { return access.writes() ? "writes" : "reads"; };
  if (separation.distance > 0) {
    return refuse("each trip {} an element of {} {} that an earlier trip, {} back, {} {}", verb(later), name_of(array),
                  at(*later.node), *separation.distance, verb(earlier), at(*earlier.node));
  }
  return refuse("the element of {} that a trip {} {} may be one that an earlier trip {} {}", name_of(array),
                verb(later), at(*later.node), verb(earlier), at(*earlier.node));
}

// The lanes of one write take effect in their order, so it need not be kept from itself.
bool VectorPlanner::can_write(const LoopArray& array, const ArrayAccess& access) {
  const Node& node = *access.node;
  if (node.op == Op::scatter && !plan_.varying.any(indices_of(node))) {
    return refuse("every trip writes the same element of {} {}", name_of(array), at(node));
  }
  const Subscripts subscripts = planned_subscripts(node);
  bool is_placed = true;
  for (int axis = 0; axis < std::ssize(subscripts); ++axis) {
    const Value value = subscripts[axis].value;
    is_placed &= value == Value::none || plan_.regular_index(value, graph_.shape(node.result())[axis]) != nullptr;
  }
  if (is_placed && separate_trips(*facts_, loop_, subscripts, subscripts).is_proven)
    plan_.distinct_writes.insert(&node);
  return true;
}

// The order of the lanes shows only where two of them write to one element.
bool VectorPlanner::is_better_mirrored() const {
  int rising = 0;
  const bool has_order = any_node(loop_.body, [&](const Node& node) {
    if (!is_indexing(node.op)) return false;
    for (const Subscript& subscript : planned_subscripts(node)) {
      const int64_t step = subscript.index ? subscript.index->factor_of(loop_.body.parameters[0]) : 0;
      rising += (step > 0 ? 1 : 0) - (step < 0 ? 1 : 0);
    }
    return is_update(node.op) && plan_.varying.any(indices_of(node)) && !plan_.distinct_writes.contains(&node);
  });
  return rising < 0 && !has_order && plan_.total_writes.empty();
}

void VectorPlanner::add_test(std::vector<Conditions> alternatives) {
  if (std::ranges::count(plan_.tests, alternatives) == 0) plan_.tests.push_back(std::move(alternatives));
}

}  // namespace gyre::compiler
