// Loops. Small carries go round in registers, and so do the addresses of the buffers that a trip trades.
#include <cstddef>
#include <limits>
#include <utility>

#include "jit/analysis/work.h"
#include "jit/program/compaction.h"
#include "jit/program/lowering.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

using kir::Binary;
using kir::Compare;

class LoopLowering : Lowering {
 public:
  LoopLowering(const Lowering& lowering, const rt::Node& node, const StepPlan& planned)
      : Lowering(lowering), loop_(node), planned_(planned), trips_(integer_constant(schedule.defined[loop_.limit()])) {}

  void run() {
    const rt::Node& node = loop_.node;
    const kir::Value limit = storage.scalar(loop_.limit());
    for (size_t i = 0; i < loop_.carries; ++i) storage.read_like(node.results[i], loop_.initial(i), carried_);
    storage.make_moves(planned_);
    append_pointers(carried_);
    for (size_t i = loop_.carries; i < node.results.size(); ++i) storage.put_in_buffer(node.results[i]);

    if (trips_ > 1 && emission.should_go_parallel(estimated_work(graph, schedule.defined, node)) &&
        pacing.may_share(loop_, planned_)) {
      remark(emission.options, node, "shares its trips among threads");
      const kir::Builder::Tasks tasks = emission.begin_parallel(*trips_);
      lower_trips(tasks.first, tasks.last);
      emission.end_parallel();
    } else {
      lower_trips(compact_in_vectors(*this, loop_, planned_, limit, carried_), limit);
    }
    put_carries(node.results);
  }

 private:
  void append_pointers(kir::Values& values) {
    for (const BufferId id : planned_.traded) values.push_back(builder.pointer(storage.address_of(id)));
  }

  // Gives `values` what the carries hold at the start of a trip, which is also when the loop ends.
  void put_carries(rt::ValueSpan values) {
    absl::Span<const kir::Value> registers = carried_;
    const auto pointers = registers.last(planned_.traded.size());
    for (size_t i = 0; i < pointers.size(); ++i) storage.set_address(planned_.traded[i], {pointers[i]});
    for (size_t i = 0; i < loop_.carries; ++i) storage.put_like(loop_.node.results[i], values[i], registers);
  }

  void enter(const rt::Region& region, kir::Value index) {
    storage.put_scalar(region.parameters[0], index);
    put_carries(rt::ValueSpan(region.parameters).subspan(1));
  }

  void lower_trips(kir::Value first, kir::Value end) {
    const rt::Loop& attributes = loop_.node.get<rt::Loop>();
    const std::string name =
        attributes.name.empty() && !emission.loops.empty() ? emission.loops.back().name : attributes.name;
    emission.loops.push_back({builder.depth(), trips_, name});
    const std::optional<int64_t> stretch = pacing.trips_between_polls(loop_);
    if (stretch > 1) {
      // Stretches of trips with no poll, and one between each two.
      const kir::Value start = begin_loop(first);
      const kir::Values entering = carried_;
      const kir::Value full = builder.binary(Binary::add, start, emission.integer(*stretch));
      const kir::Value reached = lower_stretch(start, builder.binary(Binary::min, full, end), end, false);
      builder.exit_if(builder.compare(Compare::less_equal, end, reached));
      emission.poll_for_stop(loop_.node);
      builder.set_next(start, reached);
      for (size_t i = 0; i < entering.size(); ++i) builder.set_next(entering[i], carried_[i]);
      builder.end_loop();
    } else {
      lower_stretch(first, end, end, stretch.has_value());
    }
    emission.loops.pop_back();
  }

  // Gives the trip.
  kir::Value begin_loop(kir::Value first) {
    builder.begin_loop();
    const kir::Value trip = builder.carry(first);
    for (kir::Value& value : carried_) value = builder.carry(value);
    return trip;
  }

  // The trips from `first` up to `stop`, of a loop that has `end` of them. Gives the first that has not run.
  kir::Value lower_stretch(kir::Value first, kir::Value stop, kir::Value end, bool polls) {
    const kir::Value trip = begin_loop(first);
    // Elsewhere a multiplication is cheaper than the register that would spare it.
    if (!contains(loop_.body, rt::Op::while_loop) && largest_computed(graph, loop_.body) == 1)
      builder.reduce_strides(trip);
    const int outer_depth = std::exchange(emission.region_depth, builder.depth());
    // A limit that no loop can reach needs no test. The carries of a loop with no exit would have no value after it.
    if (trips_ != std::numeric_limits<int64_t>::max() || loop_.condition == nullptr) {
      builder.exit_if(builder.compare(Compare::less_equal, stop, trip));
    }
    const kir::Value one = emission.integer(1);
    const kir::Value index = loop_.node.get<rt::Loop>().reverse
                                 ? builder.binary(Binary::sub, builder.binary(Binary::sub, end, one), trip)
                                 : trip;
    if (loop_.condition != nullptr) {
      enter(*loop_.condition, index);
      exit_unless(*loop_.condition);
    }
    if (polls) emission.poll_for_stop(loop_.node);
    lower_body(index);
    builder.set_next(trip, builder.binary(Binary::add, trip, one));

    emission.region_depth = outer_depth;
    builder.end_loop();
    return trip;
  }

  // A lazy "and" that ends a condition becomes one exit for each operand, and so needs no boolean in a register.
  void exit_unless(const rt::Region& region) {
    const auto exit_unless_true = [&](rt::Value holds) {
      builder.exit_if(builder.unary(kir::Unary::bit_not, storage.scalar(holds)));
    };
    const std::vector<Step>& steps = schedule.regions.at(&region).steps;
    const absl::Span<const StepPlan> planned = plan.steps_of(region);
    const rt::Node* last = steps.empty() ? nullptr : steps.back().node;
    if (last == nullptr || !is_lazy_and(*last, region) || !planned[steps.size() - 1].traded.empty()) {
      return lower_region(*this, region, [&] { exit_unless_true(region.results.front()); });
    }
    for (size_t i = 0; i + 1 < steps.size(); ++i) lower_step(*this, steps[i], planned[i]);
    exit_unless_true(last->operands[0]);
    exit_unless(last->regions[1]);
    for (const StepPlan& rest : planned.last(2)) storage.free(rest.freed);
  }

  bool is_lazy_and(const rt::Node& node, const rt::Region& region) const {
    if (node.op != rt::Op::switch_case || node.regions.size() != 2 || node.results != region.results) return false;
    const rt::Region& otherwise = node.regions[0];
    return graph.dtype(node.operands[0]) == boolean && schedule.regions.at(&otherwise).steps.empty() &&
           integer_constant(schedule.defined[otherwise.results.front()]) == 0;
  }

  void lower_body(kir::Value index) {
    const rt::Values& results = loop_.node.results;
    enter(loop_.body, index);
    for (const Move& move : plan.steps_of(loop_.body).back().moves) {
      const Buffer& row = plan.buffers[move.to];
      if (move.purpose != Move::Purpose::row || row.kind != Buffer::Kind::row) continue;
      const kir::Address stack = storage.address_of(plan.buffer_of[results[row.index]]);
      const kir::Value start = builder.pointer({stack.base, 0, stack.index, stack.scale});
      storage.set_address(move.to,
                          {start, stack.offset, index, row.elements * static_cast<int64_t>(size_of(row.dtype))});
    }
    kir::Values next;
    lower_region(*this, loop_.body, [&] {
      for (size_t i = 0; i < loop_.carries; ++i) storage.read_like(results[i], loop_.body.results[i], next);
    });
    append_pointers(next);
    for (size_t i = 0; i < next.size(); ++i) builder.set_next(carried_[i], next[i]);
  }

  const LoopParts loop_;
  const StepPlan& planned_;
  const std::optional<int64_t> trips_;
  kir::Values carried_;  // the carries' registers, then the traded buffers' addresses
};

}  // namespace

void lower_loop(const Lowering& lowering, const rt::Node& node, const StepPlan& planned) {
  LoopLowering(lowering, node, planned).run();
}

}  // namespace gyre::compiler
