// All pairs of some points, or the scores of attention, are far larger than what they come from and what they become.
// Where such a tensor would need memory, and its rows do not depend on each other, they are made a block at a time.
//
// A large matrix that several products with vectors read is taken a block of rows at a time too. Each block then comes
// from memory once, and from the cache for the other products. So is a large tensor that is read again after each row
// is reduced, as in a softmax.
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "jit/analysis/domain.h"
#include "jit/analysis/lengths.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

constexpr int64_t far_larger = 8;
constexpr int64_t tile_rows = 24;  // suits vectors and a product's tiles alike
constexpr int64_t min_blocks = 4;
constexpr int every_row = -1;

// The axis of operand i that runs along this axis of the result, or every_row if each position needs all of it.
std::optional<int> axis_in_operand(const rt::Graph& graph, const Node& node, size_t i, int axis) {
  const Shape &from = graph.shape(node.operands[i]), &to = graph.shape(node.result());
  const auto aligned_with = [&](int rank) {
    const int own = axis - rank + from.rank();
    return own < 0 || from[own] == 1 ? every_row : own;
  };
  if (rt::info(node.op).kind == rt::OpKind::elementwise || node.op == Op::broadcast) return aligned_with(to.rank());
  if (node.op == Op::matmul) return axis == to.rank() - 1 - static_cast<int>(i) ? every_row : aligned_with(to.rank());
  if (node.op == Op::transpose) return node.get<rt::Permutation>().axes[axis];
  if (node.op == Op::slice && from[axis] == to[axis] && node.get<rt::Window>().ranges[axis].step == 1) return axis;
  if (node.op == Op::gather) {
    const int first = node.get<rt::Indexing>().axis, data_rank = graph.shape(node.operands[0]).rank();
    const int end = to.rank() - (data_rank - first - static_cast<int>(node.operands.size() - 1));
    if (axis >= first && axis < end) return i == 0 ? every_row : aligned_with(end);
    return i != 0 ? every_row : axis < first ? axis : axis - to.rank() + data_rank;
  }
  for (int own = 0, kept = 0; own < from.rank(); ++own) {
    if (is_reducing(node.op) && !node.get<rt::Reduction>().reduces(own) && kept++ == axis) return own;
    if (node.op == Op::reshape && from[own] == to[axis] &&
        from.slice(0, own).elements() == to.slice(0, axis).elements())
      return own;
  }
  return std::nullopt;
}

bool is_large(const rt::Type& type, int64_t cache_bytes) {
  return type.shape.elements() >= 4 * cache_bytes / static_cast<int64_t>(size_of(type.dtype));
}

// The nodes that one loop computes.
struct RowPlan {
  int64_t extent = 0;
  int64_t largest = 0;  // of the tensors that would have needed memory
  absl::flat_hash_map<Value, int> axes;
  // A reduction across the rows gives one partial result for each, and has no axis.
  std::vector<Value> outputs;
  int64_t shared_rows = 0;        // in a block, if the loop is for the sake of a matrix that exists already
  Value revisited = Value::none;  // if it is for the sake of this one's rows, which are reduced and then read again

  bool revisits() const { return revisited != Value::none; }
};

// The axis of operand i that a product sums over.
int summed_axis(const rt::Graph& graph, const Node& product, size_t i) {
  return graph.shape(product.operands[i]).rank() - 1 - static_cast<int>(i);
}

class RowPlanner {
 public:
  RowPlanner(rt::Graph& graph, int64_t wide, int64_t cache_bytes, const absl::flat_hash_set<Value>& large_rows)
      : graph_(graph),
        large_rows_(large_rows),
        wide_(wide),
        cache_bytes_(cache_bytes),
        uses_(use_counts(graph)),
        lengths_(graph, definitions(graph)) {}

  // Reorders the nodes so that each plan's lie together, behind what they need. A plan's key is its first value.
  void plan(rt::Region& region, absl::flat_hash_map<Value, RowPlan>& plans) {
    for (size_t at = 0; at < region.nodes.size();) {
      for (rt::Region& inner : region.nodes[at].regions) plan(inner, plans);
      const absl::Span<Node> rest = absl::MakeSpan(region.nodes).subspan(at);
      if (!plan_expansion(rest, plans) && !plan_reading(rest, plans)) ++at;
    }
  }

 private:
  int64_t elements(Value value) const { return graph_.shape(value).elements(); }
  bool is_planned(const Node& node) const { return node.results.size() == 1 && planned_.contains(node.result()); }

  bool expands(const Node& node) const {
    const auto is_small = [&](Value operand) { return elements(operand) * far_larger <= elements(node.result()); };
    return is_speculable(node) && !node.operands.empty() && elements(node.result()) >= wide_ &&
           std::ranges::all_of(node.operands, is_small);
  }

  bool plan_expansion(absl::Span<Node> nodes, absl::flat_hash_map<Value, RowPlan>& plans) {
    if (!expands(nodes[0]) || is_planned(nodes[0])) return false;
    const Value seed = nodes[0].result();
    rt::PerAxis<int> longest_first(graph_.shape(seed).rank());
    std::iota(longest_first.begin(), longest_first.end(), 0);
    std::ranges::stable_sort(longest_first, {}, [&](int axis) { return -graph_.shape(seed)[axis]; });
    for (const int axis : longest_first) {
      RowPlan plan{.extent = graph_.shape(seed)[axis]};
      if (follows(nodes[0], axis, plan) && complete(plan, nodes, seed, axis, plans)) return true;
    }
    return false;
  }

  bool plan_reading(absl::Span<Node> nodes, absl::flat_hash_map<Value, RowPlan>& plans) {
    if (is_barrier(nodes[0])) {
      tried_.clear();
      return false;
    }
    return std::ranges::any_of(rt::Values(nodes[0].operands), [&](Value tensor) {
      const bool is_whole = is_large(graph_.type(tensor), cache_bytes_) && lengths_[tensor].empty();
      return (is_whole || large_rows_.contains(tensor)) && tried_.insert(tensor).second &&
             ((is_whole && plan_sharing(tensor, nodes, plans)) || plan_revisiting(tensor, nodes, plans));
    });
  }

  bool plan_sharing(Value matrix, absl::Span<Node> nodes, absl::flat_hash_map<Value, RowPlan>& plans) {
    constexpr int64_t least_rows = 4;
    const auto [shape, dtype] = graph_.type(matrix);
    if (shape.rank() != 2) return false;
    const int64_t fitting = cache_bytes_ / (shape[1] * static_cast<int64_t>(size_of(dtype)));
    RowPlan plan{.extent = shape[0], .shared_rows = std::max<int64_t>(fitting / 3 / least_rows, 1) * least_rows};
    return 2 * fitting >= least_rows && plan.extent >= min_blocks * plan.shared_rows &&
           complete(plan, nodes, matrix, 0, plans);
  }

  bool plan_revisiting(Value tensor, absl::Span<Node> nodes, absl::flat_hash_map<Value, RowPlan>& plans) {
    const Shape& shape = graph_.shape(tensor);
    const auto axis = std::ranges::find_if(shape, [](int64_t size) { return size > 1; }) - shape.begin();
    if (axis + 1 >= shape.rank()) return false;
    RowPlan plan{.extent = shape[axis], .revisited = tensor};
    return complete(plan, nodes, tensor, static_cast<int>(axis), plans);
  }

  bool is_barrier(const Node& node) const { return !node.regions.empty() || rt::has_effect(node) || is_planned(node); }

  // Whether the node's result is made of one partial result for each row, or for each block.
  bool goes_across(const Node& node, const RowPlan& plan) const {
    if (plan.shared_rows == 0)
      return std::holds_alternative<rt::Reduction>(node.attributes) && node.op != Op::argmin && node.op != Op::argmax;
    if (node.op != Op::matmul && node.op != Op::reduce_sum) return false;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const auto member = plan.axes.find(node.operands[i]);
      if (!lengths_[node.operands[i]].empty()) return false;
      if (node.op == Op::matmul && member != plan.axes.end() && member->second != summed_axis(graph_, node, i))
        return false;
    }
    return true;
  }

  // Such a product is bound by arithmetic, and has blocks of its own.
  bool multiplies_matrices(const Node& node) const {
    return node.op == Op::matmul && std::min(graph_.shape(node.result())[-1], graph_.shape(node.result())[-2]) > 2;
  }

  bool follows(const Node& node, int axis, const RowPlan& plan) const {
    if (!lengths_[node.result()].empty()) return false;  // a block would run past them
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const std::optional<int> own = axis_in_operand(graph_, node, i, axis);
      const auto member = plan.axes.find(node.operands[i]);
      if (!own || (member != plan.axes.end() && member->second != own)) return false;
    }
    return graph_.shape(node.result())[axis] == plan.extent;
  }

  // Finds the loop's members, from a value and the axis of its rows. Records the plan if it pays.
  bool complete(RowPlan& plan, absl::Span<Node> nodes, Value seed, int seed_axis,
                absl::flat_hash_map<Value, RowPlan>& plans) {
    if (plan.extent < 2 * min_blocks && !plan.revisits()) return false;
    const bool shares = plan.shared_rows != 0, exists = shares || plan.revisits();
    const int64_t wide = exists ? elements(seed) : wide_;
    nodes =
        nodes.first(std::ranges::find_if(nodes, [&](const Node& node) { return is_barrier(node); }) - nodes.begin());

    // Forwards: all that descends from the seed row by row. Its other descendants must wait for the loop.
    plan.axes[seed] = seed_axis;
    absl::flat_hash_set<Value> descendants = {seed}, across, after_reduction;
    for (const Node& node : nodes) {
      if (std::ranges::none_of(node.operands, [&](Value each) { return descendants.contains(each); })) continue;
      descendants.insert(node.result());
      const auto waits = [&](Value each) { return descendants.contains(each) && !plan.axes.contains(each); };
      if (!is_speculable(node) || std::ranges::any_of(node.operands, waits) || (exists && multiplies_matrices(node)))
        continue;
      for (int axis = 0; axis < graph_.shape(node.result()).rank(); ++axis) {
        if (follows(node, axis, plan)) plan.axes.emplace(node.result(), axis);
      }
      if (!plan.axes.contains(node.result()) && goes_across(node, plan)) across.insert(node.result());
      const auto is_late = [&](Value each) { return after_reduction.contains(each); };
      if (is_long_reduction(graph_, node) || std::ranges::any_of(node.operands, is_late))
        after_reduction.insert(node.result());
    }

    // Backwards: only what touches a wide tensor, or leads to one that does.
    absl::flat_hash_map<Value, int> inner_uses;
    absl::flat_hash_set<Value> members;
    int64_t largest_output = 0;
    bool is_revisited = false;
    absl::flat_hash_set<uint32_t> passes;  // over wide tensors; reductions along the same axes share one
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      const Value result = node->result();
      const auto is_wide = [&](Value each) { return plan.axes.contains(each) && elements(each) >= wide; };
      const bool is_needed =
          inner_uses.contains(result) || is_wide(result) || std::ranges::any_of(node->operands, is_wide);
      if (!is_needed || !(plan.axes.contains(result) || across.contains(result))) continue;
      members.insert(result);
      is_revisited |= is_wide(result) && after_reduction.contains(result) && !is_view(node->op);
      for (const Value operand : node->operands) {
        ++inner_uses[operand];
        if (!is_wide(operand)) continue;
        if (exists || needs_memory(operand, *node, nodes)) plan.largest = std::max(plan.largest, elements(operand));
        if (is_reducing(node->op))
          passes.insert(node->op == Op::matmul ? ~static_cast<uint32_t>(result) : node->get<rt::Reduction>().axes);
      }
      if (inner_uses[result] == uses_[result]) continue;
      if (graph_.shape(result).rank() + (shares || across.contains(result) ? 2 : 1) > max_rank) return false;
      plan.outputs.push_back(result);
      largest_output =
          std::max(largest_output, elements(result) * (across.contains(result) && !shares ? plan.extent : 1));
    }
    const bool pays =
        plan.revisits() ? is_revisited : largest_output * far_larger <= plan.largest && (!shares || passes.size() > 1);
    if (plan.outputs.empty() || !pays) return false;

    const auto stage = [&](const Node& node) {
      return members.contains(node.result()) ? 1 : descendants.contains(node.result()) ? 2 : 0;
    };
    std::ranges::stable_sort(nodes, {}, stage);
    absl::erase_if(plan.axes, [&](const auto& entry) { return !members.contains(entry.first); });
    planned_.insert(members.begin(), members.end());
    const Value first = std::ranges::find(nodes, 1, stage)->result();
    return plans.emplace(first, std::move(plan)).second;
  }

  // Roughly what the schedule will find: work that is read more than once, or a reduction that feeds more work.
  bool needs_memory(Value value, const Node& reader, absl::Span<const Node> nodes) const {
    const auto made = std::ranges::find(nodes, value, [](const Node& node) { return node.result(); });
    if (made == nodes.end() || (made->op == Op::gather && made == nodes.begin())) return false;
    if (is_view(made->op)) return needs_memory(made->operands[0], reader, nodes);
    const bool is_square = reader.operands.size() == 2 && reader.operands[0] == reader.operands[1];
    return uses_[value] > (is_square ? 2 : 1) || reader.op == Op::matmul || is_long_reduction(graph_, *made) ||
           elements(reader.result()) > elements(value);
  }

  rt::Graph& graph_;
  const absl::flat_hash_set<Value>& large_rows_;
  int64_t wide_;  // elements
  int64_t cache_bytes_;
  ValueMap<int> uses_;
  ValueLengths lengths_;
  absl::flat_hash_set<Value> planned_;
  absl::flat_hash_set<Value> tried_;  // the large tensors, since the last barrier
};

class RowBlocker final : public Rewriter {
 public:
  RowBlocker(const rt::Graph& graph, const CompileOptions& options, int64_t wide,
             const absl::flat_hash_map<Value, RowPlan>& plans, absl::flat_hash_set<Value>& large_rows)
      : Rewriter(graph),
        options_(options),
        wide_(wide),
        plans_(plans),
        large_rows_(large_rows),
        defined_(definitions(graph)) {}

 private:
  // The members are copied too, and left for dead.
  rt::Values rewrite(const Node& node) override {
    if (node.results.size() != 1) return copy(node);
    if (const auto plan = plans_.find(node.result()); plan != plans_.end()) {
      plan_ = &plan->second;
      plan_->shared_rows == 0 ? add_loop(node, *plan_) : add_shared_loops(node, *plan_);
    }
    const auto output = outputs_.find(node.result());
    return output == outputs_.end() ? copy(node) : rt::Values{output->second};
  }

  int64_t revisited_elements() const { return std::max<int64_t>(options_.thresholds.far_cache_bytes / 64, 1); }

  int64_t block_rows_for(const RowPlan& plan) const {
    if (!plan.revisits()) {
      const int64_t cached = options_.thresholds.far_cache_bytes / 8 * plan.extent / plan.largest;
      return std::min(std::max<int64_t>(cached / tile_rows, 1) * tile_rows, plan.extent / min_blocks);
    }
    // A large result is made in its place, unless the last block overlaps.
    const int64_t most = std::clamp<int64_t>(revisited_elements() * plan.extent / plan.largest, 1, plan.extent / 2);
    for (int64_t rows = most; rows * 32 > most; --rows) {
      if (plan.extent % rows == 0) return rows;
    }
    return most;
  }

  // The last block steps back, and overlaps the one before.
  void add_loop(const Node& first, const RowPlan& plan) {
    rows_ = block_rows_for(plan);
    const int64_t blocks = (plan.extent + rows_ - 1) / rows_;
    remark(options_, first, "is made {} of its {} rows at a time, {}", rows_, plan.extent,
           plan.revisits() ? "which stay in the cache between passes" : "and never held whole");

    std::vector<rt::Region> body;
    body.push_back(make_region({rt::Type{{}, i64}}, [&](rt::ValueSpan in) {
      const Value start = add(Op::min, {add(Op::mul, {in[0], integer(rows_, i64)}), integer(plan.extent - rows_, i64)});
      start_block(start, rows_);
      rt::Values results;
      for (const Value output : plan.outputs) results.push_back(rows_first(output));
      for (const auto& [whole, rows] : parts_) {
        if (whole.first == plan.revisited && shape_of(rows).elements() > 4 * revisited_elements())
          large_rows_.insert(rows);
      }
      return results;
    }));
    const rt::Values stacks = add_control(Op::while_loop, {integer(blocks, i64)}, rt::Loop{}, std::move(body));
    for (size_t i = 0; i < stacks.size(); ++i) {
      const Value output = plan.outputs[i];
      const Value all = without_overlap(reshape(stacks[i], Shape{blocks * rows_} + shape_of(stacks[i]).slice(2)));
      const auto axis = plan.axes.find(output);
      outputs_[output] = axis != plan.axes.end() ? move_axis(all, 0, axis->second)
                                                 : add(defined_[output]->op, {all}, rt::Reduction{1});
    }
  }

  void start_block(Value start, int64_t rows) {
    rows_ = rows;
    positions_ = add(Op::add, {start, add(Op::iota, {}, rt::NewType::of(i64, {rows_}))});
    parts_.clear();
  }

  // A chunk of blocks carries the sums across its rows. The chunks are independent, so threads can share them, and
  // their sums are added in the end. The rows left over are one more block.
  void add_shared_loops(const Node& first, const RowPlan& plan) {
    constexpr int64_t usual_chunks = 16, most_blocks = 64;
    const int64_t rows = plan.shared_rows,
                  blocks = std::clamp<int64_t>(plan.extent / rows / usual_chunks, 1, most_blocks);
    const int64_t chunks = plan.extent / (blocks * rows), covered = chunks * blocks * rows;
    remark(options_, first, "shares one pass over a large matrix with other products, {} rows at a time", rows);
    std::vector<Value> outputs = plan.outputs;
    const auto is_sum = [&](Value output) { return !plan.axes.contains(output); };
    const auto sums = static_cast<size_t>(std::ranges::stable_partition(outputs, is_sum).begin() - outputs.begin());
    const auto block_at = [&](Value start, int64_t count) {
      start_block(start, count);
      rt::Values results;
      for (const Value output : outputs) results.push_back(is_sum(output) ? partial_sum(output) : rows_first(output));
      return results;
    };
    const auto loop = [&](int64_t trips, size_t carries, absl::FunctionRef<rt::Values(rt::ValueSpan)> trip) {
      std::vector<rt::Type> types = {{{}, i64}};
      rt::Values operands = {integer(trips, i64)};
      for (size_t i = 0; i < carries; ++i) operands.push_back(filled(0, types.emplace_back(source.type(outputs[i]))));
      std::vector<rt::Region> body;
      body.push_back(make_region(types, trip));
      return add_control(Op::while_loop, operands, rt::Loop{}, std::move(body));
    };
    const rt::Values stacks = loop(chunks, 0, [&](rt::ValueSpan chunk) {
      return loop(blocks, sums, [&](rt::ValueSpan in) {
        const Value block = add(Op::add, {add(Op::mul, {chunk[0], integer(blocks, i64)}), in[0]});
        rt::Values results = block_at(add(Op::mul, {block, integer(rows, i64)}), rows);
        for (size_t i = 0; i < sums; ++i) results[i] = add(Op::add, {in[1 + i], results[i]});
        return results;
      });
    });
    const rt::Values rest =
        covered == plan.extent ? rt::Values() : block_at(integer(covered, i64), plan.extent - covered);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (i < sums) {
        const Value total = add(Op::reduce_sum, {stacks[i]}, rt::Reduction{1});
        outputs_[outputs[i]] = rest.empty() ? total : add(Op::add, {total, rest[i]});
      } else {
        const Value front = reshape(stacks[i], Shape{covered} + shape_of(stacks[i]).slice(3));
        outputs_[outputs[i]] = move_axis(rest.empty() ? front : joined(front, rest[i]), 0, plan.axes.at(outputs[i]));
      }
    }
  }

  Value partial_sum(Value output) {
    const Node& node = *defined_[output];
    rt::Values operands;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Value whole = node.operands[i];
      operands.push_back(part(whole, node.op == Op::matmul ? summed_axis(source, node, i) : row_axis_of(whole)));
    }
    return builder.add(node.op, operands, node.attributes, node.where);
  }

  // The only value with rows that is no member is the shared matrix.
  int row_axis_of(Value value) const { return plan_->axes.contains(value) ? plan_->axes.at(value) : 0; }

  Value joined(Value front, Value back) {
    rt::PerAxis<rt::Run> front_place = whole_box(shape_of(front)), back_place = whole_box(shape_of(back));
    back_place[0].start = front_place[0].count;
    const Shape shape = Shape{front_place[0].count + back_place[0].count} + shape_of(front).slice(1);
    return add(Op::assemble, {front, back}, rt::Assembly{shape, {front_place, back_place}});
  }

  Value rows_first(Value output) {
    if (const auto axis = plan_->axes.find(output); axis != plan_->axes.end()) {
      return move_axis(part(output, axis->second), axis->second, 0);
    }
    const Node& node = *defined_[output];
    const int axis = plan_->axes.at(node.operands[0]);
    const uint32_t others = node.get<rt::Reduction>().axes & ~(1U << axis);
    const Value terms = part(node.operands[0], axis);
    return move_axis(others == 0 ? terms : add(node.op, {terms}, rt::Reduction{others}),
                     axis - std::popcount(others & ((1U << axis) - 1)), 0);
  }

  Value without_overlap(Value stacked) {
    const Shape shape = shape_of(stacked);
    const int64_t tail = plan_->extent % rows_;
    if (tail == 0) return stacked;
    rt::PerAxis<rt::Run> front = whole_box(shape), back = front;
    front[0].count = plan_->extent - tail;
    back[0] = {shape[0] - tail, tail, 1};
    return joined(slice(stacked, front), slice(stacked, back));
  }

  // Whether a wide tensor from outside the plan is made from small ones, so that its rows are better made again.
  bool can_remake(Value value, int axis) const {
    const Node* node = defined_[value];
    if (node == nullptr || !is_speculable(*node) || node->operands.empty() || outputs_.contains(value)) return false;
    for (size_t i = 0; i < node->operands.size(); ++i) {
      if (!axis_in_operand(source, *node, i, axis)) return false;
    }
    return source.shape(value).elements() >= wide_;
  }

  // The block's rows of an old value.
  Value part(Value value, int axis) {
    if (axis == every_row) return mapped(value);
    if (const auto known = parts_.find({value, axis}); known != parts_.end()) return known->second;
    const bool expands = plan_->shared_rows == 0 && !plan_->revisits();
    const bool is_made = plan_->axes.contains(value) || (expands && can_remake(value, axis));
    const Value rows = is_made ? make_part(*defined_[value], axis)
                               : add(Op::gather, {mapped(value), positions_}, rt::Indexing{axis, rt::Bounds::proven});
    return parts_[{value, axis}] = rows;
  }

  Value make_part(const Node& node, int axis) {
    rt::Values operands;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      operands.push_back(part(node.operands[i], *axis_in_operand(source, node, i, axis)));
    }
    rt::Attributes attributes = node.attributes;
    if (node.op == Op::slice) std::get<rt::Window>(attributes).ranges[axis] = {};
    if (node.op == Op::broadcast || node.op == Op::reshape) {
      rt::Type type = source.type(node.result());
      type.shape[axis] = rows_;
      attributes = rt::NewType::of(type.dtype, type.shape);
    }
    return builder.add(node.op, operands, std::move(attributes), node.where);
  }

  const CompileOptions& options_;
  int64_t wide_;
  const absl::flat_hash_map<Value, RowPlan>& plans_;
  absl::flat_hash_set<Value>& large_rows_;  // new blocks of one row, which had better be cut again
  ValueMap<const Node*> defined_;
  absl::flat_hash_map<Value, Value> outputs_;

  // Of the loop in hand.
  const RowPlan* plan_ = nullptr;
  int64_t rows_ = 0;
  Value positions_ = Value::none;
  absl::flat_hash_map<std::pair<Value, int>, Value> parts_;
};

}  // namespace

rt::Graph block_rows(rt::Graph graph, const CompileOptions& options) {
  const int64_t wide = std::max<int64_t>(4 * options.thresholds.far_cache_bytes, 1);
  const auto is_wide = [&](const rt::Type& type) { return is_large(type, options.thresholds.far_cache_bytes); };
  if (!options.enables(Optimization::fusion) || std::ranges::none_of(graph.types, is_wide)) return graph;
  absl::flat_hash_set<Value> large_rows;
  do {
    absl::flat_hash_map<Value, RowPlan> plans;
    RowPlanner(graph, wide, options.thresholds.far_cache_bytes, large_rows).plan(graph.body, plans);
    if (plans.empty()) break;
    large_rows.clear();
    graph = eliminate_dead(RowBlocker(graph, options, wide, plans, large_rows).run(), options);
  } while (!large_rows.empty());
  return graph;
}

}  // namespace gyre::compiler
