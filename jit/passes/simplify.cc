#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "jit/passes/known_values.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"

namespace gyre::compiler {
namespace {

class Simplifier final : public Rewriter {
 public:
  explicit Simplifier(const rt::Graph& graph) : Rewriter(graph), known_(graph) {}

 private:
  Values rewrite(const Node& node) override {
    if (node.op == Op::switch_case) return rewrite_branch(node);
    if (node.op == Op::while_loop) return rewrite_loop(node);
    if (node.op == Op::map) return rewrite_map(node);
    if (rt::has_effect(node)) return copy(node);

    Recipe recipe{&node, mapped(node.operands)};
    skip_redundant_operand(recipe);
    if (is_identity(recipe)) return {recipe.operands[0]};
    if (const std::optional<Value> known = known_.find(recipe)) return {*known};
    const Value value = node.op == Op::constant ? copy(node).front() : add(node.op, recipe.operands, node.attributes);
    if (node.op == Op::reshape || node.op == Op::cast) made_from_[value] = {node.op, recipe.operands[0]};
    known_.add(std::move(recipe), value);
    return {value};
  }

  // A reshape forgets an earlier one, and a cast forgets an earlier one that lost nothing.
  void skip_redundant_operand(Recipe& recipe) const {
    if (recipe.operands.size() != 1) return;
    const auto found = made_from_.find(recipe.operands[0]);
    if (found == made_from_.end() || found->second.first != recipe.node->op) return;
    const Value earlier = found->second.second;
    const bool widened = builder.type(earlier).dtype == i32 && builder.type(recipe.operands[0]).dtype == i64;
    if (recipe.node->op == Op::reshape || widened) recipe.operands[0] = earlier;
  }

  bool is_identity(const Recipe& recipe) const {
    const Node& node = *recipe.node;
    if ((!is_view(node.op) && node.op != Op::cast) || builder.type(recipe.operands[0]) != source.type(node.result()))
      return false;
    if (node.op == Op::transpose) return std::ranges::is_sorted(node.get<rt::Permutation>().axes);
    if (node.op != Op::slice) return true;
    return std::ranges::all_of(node.get<rt::Window>().ranges, [](const rt::Range& range) { return range.step > 0; });
  }

  Values inline_scoped(const rt::Region& region, ValueSpan arguments) {
    const KnownValues::Scope scope(known_);
    return inline_region(region, arguments);
  }

  Values rewrite_map(const Node& node) {
    const KnownValues::Scope scope(known_);
    return copy(node);
  }

  Values rewrite_branch(const Node& node) {
    const Value selector = mapped(node.operands[0]);
    if (const rt::Array* constant = builder.constant_of(selector)) {
      return inline_region(node.regions[rt::branch_index(node, rt::to_integer(*constant))]);
    }
    std::vector<rt::Region> regions;
    for (const rt::Region& region : node.regions) {
      regions.push_back(make_region({}, [&](ValueSpan) { return inline_scoped(region, {}); }));
    }
    // A result on which all the branches agree comes from outside them.
    Values agreed = regions.front().results;
    for (const rt::Region& region : regions) {
      for (size_t i = 0; i < agreed.size(); ++i) agreed[i] = region.results[i] == agreed[i] ? agreed[i] : Value::none;
    }
    Values results = add_control(node.op, {selector}, node.attributes, std::move(regions));
    for (size_t i = 0; i < agreed.size() && node.regions.size() > 1; ++i) {
      if (agreed[i] != Value::none) results[i] = agreed[i];
    }
    return results;
  }

  Values rewrite_loop(const Node& node) {
    const LoopParts loop(node);
    const auto forward_unchanging = [&](Values values, size_t first) {
      for (size_t i = 0; i < loop.carries; ++i) {
        // What the condition proved of an index holds only in the loop, so whatever it indexes must stay there.
        const auto& [shape, dtype] = source.type(loop.parameter(i));
        if (loop.condition != nullptr && is_index_dtype(dtype) && shape.elements() == 1) continue;
        if (loop.body.results[i] == loop.parameter(i)) values[first + i] = mapped(loop.initial(i));
      }
      return values;
    };
    std::vector<rt::Type> types;
    for (const Value parameter : loop.body.parameters) types.push_back(source.type(parameter));
    std::vector<rt::Region> regions;
    for (const rt::Region& region : node.regions) {
      regions.push_back(make_region(types, [&](ValueSpan parameters) {
        return inline_scoped(region, forward_unchanging(Values(parameters.begin(), parameters.end()), 1));
      }));
    }
    return forward_unchanging(add_control(node.op, mapped(node.operands), node.attributes, std::move(regions)), 0);
  }

  KnownValues known_;
  absl::flat_hash_map<Value, std::pair<Op, Value>> made_from_;
};

}  // namespace

rt::Graph simplify(rt::Graph graph, const CompileOptions& options) {
  return options.enables(Optimization::simplify) ? Simplifier(graph).run() : graph;
}

}  // namespace gyre::compiler
