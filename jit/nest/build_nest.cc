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

using rt::Node;
using rt::Op;
using rt::Value;

// The coordinates in an operand that broadcasts to `at`'s tensor.
Coordinates broadcast_from(absl::Span<const Index> at, const Shape& operand) {
  Coordinates own(at.end() - operand.rank(), at.end());
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (operand[axis] == 1) own[axis] = {};
  }
  return own;
}

Coordinates within_box(const Coordinates& at, const rt::PerAxis<rt::Run>& box) {
  Coordinates outer(at.size());
  for (size_t axis = 0; axis < at.size(); ++axis) {
    outer[axis].constant = box[axis].start;
    outer[axis].add(at[axis], box[axis].step);
  }
  return outer;
}

Coordinates before_split(const Coordinates& at, const Shape& from, const Shape& to) {
  Coordinates joined(static_cast<size_t>(from.rank()));
  int next = 0;
  for (int axis = 0; axis < from.rank(); ++axis) {
    for (int64_t stride = from[axis]; stride > 1; ++next) joined[axis].add(at[next], stride /= to[next]);
  }
  return joined;
}

// Runs one nest axis along each of the shape's axes that is longer than 1.
Coordinates along_axes(const Shape& shape, const AxisList& axes) {
  Coordinates at;
  size_t next = 0;
  for (const int64_t size : shape) at.push_back(size == 1 ? Index{} : Index::along(axes[next++]));
  return at;
}

Op combining_op(Op reduction) {
  if (reduction == Op::reduce_min) return Op::min;
  if (reduction == Op::reduce_max) return Op::max;
  return reduction == Op::reduce_prod ? Op::mul : Op::add;
}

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
    const Coordinates at = along_axes(graph_.shape(statement.source), statement.inner ? all_axes_ : nest_.outer);
    const bool is_part = statement.place != nullptr;
    const ExprId value = is_part ? element(statement.source, at) : compute(statement.source, at);
    if (nest_.subject == nullptr) nest_.subject = in_.schedule.defined[statement.target];
    if (!is_part) members_.emplace(statement.target, value);
    if (!statement.kept) return;
    const Index index = flatten(is_part ? within_box(at, *statement.place) : at, graph_.shape(statement.target));
    nest_.stores.push_back({.target = statement.target, .index = index, .value = value, .inner = statement.inner});
  }

  void add_update(const Node& node, const Shape& window) {
    const Shape& shape = graph_.shape(node.result());
    const Coordinates at = along_axes(window, nest_.outer);
    nest_.subject = &node;
    Store store{.target = node.result(), .index = {}, .accumulates = node.op == Op::scatter_add};
    store.value = element(node.operands[1], broadcast_from(at, graph_.shape(node.operands[1])));
    if (node.op == Op::update_slice) {
      store.index = flatten(within_box(at, resolve(node.get<rt::Window>(), shape)), shape);
    } else {
      store.index = flatten(indexed(node, 2, at, &store.guard), shape);
      if (store.guard == no_expr && is_one_to_one(nest_, store.index)) {
        for (NestAxis& axis : nest_.axes) axis.ordered = false;
      }
    }
    nest_.stores.push_back(std::move(store));
  }

  void look_for_shortcut() { add_shortcut(nest_, formulas_, in_.emission.options.target.costs); }

  Nest finish() && {
    clear_unused_expressions(nest_);
    merge_axes(nest_);
    return std::move(nest_);
  }

 private:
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
    const Coordinates from = indexed(node, 1, at, nullptr);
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
    const Shape& from = graph_.shape(operand);
    const Shape& to = graph_.shape(node.result());
    switch (node.op) {
      case Op::broadcast:
        return element(operand, broadcast_from(at, from));
      case Op::slice:
        return element(operand, within_box(at, resolve(node.get<rt::Window>(), from)));
      case Op::transpose: {
        Coordinates permuted(at.size());
        for (size_t axis = 0; axis < at.size(); ++axis) permuted[node.get<rt::Permutation>().axes[axis]] = at[axis];
        return element(operand, permuted);
      }
      case Op::reshape:
        if (in_.schedule.stored[operand]) return stored_element(operand, flatten(at, to));
        if (only_splits_axes(from, to)) return element(operand, before_split(at, from, to));
        return literal_element(*in_.schedule.defined[operand], flatten(at, to), nullptr);
      default:
        rt::internal_error("an op was not decomposed");
    }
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

  // The coordinates in a gather's or scatter's data. With a guard, positions out of range make it false.
  Coordinates indexed(const Node& node, size_t first_index, const Coordinates& at, ExprId* guard) {
    const auto [axis, bounds] = node.get<rt::Indexing>();
    const Shape& data = graph_.shape(node.operands[0]);
    const size_t count = node.operands.size() - first_index;
    const size_t trailing = static_cast<size_t>(data.rank() - axis) - count;
    const auto index_at = absl::MakeConstSpan(at).subspan(axis, at.size() - trailing - axis);
    if (guard != nullptr) {
      for (const Index& index : index_at) {
        for (const Term& term : index.axes) nest_.axes[term.id].ordered = true;
      }
    }
    Coordinates result(at.begin(), at.begin() + axis);
    for (const Value index : rt::ValueSpan(node.operands).subspan(first_index)) {
      ExprId position = element(index, broadcast_from(index_at, graph_.shape(index)));
      if (bounds == rt::Bounds::zero) position = guarded(position, data[std::ssize(result)], *guard);
      result.push_back(formulas_.index_of(position));
    }
    result.insert(result.end(), at.end() - trailing, at.end());
    return result;
  }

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
      const bool reduced = node.op == Op::matmul ? axis == operand.rank() - 1 : node.get<rt::Reduction>().reduces(axis);
      if (reduced) extents.push_back(operand[axis]);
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
      total = total == no_expr ? next : formulas_.apply(combining_op(node.op), dtype, {total, next});
    }
    // A lone term has no sum to go into, and its readers must all see it rounded.
    return nest_[total].is_unrounded ? formulas_.apply(Op::mul, dtype, nest_[total].operands) : total;
  }

  int loop_for(const Node& node) {
    const Value operand = node.operands[0];
    const uint32_t axes =
        node.op == Op::matmul ? 1U << (graph_.shape(operand).rank() - 1) : node.get<rt::Reduction>().axes;
    const Domain own = in_.schedule.lengths.domain_of(operand, axes);
    if (node.op != Op::matmul && own == domain_) return 0;
    nest_.loops.emplace_back();
    for (int axis = 0; axis < own.extents.rank(); ++axis) {
      if ((own.reduced >> axis & 1U) != 0) nest_.loops.back().axes.push_back(add_axis(own, axis));
    }
    return static_cast<int>(nest_.loops.size()) - 1;
  }

  // The term at `reduced` of the result's element at `at`.
  ExprId term(const Node& node, const Coordinates& at, const Coordinates& reduced) {
    if (node.op == Op::matmul) {
      absl::InlinedVector<ExprId, 3> factors;
      for (const size_t side : {0, 1}) {
        Coordinates own = at;
        own[at.size() - 1 - side] = reduced[0];
        factors.push_back(element(node.operands[side], broadcast_from(own, graph_.shape(node.operands[side]))));
      }
      if (is_float(graph_.dtype(node.result()))) return formulas_.unrounded_product(factors[0], factors[1]);
      return formulas_.apply(Op::mul, graph_.dtype(node.result()), std::move(factors));
    }
    Coordinates own;
    const Index* next_kept = at.data();
    const Index* next_reduced = reduced.data();
    for (int axis = 0; axis < graph_.shape(node.operands[0]).rank(); ++axis) {
      own.push_back(node.get<rt::Reduction>().reduces(axis) ? *next_reduced++ : *next_kept++);
    }
    return element(node.operands[0], own);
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

Nest build(const NestInputs& inputs, const Domain& domain, absl::FunctionRef<void(NestBuilder&)> fill) {
  const auto version = [&](bool may_stretch) {
    NestBuilder builder(inputs, domain, may_stretch);
    fill(builder);
    return std::move(builder).finish();
  };
  Nest nest = version(false);
  if (!nest.stretches.empty()) nest.stretched = std::make_unique<Nest>(version(true));
  return nest;
}

}  // namespace

Nest build_kernel_nest(const NestInputs& inputs, const Domain& domain, absl::Span<const Statement> statements) {
  return build(inputs, domain, [&](NestBuilder& builder) {
    for (const Statement& statement : statements) builder.add(statement);
    if (inputs.emission.options.enables(Optimization::index_ranges)) builder.look_for_shortcut();
  });
}

Nest build_update_nest(const NestInputs& inputs, const Node& update) {
  const Shape window = window_of(inputs.graph, update);
  const Domain domain = Domain::of(window, 0, inputs.schedule.lengths.of_window(update, window.rank()));
  return build(inputs, domain, [&](NestBuilder& builder) { builder.add_update(update, window); });
}

}  // namespace gyre::compiler
