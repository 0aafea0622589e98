// The loop is `list[count] = trip; count += mask[trip]`. What a false trip writes, the next overwrites, so vectors may
// leave those writes out as long as one scalar trip follows them.
#include "jit/program/compaction.h"

#include <algorithm>
#include <numeric>

#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

using kir::Binary;
using kir::Compare;

bool is_proven_access(const Node* node, Op op) {
  return node != nullptr && node->op == op && node->get<rt::Indexing>().bounds == rt::Bounds::proven;
}

// The mask, if the loop has that form and does nothing else.
Value mask_listed_by(const rt::Graph& graph, const Schedule& schedule, const LoopParts& loop) {
  const auto is_work = [](const Node& node) { return node.op != Op::constant; };
  if (loop.condition != nullptr || loop.carries != 2 || loop.has_stacks() || loop.node.get<rt::Loop>().reverse ||
      std::ranges::count_if(loop.body.nodes, is_work) != 4)
    return Value::none;
  const Value trip = loop.body.parameters[0], list = loop.parameter(0), count = loop.parameter(1);
  const Node *write = schedule.defined[loop.body.results[0]], *sum = schedule.defined[loop.body.results[1]];
  if (!is_proven_access(write, Op::scatter) || write->operands != Values{list, trip, count} ||
      graph.shape(list).rank() != 1 || graph.type(count) != rt::Type{{}, i64} || sum == nullptr || sum->op != Op::add ||
      sum->operands[0] != count)
    return Value::none;
  const Node* cast = schedule.defined[sum->operands[1]];
  const Node* read = cast != nullptr && cast->op == Op::cast ? schedule.defined[cast->operands[0]] : nullptr;
  if (!is_proven_access(read, Op::gather) || read->operands.size() != 2 || read->operands[1] != trip)
    return Value::none;
  Value mask = read->operands[0];
  const auto is_made_by = [&](Op op) { return schedule.defined[mask] != nullptr && schedule.defined[mask]->op == op; };
  while (!schedule.stored[mask] && (is_made_by(Op::reshape) || is_made_by(Op::resize)))
    mask = schedule.defined[mask]->operands[0];
  return graph.dtype(mask) == boolean && schedule.stored[mask] && !is_made_by(Op::constant) ? mask : Value::none;
}

}  // namespace

kir::Value compact_in_vectors(const Lowering& lowering, const LoopParts& loop, const StepPlan& planned,
                              kir::Value limit, kir::Values& carried) {
  Emission& emission = lowering.emission;
  kir::Builder& builder = lowering.builder;
  const kir::Value zero = emission.integer(0);
  if (builder.target().mask_registers == 0 || !emission.options.enables(Optimization::vectors)) return zero;
  const Value mask = mask_listed_by(lowering.graph, lowering.schedule, loop);
  if (mask == Value::none || !planned.traded.empty() || carried.size() != 1) return zero;
  const BufferId buffer = lowering.plan.buffer_of[loop.node.results[0]];
  if (lowering.plan.buffer_of[loop.parameter(0)] != buffer) return zero;

  remark(emission.options, loop.node, "compresses the positions that it lists, a vector at a time");
  const int lanes = builder.target().vector_bytes / 8;
  const kir::Type type = register_type(i64, lanes);
  const kir::Address truths = emission.address_of(lowering.storage.place_of(mask));
  const kir::Value list = builder.pointer(lowering.storage.address_of(buffer));
  const kir::Value last = builder.binary(Binary::sub, limit, emission.integer(1));
  const kir::Value end = builder.binary(Binary::bit_and, last, emission.integer(-lanes));
  kir::LaneBits lane_numbers;
  std::iota(lane_numbers.begin(), lane_numbers.end(), 0);

  builder.begin_loop();
  const kir::Value trip = builder.carry(zero), count = builder.carry(carried[0]);
  const kir::Value positions = builder.carry(builder.lanes(type, lane_numbers));
  builder.exit_if(builder.compare(Compare::less_equal, end, trip));
  const kir::Value is_true =
      builder.convert(load_lanes(builder, boolean, {builder.pointer(truths), 0, trip}, 1, lanes), kir::Elem::mask64);
  const kir::Value found = builder.count_true(is_true);
  builder.store_first(found, {list, 0, count, 8}, builder.compress(is_true, positions));
  builder.set_next(trip, builder.binary(Binary::add, trip, emission.integer(lanes)));
  builder.set_next(count, builder.binary(Binary::add, count, found));
  builder.set_next(positions, builder.binary(Binary::add, positions, builder.integer(type, lanes)));
  builder.end_loop();
  carried[0] = count;
  return trip;
}

}  // namespace gyre::compiler
