#include <algorithm>
#include <utility>

#include "jit/passes/batcher.h"
#include "jit/passes/passes.h"

namespace gyre::compiler {
namespace {

using rt::Node;
using rt::Op;
using rt::Value;
using rt::Values;
using rt::ValueSpan;

// What a map's body is like, for one element.
struct BodyProfile {
  int64_t largest = 1;  // the most elements that it computes in one op
  size_t widest = 4;    // bytes in a float or a carry
  int64_t carried = 0;  // the most elements that one of its loops carries
  bool has_loop = false;
  bool has_branch = false;
  bool has_product = false;
  bool batchable = true;
};

BodyProfile profile_of(const rt::Graph& graph, const rt::Region& body) {
  constexpr int max_batchable_rank = max_rank - 2;  // for the lane axis, and for the block's
  BodyProfile profile;
  const auto fits = [&](Value value) {
    return graph.shape(value).rank() <= max_batchable_rank && graph.shape(value).elements() != 0;
  };
  profile.batchable = std::ranges::all_of(body.parameters, fits) && std::ranges::all_of(body.results, fits);
  for_each_node(body, [&](const Node& node) {
    const bool acts = node.regions.empty() && rt::has_effect(node) && node.op != Op::keep;
    profile.batchable &= !acts && std::ranges::all_of(node.results, fits) && std::ranges::all_of(node.operands, fits);
    profile.has_loop |= node.op == Op::while_loop;
    profile.has_branch |= node.op == Op::switch_case;
    profile.has_product |= node.op == Op::matmul;
    if (node.op == Op::constant || is_view(node.op)) return;
    const size_t computed = node.op == Op::while_loop ? LoopParts(node).carries : node.results.size();
    int64_t elements = 0;
    for (const Value result : ValueSpan(node.results).first(computed)) {
      const auto& [shape, dtype] = graph.type(result);
      elements += shape.elements();
      profile.largest = std::max(profile.largest, shape.elements());
      if (is_float(dtype) || node.op == Op::while_loop) profile.widest = std::max(profile.widest, size_of(dtype));
    }
    if (node.op == Op::while_loop) profile.carried = std::max(profile.carried, elements);
  });
  return profile;
}

// Lowers maps from the inside out, one level in each run.
class MapLowerer final : public Batcher {
 public:
  MapLowerer(const rt::Graph& graph, const CompileOptions& options) : Batcher(graph), options_(options) {}

 private:
  Values rewrite(const Node& node) override {
    if (is_batching()) return batch(node);
    if (node.op != Op::map) return copy(node);
    const rt::Region& body = node.regions.front();
    const bool is_filled = any_node(body, [&](const Node& inner) { return fills_lanes(inner); });
    if (!is_filled && contains(body, Op::map)) return copy(node);
    const int64_t count = source.shape(node.operands[0])[0];
    if (count == 0) return no_elements(node);
    if (count == 1) return one_element(node);
    const int64_t lanes = is_filled ? 1 : lanes_for(body, count);
    if (lanes == count) return inline_batched(body, mapped(node.operands), count);
    if (lanes > 1) return in_blocks(node, count, lanes);
    return loop_over(node, mapped(node.operands), [&](ValueSpan rows) { return inline_region(body, rows); });
  }

  // Straight-line code runs over the whole batch, and fuses like any other. A loop over small tensors takes as many
  // lanes as keep its carries in registers. Large tensors fill the vectors by themselves, one element at a time.
  int64_t lanes_for(const rt::Region& body, int64_t count) {
    constexpr int64_t small = 16;
    constexpr int64_t max_temporary = int64_t{1} << 24;
    const BodyProfile profile = profile_of(source, body);
    if (!profile.batchable || !options_.enables(Optimization::batching)) return 1;
    const bool divergent = mark_varying(body);
    if (profile.largest > small) {
      const bool gains = !profile.has_loop || profile.has_product;
      return !divergent && gains && profile.largest <= max_temporary / count ? count : 1;
    }
    if (!profile.has_loop) return count;
    if (any_node(body, [&](const Node& node) { return walks_ragged_rows(node); })) return 1;
    const int64_t registers_each = divergent ? profile.carried + 3 : 2 * profile.carried + 2;
    const int64_t vectors = std::clamp<int64_t>(options_.target.vector_registers / registers_each, 1, 4);
    const int64_t lanes = options_.target.vector_bytes / static_cast<int64_t>(profile.widest);
    // Two vectors hide each other's latency. More would wait too long for their slowest lane.
    return std::min(count, lanes * (divergent ? std::min<int64_t>(vectors, 2) : vectors));
  }

  // A map whose loops take whole vectors leaves no lanes for a map around it.
  bool fills_lanes(const Node& node) const {
    return node.op == Op::map && source.shape(node.operands[0])[0] >= options_.target.vector_bytes / 4 &&
           contains(node.regions.front(), Op::while_loop);
  }

  // As in a sparse product. One element at a time reads its row in order, where lanes would gather every term.
  bool walks_ragged_rows(const Node& node) const {
    return node.op == Op::while_loop && node.regions.size() == 1 && is_varying(LoopParts(node).limit()) &&
           contains(node.regions.front(), Op::gather);
  }

  Values no_elements(const Node& node) {
    Values results;
    for (const Value result : node.results) results.push_back(uninitialized(source.type(result)));
    return results;
  }

  Values one_element(const Node& map) {
    Values rows;
    for (const Value operand : map.operands) rows.push_back(reshape(mapped(operand), source.shape(operand).slice(1)));
    Values results = inline_region(map.regions.front(), rows);
    for (size_t i = 0; i < results.size(); ++i) results[i] = reshape(results[i], source.shape(map.results[i]));
    return results;
  }

  Values loop_over(const Node& map, const Values& operands, absl::FunctionRef<Values(ValueSpan)> body) {
    std::vector<rt::Region> regions;
    regions.push_back(make_region({rt::Type{{}, i64}}, [&](ValueSpan index) {
      Values rows;
      for (const Value operand : operands) rows.push_back(row(operand, index[0]));
      return body(rows);
    }));
    const Value trips = integer(shape_of(operands[0])[0], i64);
    return add_control(Op::while_loop, {trips}, rt::Loop{map.get<rt::Label>().text, false, {}}, std::move(regions));
  }

  Values in_blocks(const Node& map, int64_t count, int64_t lanes) {
    const int64_t blocks = (count + lanes - 1) / lanes;
    Values operands;
    for (const Value operand : map.operands) {
      const Value padded = repeat_last(mapped(operand), blocks * lanes);
      operands.push_back(reshape(padded, Shape{blocks, lanes} + source.shape(operand).slice(1)));
    }
    Values results =
        loop_over(map, operands, [&](ValueSpan rows) { return inline_batched(map.regions.front(), rows, lanes); });
    for (size_t i = 0; i < results.size(); ++i) {
      const Shape& shape = source.shape(map.results[i]);
      results[i] = slice(reshape(results[i], Shape{blocks * lanes} + shape.slice(1)), whole_box(shape));
    }
    return results;
  }

  // Spare lanes repeat a real element, so that they neither fault nor loop for longer.
  Value repeat_last(Value value, int64_t count) {
    const Shape shape = shape_of(value);
    if (shape[0] == count) return value;
    const rt::PerAxis<rt::Run> all = whole_box(shape);
    rt::PerAxis<rt::Run> last = all;
    rt::PerAxis<rt::Run> spare = all;
    last[0] = {shape[0] - 1, 1, 1};
    spare[0] = {shape[0], count - shape[0], 1};
    const Value repeated = broadcast(slice(value, last), shape_of_box(spare));
    return add(Op::assemble, {value, repeated}, rt::Assembly{Shape{count} + shape.slice(1), {all, spare}});
  }

  const CompileOptions& options_;
};

}  // namespace

rt::Graph lower_maps(rt::Graph graph, const CompileOptions& options) {
  while (contains(graph.body, Op::map)) graph = MapLowerer(graph, options).run();
  return graph;
}

}  // namespace gyre::compiler
