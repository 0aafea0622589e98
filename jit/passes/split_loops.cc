#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <utility>

#include "jit/passes/loop_phases.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

using PhasesByLoop = absl::flat_hash_map<const Node*, std::vector<Phase>>;

// Whether every trip runs the same ops, whose values can take an axis for the trips of a block.
bool is_splittable(const rt::Graph& graph, const LoopParts& loop) {
  const auto fits = [&](Value value) {
    return graph.shape(value).rank() <= max_rank - 2 && graph.shape(value).elements() != 0;
  };
  const auto is_plain = [&](const Node& node) {
    if (node.op == Op::resize) return false;  // a phase would hand on the whole bound
    return (is_speculable(node) || is_check(node.op)) && fits(node.result()) &&
           std::ranges::all_of(node.operands, fits);
  };
  return loop.condition == nullptr && std::ranges::all_of(loop.body.nodes, is_plain) &&
         std::ranges::all_of(loop.body.results, fits);
}

PhasesByLoop plan_loops(const rt::Graph& graph, const CompileOptions& options) {
  const ValueMap<const Node*> defined = definitions(graph);
  PhasesByLoop planned;
  for_each_loop(graph.body, [&](const LoopParts& loop) {
    const std::optional<int64_t> trips = integer_constant(defined[loop.limit()]);
    if (trips ? *trips < 2 * options.thresholds.block_trips : loop.has_stacks()) return;
    if (!is_splittable(graph, loop)) return;
    std::vector<Phase> phases = phases_of(graph, loop, options);
    if (phases.empty()) return;
    remark(options, loop.node,
           "takes {} trips at a time, so that costly work which no later trip waits for fills vectors",
           options.thresholds.block_trips);
    planned.emplace(&loop.node, std::move(phases));
  });
  return planned;
}

// Whole blocks go through the phases, and the trips left over through the body as it was. The stacks become carries
// that both write into, so that scratch memory does not grow with the trips.
class LoopSplitter final : public Rewriter {
 public:
  LoopSplitter(const rt::Graph& graph, const PhasesByLoop& planned, int64_t block)
      : Rewriter(graph), planned_(planned), block_(block) {}

 private:
  Values rewrite(const Node& node) override {
    const auto found = planned_.find(&node);
    if (found == planned_.end()) return copy(node);
    const LoopParts loop(node);
    const Value zero = integer(0, i64), block = integer(block_, i64);
    const Value trips = add(Op::max, {mapped(loop.limit()), zero});
    const Value blocks = add(Op::floor_div, {trips, block}), in_blocks = add(Op::mul, {blocks, block});
    const Value rest = add(Op::mod, {trips, block});
    const bool reverse = node.get<rt::Loop>().reverse;

    Values state = mapped(ValueSpan(node.operands).subspan(1));
    for (const Value stack : ValueSpan(node.results).subspan(loop.carries)) {
      state.push_back(uninitialized(source.type(stack)));
    }
    state = loop_like(node, blocks, state, [&](Value number, Values now) {
      const Value start = add(Op::add, {add(Op::mul, {number, block}), reverse ? rest : zero});
      return run_block(loop, found->second, start, std::move(now));
    });
    return loop_like(node, rest, state, [&](Value trip, Values now) {
      return run_trip(loop, add(Op::add, {trip, reverse ? zero : in_blocks}), std::move(now));
    });
  }

  Value with_rows(Value stack, Value rows, Value indices) {
    return add(Op::scatter, {stack, rows, indices}, rt::Indexing{0, rt::Bounds::proven});
  }

  Values run_trip(const LoopParts& loop, Value index, Values state) {
    Values arguments = {index};
    arguments.insert(arguments.end(), state.begin(), state.begin() + static_cast<ptrdiff_t>(loop.carries));
    const Values results = inline_region(loop.body, arguments);
    for (size_t i = 0; i < state.size(); ++i) {
      state[i] = i < loop.carries ? results[i] : with_rows(state[i], results[i], index);
    }
    return state;
  }

  Values run_block(const LoopParts& loop, const std::vector<Phase>& phases, Value start, Values state) {
    const Value indices = add(Op::add, {start, add(Op::iota, {}, rt::NewType::of(i64, {block_}))});
    absl::flat_hash_map<Value, Value> over_block;  // by old value
    for (const Phase& phase : phases) {
      Values inputs, carries;
      for (const Value input : phase.inputs) inputs.push_back(over_block.at(input));
      for (const size_t i : phase.carries) carries.push_back(state[i]);
      const Values results =
          phase.is_map ? run_map(phase, indices, inputs) : run_loop(loop, phase, start, inputs, carries);
      for (size_t i = 0; i < carries.size(); ++i) state[phase.carries[i]] = results[i];
      for (size_t i = 0; i < phase.outputs.size(); ++i) over_block[phase.outputs[i]] = results[carries.size() + i];
    }
    for (size_t i = loop.carries; i < state.size(); ++i) {
      state[i] = with_rows(state[i], over_block.at(loop.body.results[i]), indices);
    }
    return state;
  }

  Values run_map(const Phase& phase, Value indices, Values operands) {
    operands.insert(operands.begin(), indices);
    std::vector<rt::Type> types;
    for (const Value parameter : phase.body.parameters) types.push_back(source.type(parameter));
    std::vector<rt::Region> regions;
    regions.push_back(make_region(types, [&](ValueSpan rows) { return inline_region(phase.body, rows); }));
    return add_control(Op::map, operands, rt::Label{}, std::move(regions));
  }

  Values run_loop(const LoopParts& loop, const Phase& phase, Value start, const Values& inputs, const Values& carries) {
    return loop_like(loop.node, integer(block_, i64), carries, [&](Value trip, const Values& now) {
      Values arguments = {add(Op::add, {start, trip})};
      for (const Value input : inputs) arguments.push_back(row(input, trip));
      arguments.insert(arguments.end(), now.begin(), now.end());
      return inline_region(phase.body, arguments);
    });
  }

  const PhasesByLoop& planned_;
  int64_t block_;
};

}  // namespace

rt::Graph split_loops(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::batching)) return graph;
  const PhasesByLoop planned = plan_loops(graph, options);
  return planned.empty() ? std::move(graph) : LoopSplitter(graph, planned, options.thresholds.block_trips).run();
}

}  // namespace gyre::compiler
