// Forward mode: a copy of the program in which each active value has a tangent beside it.
#include <absl/container/flat_hash_map.h>

#include <utility>

#include "runtime/derivatives/derivatives.h"
#include "runtime/derivatives/partials.h"
#include "runtime/derivatives/shadows.h"
#include "runtime/graph/splicer.h"

namespace gyre::rt {
namespace {

class TangentSplicer final : public Splicer {
 public:
  TangentSplicer(GraphBuilder& target, const Region& program)
      : Splicer(target), activity_(target, program, program.results), a_(target), shadows_(a_) {}

  Values run(const Region& program, ValueSpan arguments, ValueSpan tangents) {
    for (const Store store : activity_.active_stores()) shadows_.reset(store, shadows_.size_of_store(store));
    for (size_t i = 0; i < tangents.size(); ++i) tangents_[program.parameters[i]] = tangents[i];
    Values results = splice(program, arguments);
    for (const Value result : program.results) results.push_back(tangent_or_zeros(result));
    return results;
  }

 private:
  Value tangent(Value original) const {
    const auto found = tangents_.find(original);
    return found == tangents_.end() ? Value::none : found->second;
  }

  Value tangent_or_zeros(Value original) {
    if (tangent(original) != Value::none) return tangent(original);
    return a_.zeros(a_.form(copy_of(original)), tangent_type(a_.type(original)).dtype);
  }

  Values copy(const Node& node) override {
    // Inside a rule for tangents, a rule for cotangents only says how to transpose it.
    if (is_in_rule_ && node.op == Op::custom_vjp) return splice(node.regions.front(), {});
    if (!activity_.involves(node) || node.op == Op::stop_gradient) return Splicer::copy(node);
    if (node.op == Op::checkpoint) return through_checkpoint(node);
    a_.where = node.where;
    if (!node.regions.empty() && !is_derivative_mark(node.op)) return through_control(node);
    Values results = Splicer::copy(node);
    bind(node.results, results);
    if (node.op == Op::custom_jvp) {
      apply_rule(node);
    } else if (const std::optional<Store> store = Store::of(node)) {
      mirror(node, *store);
    } else if (const Value change = tangent_of(node); change != Value::none) {
      tangents_[node.result()] = change;
    }
    return results;
  }

  Values through_checkpoint(const Node& node) {
    const Region& body = node.regions.front();
    Values results = splice(body, {});
    for (size_t i = 0; i < results.size(); ++i) tangents_[node.results[i]] = tangent(body.results[i]);
    return results;
  }

  void apply_rule(const Node& node) {
    Values arguments = copies_of(node.results);
    for (const Value operand : node.operands) arguments.push_back(tangent_or_zeros(operand));
    is_in_rule_ = true;
    const Values changes = splice(node.regions[1], arguments);
    is_in_rule_ = false;
    for (size_t i = 0; i < changes.size(); ++i) tangents_[node.results[i]] = changes[i];
  }

  // The same access to the store's shadow.
  void mirror(const Node& node, Store store) {
    Op op = node.op;
    Values operands = copies_of(node.operands);
    if (node.results.empty() && !operands.empty()) operands.back() = tangent_or_zeros(node.operands.back());
    if (store.is_variable) {
      op = op == Op::read_variable ? Op::list_read : Op::list_write;
      operands.insert(operands.begin(), a_.integer(0));
    }
    const Value change = a_(op, operands, shadows_.slot(store));
    if (!node.results.empty()) tangents_[node.result()] = change;
  }

  Value tangent_of(const Node& node) {
    const auto recall = [&](Value original) { return copy_of(original); };
    // A tangent is often zero, as in all but one column of a Jacobian. And the program may itself be a way back, in
    // which a cotangent of zero multiplies what was not chosen.
    const Guard usual = node.op == Op::mul ? Guard::none : Guard::left;
    Partials partials(a_, node, recall, activity_.may_be_discarded(node.result()) ? Guard::both : usual);
    if (info(node.op).kind == OpKind::elementwise) {
      Value total = Value::none;
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const Value change = tangent(node.operands[i]);
        if (change != Value::none) total = a_.plus(total, partials.elementwise(i, change));
      }
      if (total == Value::none) return total;
      total = a_.cast(total, tangent_type(a_.type(node.result())).dtype);
      return node.operands.size() == 1 ? total : a_.broadcast(total, a_.form(copy_of(node.result())));
    }
    switch (node.op) {
      case Op::reduce_prod:
      case Op::reduce_min:
      case Op::reduce_max:
        return a_.sum(partials.reduction(tangent_or_zeros(node.operands[0])), node.get<Reduction>().axes);
      case Op::matmul:
        return a_.plus(product_by(node, 0), product_by(node, 1));
      case Op::sort: {
        Values operands = a_.sorted_places(copy_of(node.operands[0]), copy_of(node.operands[1]), node.get<Sorting>());
        operands.insert(operands.begin(), tangent_or_zeros(node.operands[0]));
        return a_(Op::gather, operands, Indexing{0, Bounds::zero});
      }
      case Op::broadcast:
      case Op::reshape:
      case Op::transpose:
      case Op::slice:
      case Op::gather:
      case Op::reduce_sum:
      case Op::cumsum:
        return linear_in(node, 1);
      case Op::update_slice:
      case Op::pad:
      case Op::scatter:
      case Op::scatter_add:
        return linear_in(node, 2);
      case Op::concatenate:
        return linear_in(node, node.operands.size());
      default:
        throw_no_derivative(node);
    }
  }

  Value linear_in(const Node& node, size_t leading) {
    Values operands = copies_of(node.operands);
    for (size_t i = 0; i < leading; ++i) operands[i] = tangent_or_zeros(node.operands[i]);
    return a_(node.op, operands, node.attributes);
  }

  Value product_by(const Node& node, size_t side) {
    Values operands = copies_of(node.operands);
    operands[side] = tangent(node.operands[side]);
    return operands[side] == Value::none ? Value::none : a_(Op::matmul, operands);
  }

  // The positions of the active values from `first` up to `last`.
  std::vector<size_t> active_among(const Values& values, size_t first, size_t last) const {
    std::vector<size_t> positions;
    for (size_t i = first; i < last; ++i) {
      if (activity_.is_active(values[i])) positions.push_back(i);
    }
    return positions;
  }

  // The tangents of the parameters follow the parameters, those of a loop's carries follow the carries, and those of
  // the other results come last.
  Values through_control(const Node& node) {
    const Region& body = node.regions.front();
    const size_t carries = node.op == Op::while_loop ? node.operands.size() - 1 : 0;
    const std::vector<size_t> inputs = active_among(body.parameters, 0, body.parameters.size());
    const std::vector<size_t> outputs = active_among(node.results, carries, node.results.size());
    const size_t carried = carries == 0 ? 0 : inputs.size();

    Node both{node.op, copies_of(node.operands), node.attributes, node.where};
    for (const size_t i : inputs) both.operands.push_back(tangent_or_zeros(node.operands[i]));
    if (auto* loop = std::get_if<Loop>(&both.attributes); loop != nullptr && !loop->invariants.empty()) {
      for (const size_t i : inputs) loop->invariants.push_back(node.get<Loop>().invariants[i - 1]);
    }
    for (const Region& region : node.regions) {
      both.regions.push_back(a_.region(parameter_types(both), [&](ValueSpan parameters) {
        const size_t own = region.parameters.size();
        if (node.op == Op::while_loop && &region != &body) return splice(region, parameters.first(own));
        for (size_t k = 0; k < inputs.size(); ++k) tangents_[region.parameters[inputs[k]]] = parameters[own + k];
        Values results = splice(region, parameters.first(own));
        for (size_t k = 0; k < carried; ++k) {
          results.insert(results.begin() + carries + k, tangent_or_zeros(region.results[inputs[k] - 1]));
        }
        for (const size_t i : outputs) results.push_back(tangent_or_zeros(region.results[i]));
        return results;
      }));
    }
    Values results = builder.add(std::move(both));
    for (size_t k = 0; k < carried; ++k) tangents_[node.results[inputs[k] - 1]] = results[carries + k];
    results.erase(results.begin() + carries, results.begin() + carries + carried);
    for (size_t k = 0; k < outputs.size(); ++k) tangents_[node.results[outputs[k]]] = results[node.results.size() + k];
    results.resize(node.results.size());
    return results;
  }

  Activity activity_;
  Algebra a_;
  Shadows shadows_;
  absl::flat_hash_map<Value, Value> tangents_;  // by the original; none stands for zeros
  bool is_in_rule_ = false;
};

}  // namespace

Values push_forward(GraphBuilder& builder, const Region& program, ValueSpan arguments, ValueSpan tangents) {
  return TangentSplicer(builder, program).run(program, arguments, tangents);
}

}  // namespace gyre::rt
