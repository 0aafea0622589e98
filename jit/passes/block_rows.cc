// Carries out the plans of row_plans.h. Each becomes a loop that makes its members for one block of rows.
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/passes/row_plans.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

class RowBlocker final : public Rewriter {
 public:
  RowBlocker(const rt::Graph& graph, const CompileOptions& options, const RowPlans& plans,
             absl::flat_hash_set<Value>& large_rows)
      : Rewriter(graph), options_(options), plans_(plans), large_rows_(large_rows), defined_(definitions(graph)) {}

 private:
  using enum RowPlan::Purpose;

  // The members are copied too, and left for dead.
  rt::Values rewrite(const Node& node) override {
    if (node.results.size() != 1) return copy(node);
    if (const auto plan = plans_.find(node.result()); plan != plans_.end()) {
      plan_ = &plan->second;
      plan_->purpose == sharing ? add_shared_loops(node, *plan_) : add_loop(node, *plan_);
    }
    const auto output = outputs_.find(node.result());
    return output == outputs_.end() ? copy(node) : rt::Values{output->second};
  }

  int64_t revisited_elements() const { return std::max<int64_t>(options_.thresholds.far_cache_bytes / 64, 1); }

  int64_t block_rows_for(const RowPlan& plan) const {
    if (plan.purpose == expansion) {
      constexpr int64_t tile_rows = 24;  // suits vectors and a product's tiles alike
      const int64_t cached = options_.thresholds.far_cache_bytes / 8 * plan.extent / plan.largest;
      return std::min(std::max<int64_t>(cached / tile_rows, 1) * tile_rows, plan.extent / min_row_blocks);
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
           plan.purpose == revisit ? "which stay in the cache between passes" : "and never held whole");

    const rt::Values stacks = counted_loop(integer(blocks, i64), {}, [&](Value block, const rt::Values&) {
      const Value start = add(Op::min, {add(Op::mul, {block, integer(rows_, i64)}), integer(plan.extent - rows_, i64)});
      start_block(start, rows_);
      rt::Values results;
      for (const Value output : plan.outputs) results.push_back(rows_first(output));
      for (const auto& [whole, rows] : parts_) {
        const bool is_revisited = plan.purpose == revisit && whole.first == plan.seed;
        if (is_revisited && shape_of(rows).elements() > 4 * revisited_elements()) large_rows_.insert(rows);
      }
      return results;
    });
    for (size_t i = 0; i < stacks.size(); ++i) {
      const Value output = plan.outputs[i];
      const Value all = rows_of_blocks(stacks[i], plan.extent);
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
    const rt::Values stacks = counted_loop(integer(chunks, i64), {}, [&](Value chunk, const rt::Values&) {
      rt::Values zeros;
      for (size_t i = 0; i < sums; ++i) zeros.push_back(filled(0, source.type(outputs[i])));
      return counted_loop(integer(blocks, i64), zeros, [&](Value trip, const rt::Values& totals) {
        const Value block = add(Op::add, {add(Op::mul, {chunk, integer(blocks, i64)}), trip});
        rt::Values results = block_at(add(Op::mul, {block, integer(rows, i64)}), rows);
        for (size_t i = 0; i < sums; ++i) results[i] = add(Op::add, {totals[i], results[i]});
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
        outputs_[outputs[i]] = move_axis(rest.empty() ? front : join_rows(front, rest[i]), 0, plan.axes.at(outputs[i]));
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

  // The only value with rows that may be no member is the seed.
  int row_axis_of(Value value) const { return value == plan_->seed ? plan_->seed_axis : plan_->axes.at(value); }

  Value rows_first(Value output) {
    if (const auto axis = plan_->axes.find(output); axis != plan_->axes.end()) {
      return move_axis(part(output, axis->second), axis->second, 0);
    }
    const Node& node = *defined_[output];
    const int axis = row_axis_of(node.operands[0]);
    const uint32_t others = node.get<rt::Reduction>().axes & ~(1U << axis);
    const Value terms = part(node.operands[0], axis);
    return move_axis(others == 0 ? terms : add(node.op, {terms}, rt::Reduction{others}),
                     axis - std::popcount(others & ((1U << axis) - 1)), 0);
  }

  // Whether a wide tensor from outside the plan is made from small ones, so that its rows are better made again.
  bool can_remake(Value value, int axis) const {
    const Node* node = defined_[value];
    if (node == nullptr || !is_speculable(*node) || node->operands.empty() || outputs_.contains(value)) return false;
    for (size_t i = 0; i < node->operands.size(); ++i) {
      if (!axis_in_operand(source, *node, i, axis)) return false;
    }
    return source.shape(value).elements() >= wide_elements(options_.thresholds.far_cache_bytes);
  }

  // The block's rows of an old value.
  Value part(Value value, int axis) {
    if (axis == every_row) return mapped(value);
    if (const auto known = parts_.find({value, axis}); known != parts_.end()) return known->second;
    const bool is_made = plan_->axes.contains(value) || (plan_->purpose == expansion && can_remake(value, axis));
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
  const RowPlans& plans_;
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
  const int64_t cache_bytes = options.thresholds.far_cache_bytes;
  const auto is_large = [&](const rt::Type& type) { return outgrows_cache(type, cache_bytes); };
  if (!options.enables(Optimization::fusion) || std::ranges::none_of(graph.types, is_large)) return graph;
  absl::flat_hash_set<Value> large_rows;
  do {
    const RowPlans plans = plan_rows(graph, cache_bytes, large_rows);
    if (plans.empty()) break;
    large_rows.clear();
    graph = eliminate_dead(RowBlocker(graph, options, plans, large_rows).run(), options);
  } while (!large_rows.empty());
  return graph;
}

}  // namespace gyre::compiler
