#include "jit/nest/build_nest.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <utility>

#include "jit/analysis/boxes.h"
#include "jit/nest/formulas.h"
#include "jit/nest/shortcut.h"
#include "runtime/graph/type_rules.h"
#include "runtime/log.h"

namespace gyre::compiler {
namespace {

class NestBuilder {
 public:
  NestBuilder(const NestInputs& inputs, const Domain& domain, bool may_stretch)
      : in_(inputs), graph_(inputs.graph), domain_(domain), may_stretch_(may_stretch), formulas_(nest_) {
    if (domain.reduced != 0) nest_.loops.emplace_back();
    for (int axis = 0; axis < domain.extents.rank(); ++axis) {
      all_axes_.push_back(add_axis(domain, axis));
      ((domain.reduced >> axis & 1U) != 0 ? nest_.loops[0].axes : nest_.outer).push_back(axis);
    }
  }

  void add(const Statement& statement) {
    if (statement.update != nullptr) return add_update(*statement.update);
    const Coordinates at = along_axes(graph_.shape(statement.source), statement.inner ? all_axes_ : nest_.outer);
    const bool is_part = statement.place != nullptr;
    const ExprId value = is_part ? element(statement.source, at) : compute(statement.source, at);
    if (nest_.subject == nullptr) nest_.subject = in_.schedule.defined[statement.target];
    if (!is_part) members_.emplace(statement.target, value);
    if (!statement.kept) return;
    const Index index = flatten(is_part ? within_box(at, *statement.place) : at, graph_.shape(statement.target));
    nest_.stores.push_back({.target = statement.target, .index = index, .value = value, .inner = statement.inner});
  }

  // A shortcut serves plain stores only. A lone update has too little work to gain by one.
  void look_for_shortcut() {
    if (is_update(nest_.subject->op) || has_ordered_axis(nest_) ||
        std::ranges::any_of(nest_.stores, &Store::accumulates))
      return;
    add_shortcut(nest_, formulas_, in_.emission.options.target.costs);
  }

  Nest finish() && {
    clear_unused_expressions(nest_);
    merge_axes(nest_);
    return std::move(nest_);
  }

 private:
  void add_update(const Node& node) {
    const Shape& shape = graph_.shape(node.result());
    const Coordinates at = along_axes(window_of(graph_, node), nest_.outer);
    if (nest_.subject == nullptr) nest_.subject = &node;
    Store store{.target = node.result(), .index = {}};
    store.value = element(node.operands[1], broadcast_from(at, graph_.shape(node.operands[1])));
    if (node.op == Op::update_slice) {
      store.index = flatten(within_box(at, resolve(node.get<rt::Window>(), shape)), shape);
    } else {
      place_scatter(node, at, store);
    }
    nest_.stores.push_back(std::move(store));
  }

  // Positions that may store to one element must keep their order.
  void place_scatter(const Node& node, const Coordinates& at, Store& store) {
    const Shape& shape = graph_.shape(node.result());
    store.scatters = true;
    store.accumulates = node.op == Op::scatter_add;
    AxisSet indexing = 0;
    const auto position = [&](Value index, const Coordinates& index_at, int axis) {
      for (const Index& along : index_at) indexing |= nest_.axes_of(along);
      const ExprId given = element(index, index_at);
      const bool may_be_dropped = node.get<rt::Indexing>().bounds == rt::Bounds::zero;
      return formulas_.index_of(may_be_dropped ? guarded(given, shape[axis], store.guard) : given);
    };
    store.index = flatten(through_indices(graph_, node, at, position), shape);
    if (store.guard == no_expr && is_one_to_one(nest_, store.index)) return;
    for (const int axis : nest_.outer) nest_.axes[axis].ordered |= (indexing & only(axis)) != 0;
  }

  int add_axis(const Domain& domain, int axis) {
    const int added = nest_.add_axis(domain.extents[axis]);
    if (domain.lengths.empty() || !domain.lengths[axis].exists()) return added;
    const auto [length, typical] = domain.lengths[axis];
    nest_.axes[added] = {.extent = typical, .length = element(length, {}), .bound = domain.extents[axis]};
    return added;
  }

  ExprId resized_element(const Node& node, Coordinates at) {
    if (node.operands.size() == 2) return element(node.operands[0], at);
    const ExprId stretches = element(node.operands[2], {});
    Index& along = at[node.get<rt::Resize>().axis];
    if (may_stretch_) {
      const ExprId position = formulas_.value_of(along, i64);
      along = Index::of(formulas_.apply(Op::select, i64, {stretches, formulas_.integer(i64, 0), position}));
    } else if (std::ranges::find(nest_.stretches, stretches) == nest_.stretches.end()) {
      nest_.stretches.push_back(stretches);
    }
    return element(node.operands[0], at);
  }

  ExprId element(Value value, const Coordinates& at) {
    if (!in_.schedule.stored[value]) return compute(value, at);
    return stored_element(value, flatten(at, graph_.shape(value)));
  }

  // The schedule has made sure that a member of the kernel is only wanted at the position in hand.
  ExprId stored_element(Value value, Index flat) {
    if (const auto member = members_.find(value); member != members_.end()) return member->second;
    return formulas_.load(in_.place_of(value), std::move(flat));
  }

  ExprId literal_element(const Node& node, Index flat, const Coordinates* at) {
    const rt::Array& literal = node.get<rt::Literal>().array;
    if (const std::optional<ExprId> regular = formulas_.regular_element(literal, flat, at)) return *regular;
    auto* known = std::ranges::find(nest_.owned, &literal, &Place::literal);
    if (known == nest_.owned.end()) known = nest_.owned.insert(known, in_.emission.literal(literal));
    return formulas_.load(**known, std::move(flat));
  }

  ExprId compute(Value value, const Coordinates& at) {
    const Node& node = *in_.schedule.defined[value];
    const auto& [shape, dtype] = graph_.type(value);
    if (is_elementwise(node.op)) return elementwise(node, at);
    if (is_reducing(node.op)) return reduction(node, at);
    switch (node.op) {
      case Op::constant:
        return literal_element(node, flatten(at, shape), &at);
      case Op::uninitialized:
        return formulas_.constant(dtype, 0);
      case Op::iota:
        if (dtype == i32 || dtype == i64) return formulas_.value_of(at[0], dtype);
        return formulas_.apply(Op::cast, dtype, {formulas_.value_of(at[0], shape[0] >> 31 == 0 ? i32 : i64)});
      case Op::resize:
        return resized_element(node, at);
      case Op::gather:
        return gather(node, at);
      default:
        return view(node, at);
    }
  }

  // Lazy data, such as a broadcast, may have no use for a coordinate, whose check must still be made.
  ExprId gather(const Node& node, const Coordinates& at) {
    const Coordinates from = through_indices(graph_, node, at, [&](Value index, const Coordinates& index_at, int) {
      return formulas_.index_of(element(index, index_at));
    });
    ExprId value = element(node.operands[0], from);
    if (in_.schedule.stored[node.operands[0]]) return value;
    absl::flat_hash_set<ExprId> seen;
    find_checks(value, seen, [](ExprId) {});
    for (const Index& index : from) {
      for (const Term& term : index.values) {
        find_checks(term.id, seen, [&](ExprId check) { value = formulas_.checked(value, check); });
      }
    }
    return value;
  }

  void find_checks(ExprId id, absl::flat_hash_set<ExprId>& seen, absl::FunctionRef<void(ExprId)> found) const {
    if (!seen.insert(id).second) return;
    const Expr expr = nest_[id];  // `found` may add to the nest
    for (const ExprId operand : expr.operands) find_checks(operand, seen, found);
    for (const Term& term : expr.index.values) find_checks(term.id, seen, found);
    if (expr.check != nullptr) found(id);
  }

  ExprId view(const Node& node, const Coordinates& at) {
    const Value operand = node.operands[0];
    const Shape& to = graph_.shape(node.result());
    rt::ensure(is_view(node.op), "an op was not decomposed");
    if (node.op == Op::reshape && in_.schedule.stored[operand]) return stored_element(operand, flatten(at, to));
    if (node.op == Op::reshape && !only_splits_axes(graph_.shape(operand), to))
      return literal_element(*in_.schedule.defined[operand], flatten(at, to), nullptr);
    return element(operand, through_view(graph_, node, at));
  }

  ExprId elementwise(const Node& node, const Coordinates& at) {
    absl::InlinedVector<ExprId, 3> operands;
    for (const Value operand : node.operands) {
      const bool same = graph_.shape(operand) == graph_.shape(node.result());
      operands.push_back(same ? element(operand, at) : element(operand, broadcast_from(at, graph_.shape(operand))));
    }
    const DType dtype = graph_.dtype(node.result());
    if (in_.unrounded[node.result()]) return formulas_.unrounded_product(operands[0], operands[1]);
    if (node.op == Op::neg && nest_[operands[0]].is_unrounded) {
      const auto factors = nest_[operands[0]].operands;
      return formulas_.unrounded_product(formulas_.apply(Op::neg, dtype, {factors[0]}), factors[1]);
    }
    return formulas_.apply(node.op, dtype, std::move(operands), is_check(node.op) ? &node : nullptr);
  }

  // A position out of range makes the guard false.
  ExprId guarded(ExprId index, int64_t size, ExprId& guard) {
    const DType dtype = nest_[index].dtype;
    const auto op = [&](Op binary, ExprId a, int64_t b, DType result) {
      return formulas_.apply(binary, result, {a, formulas_.integer(dtype, b)});
    };
    const ExprId wrapped =
        formulas_.apply(Op::select, dtype, {op(Op::less, index, 0, boolean), op(Op::add, index, size, dtype), index});
    const ExprId clamped = op(Op::min, op(Op::max, wrapped, 0, dtype), size - 1, dtype);
    const ExprId kept = formulas_.apply(Op::equal, boolean, {clamped, wrapped});
    guard = guard == no_expr ? kept : formulas_.apply(Op::bit_and, boolean, {guard, kept});
    return clamped;
  }

  ExprId reduction(const Node& node, const Coordinates& at) {
    const DType dtype = graph_.dtype(node.result());
    const Shape& operand = graph_.shape(node.operands[0]);
    Shape extents;
    for (int axis = 0; axis < operand.rank(); ++axis) {
      if ((reduced_axes_of(graph_, node) >> axis & 1U) != 0) extents.push_back(operand[axis]);
    }
    if (is_long_reduction(graph_, node)) {
      if (nest_.subject == nullptr || !is_update(nest_.subject->op)) nest_.subject = &node;
      const int loop = loop_for(node);
      const ExprId each = term(node, at, along_axes(extents, nest_.loops[loop].axes));
      return formulas_.reduce(node.op == Op::matmul ? Op::reduce_sum : node.op, dtype, each, loop);
    }
    if (node.op == Op::argmin || node.op == Op::argmax) return formulas_.constant(dtype, 0);
    ExprId total = no_expr;
    for (int64_t i = 0; i < extents.elements(); ++i) {
      Coordinates reduced(static_cast<size_t>(extents.rank()));
      int64_t rest = i;
      for (int axis = extents.rank() - 1; axis >= 0; rest /= extents[axis--])
        reduced[axis].constant = rest % extents[axis];
      const ExprId next = term(node, at, reduced);
      total = total == no_expr ? next : formulas_.apply(combining_op(node.op).value_or(Op::add), dtype, {total, next});
    }
    // A lone term has no sum to go into, and its readers must all see it rounded.
    return nest_[total].is_unrounded ? formulas_.apply(Op::mul, dtype, nest_[total].operands) : total;
  }

  int loop_for(const Node& node) {
    const Value operand = node.operands[0];
    const Domain own = in_.schedule.lengths.domain_of(operand, reduced_axes_of(graph_, node));
    if (node.op != Op::matmul && own == domain_) return 0;
    nest_.loops.emplace_back();
    for (int axis = 0; axis < own.extents.rank(); ++axis) {
      if ((own.reduced >> axis & 1U) != 0) nest_.loops.back().axes.push_back(add_axis(own, axis));
    }
    return static_cast<int>(nest_.loops.size()) - 1;
  }

  // The term at `reduced` of the result's element at `at`.
  ExprId term(const Node& node, const Coordinates& at, const Coordinates& reduced) {
    const auto factor = [&](size_t side) {
      return element(node.operands[side], of_term(graph_, node, side, at, reduced));
    };
    const ExprId first = factor(0);
    if (node.op != Op::matmul) return first;
    const DType dtype = graph_.dtype(node.result());
    const ExprId second = factor(1);
    return is_float(dtype) ? formulas_.unrounded_product(first, second)
                           : formulas_.apply(Op::mul, dtype, {first, second});
  }

  const NestInputs& in_;
  const rt::Graph& graph_;
  Domain domain_;
  bool may_stretch_;
  Nest nest_;
  Formulas formulas_;
  AxisList all_axes_;
  absl::flat_hash_map<Value, ExprId> members_;
};

}  // namespace

Nest build_kernel_nest(const NestInputs& inputs, const Domain& domain, absl::Span<const Statement> statements) {
  const auto version = [&](bool may_stretch) {
    NestBuilder builder(inputs, domain, may_stretch);
    for (const Statement& statement : statements) builder.add(statement);
    if (inputs.emission.options.enables(Optimization::index_ranges)) builder.look_for_shortcut();
    return std::move(builder).finish();
  };
  Nest nest = version(false);
  if (!nest.stretches.empty()) nest.stretched = std::make_unique<Nest>(version(true));
  return nest;
}

}  // namespace gyre::compiler
