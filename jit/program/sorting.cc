// A sort is a call to the kernel that eager code runs, on the function's own scratch memory.
#include <cstddef>
#include <type_traits>

#include "jit/analysis/work.h"
#include "jit/program/lowering.h"
#include "jit/report/remarks.h"
#include "runtime/kernels/sort.h"

namespace gyre::compiler {
namespace {

// A worker thread does not have the caller's flag.
int64_t sort_from_code(int64_t plan, int64_t call, int64_t stop) noexcept {
  const rt::StopFlag* own = rt::exchange_stop_flag(reinterpret_cast<const rt::StopFlag*>(stop));
  int64_t stopped = 0;
  try {
    rt::sort_lines(*reinterpret_cast<const rt::SortPlan*>(plan), *reinterpret_cast<const rt::SortCall*>(call));
  } catch (...) {
    stopped = 1;
  }
  rt::exchange_stop_flag(own);
  return stopped;
}

}  // namespace

void lower_sort(const Lowering& lowering, const rt::Node& node) {
  Emission& emission = lowering.emission;
  kir::Builder& builder = lowering.builder;
  Storage& storage = lowering.storage;
  const rt::Value x = node.operands[0], ranks = node.operands[1];
  const rt::SortPlan plan(node.get<rt::Sorting>(), lowering.graph.type(x), lowering.graph.shape(ranks));
  static_assert(std::is_trivially_copyable_v<rt::SortPlan>);
  const PlacePtr kept_plan = emission.constant_memory(rt::Array::copy_of(&plan, {{sizeof plan}, u8}));

  kir::Values arrays, lengths;
  for (const rt::Value operand : {x, ranks})
    arrays.push_back(builder.pointer(emission.address_of(storage.place_of(operand))));
  arrays.push_back(builder.pointer(*storage.put_in_buffer(node.result()).address));
  const Lengths& known = lowering.schedule.lengths[x];
  for (int axis = 0; axis < plan.x.shape.rank(); ++axis) {
    const bool has_length = !known.empty() && known[axis].exists();
    lengths.push_back(has_length ? storage.scalar(known[axis].value) : emission.integer(plan.x.shape[axis]));
  }

  const auto sort_lines = [&](kir::Value first, kir::Value last) {
    const PlacePtr scratch = emission.allocate(i64, plan.scratch_words(), builder.depth());
    const PlacePtr call = emission.allocate(u8, sizeof(rt::SortCall), builder.depth());
    kir::Values fields = arrays;
    fields.insert(fields.end(), {builder.pointer(*scratch->address), first, last});
    fields.insert(fields.end(), lengths.begin(), lengths.end());
    for (int64_t i = 0; i < std::ssize(fields); ++i) builder.store(advanced(*call->address, i, i64), fields[i]);
    const kir::Value stopped =
        builder.call(sort_from_code, {builder.pointer(*kept_plan->address), builder.pointer(*call->address),
                                      emission.frame_field(offsetof(Frame, stop))});
    builder.fail_if(builder.compare(kir::Compare::not_equal, stopped, emission.integer(0)),
                    emission.fault(FaultSite::Kind::cancelled, node));
  };
  if (plan.lines() > 1 &&
      emission.should_go_parallel(estimated_work(lowering.graph, lowering.schedule.defined, node))) {
    remark(emission.options, node, "shares its lines among threads");
    const kir::Builder::Tasks tasks = emission.begin_parallel(plan.lines());
    sort_lines(tasks.first, tasks.last);
    emission.end_parallel();
  } else {
    sort_lines(emission.integer(0), emission.integer(plan.lines()));
  }
}

}  // namespace gyre::compiler
