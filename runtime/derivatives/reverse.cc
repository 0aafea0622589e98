#include "runtime/derivatives/reverse.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "runtime/derivatives/derivatives.h"
#include "runtime/derivatives/prepare.h"
#include "runtime/derivatives/share.h"
#include "runtime/faults.h"
#include "runtime/graph/splicer.h"

namespace gyre::rt {
namespace {

// Copies what has run once already: it need not check or print again, and must not write again.
class Replayer final : public Splicer {
 public:
  using Splicer::Splicer;

 private:
  Values copy(const Node& node) override {
    if (node.op == Op::check || node.op == Op::print) return {};
    const std::optional<Store> store = Store::of(node);
    if (node.op == Op::list_clear) own_lists_.insert(store->index);
    if (store && (store->is_variable || !own_lists_.contains(store->index))) {
      throw TraceError(error_message("checkpoint",
                                     "its function runs twice, so it cannot use a Variable, or a TensorArray from "
                                     "outside; pass the values in and return them",
                                     node.where));
    }
    return Splicer::copy(node);
  }

  absl::flat_hash_set<int> own_lists_;
};

// Adds both ways of a program, and gives the cotangents of its arguments.
Values pull_back(GraphBuilder& builder, Region program, ValueSpan arguments, ValueSpan cotangents, bool may_discard) {
  const Reversal both = reverse(builder, std::move(program), cotangents.size(), may_discard);
  Splicer splicer(builder);
  splicer.splice(both.forward, arguments);
  return splicer.splice(both.backward, cotangents);
}

// A rule that serves reverse mode alone has served. What differentiates the result sees the function itself.
void dissolve_custom_vjps(Region& region) {
  for (Node& node : region.nodes) {
    if (node.op == Op::custom_vjp) {
      node.op = Op::checkpoint;
      node.operands.clear();
      node.regions.pop_back();
    }
    for (Region& inner : node.regions) dissolve_custom_vjps(inner);
  }
}

}  // namespace

Reversal reverse(GraphBuilder& builder, Region program, size_t differentiated, bool may_discard) {
  share_equal_values(builder, program);
  const Values results(program.results.begin(), program.results.begin() + differentiated);
  Activity activity(builder, program, results, may_discard);
  Algebra algebra(builder);
  prepare_for_reversal(algebra, activity, program);
  Types types;
  for (const Value result : results) types.push_back(tangent_type(builder.type(result)));
  Region backward =
      algebra.region(types, [&](ValueSpan cotangents) { return Reverser(algebra, activity, program).run(cotangents); });
  dissolve_custom_vjps(program);
  return {std::move(program), std::move(backward)};
}

Reverser::Reverser(Algebra& algebra, const Activity& activity, Region& program)
    : a_(algebra),
      activity_(activity),
      program_(program),
      pass_(algebra, program),
      tape_(algebra, pass_),
      cotangents_(algebra, tape_),
      shadows_(algebra) {}

Values Reverser::run(ValueSpan cotangents) {
  for (const Store store : activity_.active_stores()) {
    const Point end{&program_, program_.nodes.size()};
    shadows_.reset(store, pass_.insert(end, [&] { return shadows_.size_of_store(store); }));
  }
  for (size_t i = 0; i < cotangents.size(); ++i) give(program_.results[i], cotangents[i]);
  reverse(program_);
  Values gradients = take_all(program_.parameters);

  pass_.finish();
  std::vector<Node> clearings;
  for (const Slot list : tape_.lists()) clearings.push_back({Op::list_clear, {}, list});
  program_.nodes.insert(program_.nodes.begin(), clearings.begin(), clearings.end());
  return gradients;
}

void Reverser::reverse(const Region& region) {
  for (const Node& node : std::views::reverse(region.nodes)) {
    if (!activity_.involves(node)) continue;
    a_.where = node.where;
    switch (node.op) {
      case Op::while_loop:
        if (is_better_run_again(node)) {
          reverse_checkpoint({Op::checkpoint, {}, {}, node.where, {Region{{}, {node}, node.results}}, node.results});
        } else {
          reverse_loop(node);
        }
        break;
      case Op::switch_case:
        reverse_branch(node);
        break;
      case Op::map:
        reverse_map(node);
        break;
      case Op::stop_gradient:
        break;
      case Op::checkpoint:
        reverse_checkpoint(node);
        break;
      case Op::custom_jvp:
        reverse_custom_jvp(node);
        break;
      case Op::custom_vjp:
        reverse_custom_vjp(node);
        break;
      default:
        if (const std::optional<Store> store = Store::of(node)) {
          reverse_access(node, *store);
        } else {
          if (is_update(node.op) && tape_.holds(node.result())) tape_.undo(node);
          reverse_op(node);
        }
    }
  }
}

void Reverser::give(Value value, Value cotangent) {
  if (cotangent != Value::none && activity_.is_active(value)) cotangents_.add(value, cotangent);
}

bool Reverser::may_discard(const Node& node) const {
  return std::ranges::any_of(node.results, [&](Value result) { return activity_.may_be_discarded(result); });
}

Values Reverser::take_all(ValueSpan values) {
  Values totals;
  for (const Value value : values) totals.push_back(cotangents_.take_total_or_zeros(value));
  return totals;
}

// The shadow is as long as the list gets before it is next cleared, so positions count from the front.
void Reverser::reverse_access(const Node& node, Store store) {
  const Slot shadow = shadows_.slot(store);
  const auto add_at = [&](Value position, Value cotangent) {
    a_(Op::list_write, {position, a_.plus(a_(Op::list_read, {position}, shadow), cotangent)}, shadow);
  };
  if (node.op == Op::list_stack) {
    const Value rows = take(node.result());
    if (rows != Value::none) a_.repeat(a_(Op::dim, {rows}, Axis{0}), [&](Value i) { add_at(i, a_.row(rows, i)); });
    return;
  }
  const Value position = tape_.recall(pass_.insert(pass_.before(node), [&] {
    if (store.is_variable) return a_.integer(0);
    const Value size = shadows_.size_of_store(store);
    if (node.op == Op::list_push || node.op == Op::list_clear) return size;
    return a_.plus(node.operands[0], a_.zero_unless(a_(Op::less, {node.operands[0], a_.integer(0)}), size));
  }));
  if (node.op == Op::list_clear) return shadows_.reset(store, position);
  if (!node.results.empty()) {
    if (const Value cotangent = take(node.result()); cotangent != Value::none) add_at(position, cotangent);
    return;
  }
  give(node.operands.back(), a_(Op::list_read, {position}, shadow));
  if (node.op != Op::list_push) a_(Op::list_write, {position, shadows_.zero(store)}, shadow);
}

void Reverser::reverse_checkpoint(const Node& node) {
  const Values captured = captures(node), inputs = activity_.active_captures(node), arguments = recall_all(inputs);
  Replayer replayer(a_.builder);
  replayer.bind(captured, recall_all(captured));
  Types types;
  for (const Value argument : arguments) types.push_back(a_.type(argument));
  Values outputs, cotangents;
  for (size_t i = 0; i < node.results.size(); ++i) {
    const Value cotangent = take(node.results[i]);
    if (cotangent == Value::none) continue;
    outputs.push_back(node.regions[0].results[i]);
    cotangents.push_back(cotangent);
  }
  Region again = a_.region(types, [&](ValueSpan parameters) {
    replayer.bind(inputs, parameters);
    replayer.splice(node.regions[0], {});
    return replayer.copies_of(outputs);
  });
  const Values gradients = pull_back(a_.builder, std::move(again), arguments, cotangents, may_discard(node));
  for (size_t i = 0; i < inputs.size(); ++i) give(inputs[i], gradients[i]);
}

// The rule is linear in the tangents, so its reversal at any tangents is its transpose.
void Reverser::reverse_custom_jvp(const Node& node) {
  const Region& rule = node.regions[1];
  const Values captured = captures({.op = node.op, .regions = {rule}}), results = recall_all(node.results);
  Splicer splicer(a_.builder);
  splicer.bind(captured, recall_all(captured));
  Values zeros, inputs, seeds;
  Types types;
  for (const Value operand : node.operands) {
    zeros.push_back(cotangents_.zeros_for(operand));
    if (!activity_.is_active(operand)) continue;
    inputs.push_back(operand);
    seeds.push_back(zeros.back());
    types.push_back(a_.type(zeros.back()));
  }
  Values outputs, cotangents;
  for (size_t i = 0; i < node.results.size(); ++i) {
    const Value cotangent = take(node.results[i]);
    if (cotangent == Value::none) continue;
    outputs.push_back(rule.results[i]);
    cotangents.push_back(cotangent);
  }
  Region linear = a_.region(types, [&](ValueSpan tangents) {
    Values arguments = results;
    const Value* next = tangents.begin();
    for (size_t i = 0; i < zeros.size(); ++i)
      arguments.push_back(activity_.is_active(node.operands[i]) ? *next++ : zeros[i]);
    splicer.splice(rule, arguments);
    return splicer.copies_of(outputs);
  });
  const Values gradients = pull_back(a_.builder, std::move(linear), seeds, cotangents, may_discard(node));
  for (size_t i = 0; i < inputs.size(); ++i) give(inputs[i], gradients[i]);
}

void Reverser::reverse_custom_vjp(const Node& node) {
  const Region& rule = node.regions[1];
  const Values captured = captures({.op = node.op, .regions = {rule}});
  Splicer splicer(a_.builder);
  splicer.bind(captured, recall_all(captured));
  Values arguments = recall_all(node.results);
  Value is_unused = Value::none;
  for (const Value cotangent : take_all(node.results)) {
    arguments.push_back(cotangent);
    if (!may_discard(node) || !is_float(a_.dtype(cotangent))) continue;
    const Value all_zero = a_(Op::reduce_min, {a_.flatten(a_.is_zero(cotangent))}, Reduction{1});
    is_unused = is_unused == Value::none ? all_zero : a_(Op::bit_and, {is_unused, all_zero});
  }
  const Values gradients = splicer.splice(rule, arguments);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!activity_.is_active(node.operands[i])) continue;
    give(node.operands[i], is_unused == Value::none ? gradients[i] : without_nans(a_, gradients[i], is_unused));
  }
}

}  // namespace gyre::rt
