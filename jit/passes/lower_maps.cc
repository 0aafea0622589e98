#include <algorithm>
#include <utility>

#include "jit/passes/batcher.h"
#include "jit/passes/passes.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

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

// Lanes can share a tape, unless those of an inner map do already.
bool uses_free_tape(const Node& node) {
  const auto* slot = std::get_if<rt::Slot>(&node.attributes);
  return slot != nullptr && slot->is_tape && slot->lanes == 0;
}

BodyProfile profile_of(const rt::Graph& graph, const rt::Region& body) {
  constexpr int max_batchable_rank = max_rank - 2;  // for the lane axis, and for the block's
  BodyProfile profile;
  const auto fits = [&](Value value) {
    return graph.shape(value).rank() <= max_batchable_rank && graph.shape(value).elements() != 0;
  };
  profile.batchable = std::ranges::all_of(body.parameters, fits) && std::ranges::all_of(body.results, fits);
  for_each_node(body, [&](const Node& node) {
    const bool acts = node.regions.empty() && rt::has_effect(node) && node.op != Op::keep && !uses_free_tape(node);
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
    if (is_batching()) return uses_free_tape(node) ? batch_tape(node) : batch(node);
    if (node.op != Op::map) return copy(node);
    const rt::Region& body = node.regions.front();
    const bool is_filled = any_node(body, [&](const Node& inner) { return fills_lanes(inner); });
    if (!is_filled && contains(body, Op::map)) return copy(node);
    const int64_t count = source.shape(node.operands[0])[0];
    if (count == 0) return no_elements(node);
    if (count == 1) return one_element(node);
    const int64_t lanes = is_filled ? 1 : lanes_for(node, count);
    if (lanes == count) return inline_batched(body, mapped(node.operands), count);
    if (lanes > 1) return in_blocks(node, count, lanes);
    return stacked(node, count, [&](Value index) { return inline_region(body, rows_at(node, index)); });
  }

  // Straight-line code runs over the whole batch, and fuses like any other. A loop over small tensors takes as many
  // lanes as keep its carries in registers. Large tensors fill the vectors by themselves, one element at a time.
  int64_t lanes_for(const Node& map, int64_t count) {
    const rt::Region& body = map.regions.front();
    constexpr int64_t small = 16;
    constexpr int64_t max_temporary = int64_t{1} << 24;
    const BodyProfile profile = profile_of(source, body);
    if (!profile.batchable || !options_.enables(Optimization::batching)) return 1;
    varying_ = Variation(body, body.parameters);
    const bool divergent = varying_.is_divergent();
    if (any_node(body, [&](const Node& node) { return needs_own_turn(node, divergent); })) return 1;
    if (profile.largest > small) {
      const bool gains = !profile.has_loop || profile.has_product;
      return !divergent && gains && profile.largest <= max_temporary / count ? count : 1;
    }
    if (!profile.has_loop) return count;
    if (any_node(body, [&](const Node& node) { return walks_ragged_rows(node); })) {
      remark(options_, map, "takes one element at a time, since its loops walk rows of differing lengths");
      return 1;
    }
    const int64_t registers_each = divergent ? profile.carried + 3 : 2 * profile.carried + 2;
    const int64_t vectors = std::clamp<int64_t>(options_.target.vector_registers / registers_each, 1, 4);
    const int64_t lanes = options_.target.vector_bytes / static_cast<int64_t>(profile.widest);
    // Two vectors hide each other's latency, or four that of mask registers. More would wait too long for their slowest
    // lane.
    const int64_t enough = options_.target.mask_registers > 0 ? 4 : 2;
    return std::min(count, lanes * (divergent ? std::min(vectors, enough) : vectors));
  }

  // A map whose loops take whole vectors leaves no lanes for a map around it.
  bool fills_lanes(const Node& node) const {
    return node.op == Op::map && source.shape(node.operands[0])[0] >= options_.target.vector_bytes / 4 &&
           contains(node.regions.front(), Op::while_loop);
  }

  // Lanes share their loops, and so their lengths and their places on a tape. A lane that is masked off must not be
  // held to one.
  bool needs_own_turn(const Node& node, bool is_divergent) const {
    if (uses_free_tape(node)) {
      return node.op == Op::list_read ? varying_[node.operands[0]] : !varying_.is_on_own_list(node);
    }
    return node.op == Op::resize ? varying_.any(ValueSpan(node.operands).subspan(1))
                                 : node.op == Op::require && is_divergent;
  }

  // As in a sparse product. One element at a time reads its row in order, where lanes would gather every term.
  bool walks_ragged_rows(const Node& node) const {
    return node.op == Op::while_loop && node.regions.size() == 1 && varying_[LoopParts(node).limit()] &&
           contains(node.regions.front(), Op::gather);
  }

  // Each trip takes one position of the tape for all the lanes, active or not.
  Values batch_tape(const Node& node) {
    if (!varying_.is_on_own_list(node)) return copy(node);
    rt::Slot slot = node.get<rt::Slot>();
    slot.lanes = static_cast<int>(lanes_);
    const Value lanes = integer(lanes_, i64);
    if (node.op == Op::list_size) {
      remark(options_, node, "is reversed for {} elements at a time, which share its tape", lanes_);
      return {add(Op::floor_div, {add(node.op, {}, slot), lanes})};
    }
    if (node.op == Op::list_read) return {add(node.op, {add(Op::mul, {mapped(node.operands[0]), lanes})}, slot)};
    return add_control(node.op, node.op == Op::list_push ? Values{with_lanes(node.operands[0])} : Values(), slot, {});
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

  // A loop that stacks what `body` gives for each index.
  Values stacked(const Node& map, int64_t trips, absl::FunctionRef<Values(Value)> body) {
    const auto trip = [&](Value index, const Values&) { return body(index); };
    return counted_loop(integer(trips, i64), {}, trip, {map.get<rt::Label>().text, false, {}});
  }

  Values rows_at(const Node& map, Value index) {
    Values rows;
    for (const Value operand : map.operands) rows.push_back(row(mapped(operand), index));
    return rows;
  }

  // The last block steps back and repeats some elements, so that it is full.
  Values in_blocks(const Node& map, int64_t count, int64_t lanes) {
    const int64_t blocks = (count + lanes - 1) / lanes;
    Values results = stacked(map, blocks, [&](Value block) {
      Value first = add(Op::mul, {block, integer(lanes, i64)});
      if (count % lanes != 0) first = add(Op::min, {first, integer(count - lanes, i64)});
      const Value indices = add(Op::add, {first, add(Op::iota, {}, rt::NewType::of(i64, {lanes}))});
      return inline_batched(map.regions.front(), rows_at(map, indices), lanes);
    });
    for (Value& result : results) result = rows_of_blocks(result, count);
    return results;
  }

  const CompileOptions& options_;
};

}  // namespace

rt::Graph lower_maps(rt::Graph graph, const CompileOptions& options) {
  while (contains(graph.body, Op::map)) graph = MapLowerer(graph, options).run();
  return graph;
}

}  // namespace gyre::compiler
