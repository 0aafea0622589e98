// Branches. Each result has one home that all the branches deliver to. Where a branch passes a dying value through, or
// updates it, that value's memory is the home, so the branch copies nothing.
#include <algorithm>
#include <utility>

#include "jit/program/lowering.h"

namespace gyre::compiler {

using rt::Value;

void Lowering::lower_branch(const Step& step) {
  const rt::Node& node = *step.node;
  detach_readers_of_assigned(node);
  const kir::Value selector = scalar(node.operands[0]);
  const size_t widest = widest_element(node);

  std::vector<std::optional<RegisterLayout>> layouts;
  std::vector<PlacePtr> homes(node.results.size());
  for (size_t i = 0; i < node.results.size(); ++i) {
    if (layouts.emplace_back(layout_for(node, i, widest))) continue;
    const Value result = node.results[i];
    const Value earlier = schedule_.continues[result];
    const bool continues = earlier != Value::none && dies_in(step, earlier) && is_sole_holder(earlier);
    bind(result, homes[i] = continues ? take_over(earlier) : memory_for(result));
  }
  for (const Value result : node.results) release(result);

  std::vector<std::pair<Value, PlacePtr>> given;
  for (const Read& each : step.reads) {
    if (!dies_in(step, each.value)) continue;
    given.emplace_back(each.value, bindings_[each.value].place);
    release(each.value);
  }

  const kir::Values joined = select_branch(selector, 0, node.regions.size(), [&](size_t branch) {
    const rt::Region& region = node.regions[branch];
    const int outer_depth = std::exchange(emission_.region_depth, builder_.depth());
    ++level_;
    for (const auto& [value, place] : given) {
      if (schedule_.regions.at(&region).read.contains(value)) bind(value, place);
    }
    std::vector<Delivery> deliveries;
    for (size_t i = 0; i < homes.size(); ++i) {
      if (!homes[i]) continue;
      hint(region.results[i], homes[i]);
      deliveries.push_back({region.results[i], homes[i]});
    }
    lower_region(region);
    kir::Values registers;
    for (size_t i = 0; i < layouts.size(); ++i) {
      if (layouts[i]) layouts[i]->read_from(*place_of(region.results[i]), builder_, registers);
    }
    deliver(std::move(deliveries));
    release_all(region);
    --level_;
    emission_.region_depth = outer_depth;
    return registers;
  });

  absl::Span<const kir::Value> values = joined;
  for (size_t i = 0; i < node.results.size(); ++i) {
    const Value result = node.results[i];
    bind(result, homes[i] ? homes[i] : emission_.registers(graph_.dtype(result), elements(result)));
    if (layouts[i]) layouts[i]->fill(*bindings_[result].place, values);
  }
}

// Bisects the branches [first, last). Compared as unsigned, whatever is out of range reaches the last.
kir::Values Lowering::select_branch(kir::Value selector, size_t first, size_t last,
                                    absl::FunctionRef<kir::Values(size_t)> emit) {
  if (last - first == 1) return emit(first);
  const kir::Type type = builder_.type(selector);
  if (is_mask(type.elem) && last > 2) return select_branch(selector, 0, 2, emit);
  const size_t middle = (first + last) / 2;
  builder_.begin_if(is_mask(type.elem)
                        ? selector
                        : builder_.compare(kir::Compare::unsigned_less,
                                           builder_.integer(type, static_cast<int64_t>(middle) - 1), selector));
  builder_.begin_else(select_branch(selector, middle, last, emit));
  return builder_.end_if(select_branch(selector, first, middle, emit));
}

}  // namespace gyre::compiler
