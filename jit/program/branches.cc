// Branches. Small results, and the addresses of buffers that an arm trades, meet in registers.
#include <utility>

#include "jit/program/lowering.h"

namespace gyre::compiler {
namespace {

// Bisects the arms [first, last). Compared as unsigned, whatever is out of range reaches the last.
kir::Values select_arm(kir::Builder& builder, kir::Value selector, size_t first, size_t last,
                       absl::FunctionRef<kir::Values(size_t)> emit) {
  if (last - first == 1) return emit(first);
  const kir::Type type = builder.type(selector);
  if (is_mask(type.elem) && last > 2) return select_arm(builder, selector, 0, 2, emit);
  const size_t middle = (first + last) / 2;
  builder.begin_if(is_mask(type.elem)
                       ? selector
                       : builder.compare(kir::Compare::unsigned_less,
                                         builder.integer(type, static_cast<int64_t>(middle) - 1), selector));
  builder.begin_else(select_arm(builder, selector, middle, last, emit));
  return builder.end_if(select_arm(builder, selector, first, middle, emit));
}

}  // namespace

void lower_branch(const Lowering& lowering, const rt::Node& node, const StepPlan& planned) {
  Storage& storage = lowering.storage;
  kir::Builder& builder = lowering.builder;
  absl::InlinedVector<kir::Address, 2> addresses;
  for (const BufferId id : planned.traded) addresses.push_back(storage.address_of(id));

  const auto lower_arm = [&](size_t arm) {
    const rt::Region& region = node.regions[arm];
    const int outer_depth = std::exchange(lowering.emission.region_depth, builder.depth());
    for (size_t i = 0; i < addresses.size(); ++i) storage.set_address(planned.traded[i], addresses[i]);
    kir::Values registers;
    lower_region(lowering, region, [&] {
      for (size_t i = 0; i < node.results.size(); ++i) storage.read_like(node.results[i], region.results[i], registers);
    });
    for (const BufferId id : planned.traded) registers.push_back(builder.pointer(storage.address_of(id)));
    lowering.emission.region_depth = outer_depth;
    return registers;
  };
  const kir::Values joined = select_arm(builder, storage.scalar(node.operands[0]), 0, node.regions.size(), lower_arm);

  absl::Span<const kir::Value> registers = joined;
  const auto pointers = registers.last(addresses.size());
  for (size_t i = 0; i < pointers.size(); ++i) storage.set_address(planned.traded[i], {pointers[i]});
  for (const rt::Value result : node.results) storage.put_like(result, result, registers);
}

}  // namespace gyre::compiler
