// Points in rows, as in [n, 3], are the natural way to write a simulation and the worst for vectors: each coordinate
// lies at a stride. A loop that takes such rows apart works on [3, n] instead. Every value that is *turned* in this way
// also has a view in its old shape, which the ops that know nothing of this read.
#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <utility>

#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

bool takes_rows_apart(const rt::Graph& graph, const Node& node) {
  if (!node.regions.empty() || node.results.empty() || node.operands.empty()) return false;
  const Shape& result = graph.shape(node.result());
  const Shape& first = graph.shape(node.operands[0]);
  if (const auto* reduction = std::get_if<rt::Reduction>(&node.attributes)) {
    return has_short_rows(first) && reduction->reduces(first.rank() - 1);
  }
  if (node.op == Op::slice) return has_short_rows(first) && result[-1] != first[-1];
  const auto is_other_shape = [&](Value operand) {
    return graph.shape(operand) != result && graph.shape(operand).elements() > 1;
  };
  return has_short_rows(result) && (is_elementwise(node.op) || node.op == Op::assemble) &&
         std::ranges::any_of(node.operands, is_other_shape);
}

// A carry that is updated in part stays as it is, so that the update stays in place.
bool is_turnable(const rt::Graph& graph, const LoopParts& loop, size_t carry) {
  const auto makes_it = [&](const Node& node) {
    return (is_elementwise(node.op) || node.op == Op::assemble) && node.result() == loop.body.results[carry];
  };
  return has_short_rows(graph.shape(loop.parameter(carry))) && std::ranges::any_of(loop.body.nodes, makes_it);
}

bool gains_by_turning(const rt::Graph& graph, const Node& node) {
  if (node.op != Op::while_loop) return false;
  const LoopParts loop(node);
  bool has_turnable = false;
  for (size_t i = 0; i < loop.carries; ++i) has_turnable |= is_turnable(graph, loop, i);
  return has_turnable &&
         std::ranges::any_of(loop.body.nodes, [&](const Node& inner) { return takes_rows_apart(graph, inner); });
}

class AxisTurner final : public Rewriter {
 public:
  AxisTurner(const rt::Graph& graph, const CompileOptions& options) : Rewriter(graph), options_(options) {}

 private:
  Values rewrite(const Node& node) override {
    if (gains_by_turning(source, node)) return rewrite_loop(LoopParts(node));
    const bool computes = is_elementwise(node.op) || node.op == Op::assemble;
    if (!is_turning_ || !computes || !has_short_rows(source.shape(node.result()))) return copy(node);

    const int rank = source.shape(node.result()).rank();
    Values operands;
    for (const Value operand : node.operands) operands.push_back(turned(mapped(operand), rank));
    if (node.op != Op::assemble) return {view_of(add(node.op, operands, node.attributes))};
    rt::Assembly assembly = node.get<rt::Assembly>();
    assembly.shape = turned_shape(assembly.shape);
    for (auto& place : assembly.places) std::rotate(place.begin(), place.end() - 1, place.end());
    return {view_of(add(node.op, operands, std::move(assembly)))};
  }

  Values rewrite_loop(const LoopParts& loop) {
    remark(options_, loop.node, "keeps its short rows as columns, so that each coordinate fills vectors");
    // These take values whose carries start at `first`.
    const auto turn_carries = [&](Values values, size_t first) {
      for (size_t i = 0; i < loop.carries; ++i) {
        if (is_turnable(source, loop, i))
          values[first + i] = turned(values[first + i], shape_of(values[first + i]).rank());
      }
      return values;
    };
    const auto view_carries = [&](Values values, size_t first) {
      for (size_t i = 0; i < loop.carries; ++i) {
        if (is_turnable(source, loop, i)) values[first + i] = view_of(values[first + i]);
      }
      return values;
    };

    const Values operands = turn_carries(mapped(loop.node.operands), 1);
    std::vector<rt::Type> types;
    for (const Value operand : operands) types.push_back(type_of(operand));
    const bool was_turning = std::exchange(is_turning_, true);
    std::vector<rt::Region> regions;
    for (const rt::Region& region : loop.node.regions) {
      regions.push_back(make_region(types, [&](ValueSpan parameters) {
        const Values results = inline_region(region, view_carries(Values(parameters.begin(), parameters.end()), 1));
        return &region == &loop.body ? turn_carries(results, 0) : results;
      }));
    }
    is_turning_ = was_turning;
    const rt::Loop& old = loop.node.get<rt::Loop>();
    return view_carries(add_control(loop.node.op, operands, rt::Loop{old.name, old.reverse, {}}, std::move(regions)),
                        0);
  }

  static Shape turned_shape(const Shape& shape) { return Shape{shape[-1]} + shape.slice(0, shape.rank() - 1); }

  // With its last axis first, after it has been broadcast to this rank.
  Value turned(Value value, int rank) {
    Shape shape = shape_of(value);
    if (shape.rank() == 0) return value;
    if (const auto found = turned_.find(value); found != turned_.end() && shape.rank() == rank) return found->second;
    while (shape.rank() < rank) shape = Shape{1} + shape;
    if (shape[-1] == 1 || shape[-1] == shape.elements()) return reshape(value, turned_shape(shape));
    return move_axis(reshape(value, shape), rank - 1, 0);
  }

  Value view_of(Value turned) {
    const Value view = move_axis(turned, 0, shape_of(turned).rank() - 1);
    turned_[view] = turned;
    return view;
  }

  const CompileOptions& options_;
  absl::flat_hash_map<Value, Value> turned_;  // by its view
  bool is_turning_ = false;
};

}  // namespace

rt::Graph turn_short_axes(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::layout)) return graph;
  if (!any_node(graph.body, [&](const Node& node) { return gains_by_turning(graph, node); })) return graph;
  return AxisTurner(graph, options).run();
}

}  // namespace gyre::compiler
