// The transposes of the linear ops, and the use of the others' partial derivatives.
#include <algorithm>
#include <utility>

#include "runtime/derivatives/partials.h"
#include "runtime/derivatives/reverse.h"
#include "runtime/graph/splicer.h"

namespace gyre::rt {

Values Reverser::recall_all(ValueSpan values) {
  Values recalled;
  for (const Value value : values) recalled.push_back(tape_.recall(value));
  return recalled;
}

void Reverser::reverse_op(const Node& node) {
  const Value cotangent = take(node.result()), x = node.operands[0];
  if (cotangent == Value::none) return;
  if (info(node.op).kind == OpKind::elementwise) return reverse_elementwise(node, cotangent);
  switch (node.op) {
    case Op::broadcast:
      return give(x, unbroadcast(cotangent, x, node.result()));
    case Op::reshape:
      return give(x, a_.reshape(cotangent, tape_.form(x)));
    case Op::transpose: {
      const PerAxis<int>& axes = node.get<Permutation>().axes;
      Permutation inverse{axes};
      for (size_t i = 0; i < axes.size(); ++i) inverse.axes[axes[i]] = static_cast<int>(i);
      return give(x, a_(Op::transpose, {cotangent}, std::move(inverse)));
    }
    case Op::slice:
      return cotangents_.add_part(x, node.get<Window>(), cotangent);
    case Op::gather: {
      Values operands = recall_all(ValueSpan(node.operands).subspan(1));
      operands.insert(operands.begin(), cotangent);
      return cotangents_[x].scattered.push_back({node.get<Indexing>(), std::move(operands)});
    }
    case Op::sort: {
      Values operands = a_.sorted_places(tape_.recall(x), tape_.recall(node.operands[1]), node.get<Sorting>());
      operands.insert(operands.begin(), cotangent);
      return cotangents_[x].scattered.push_back({Indexing{0, Bounds::zero}, std::move(operands)});
    }
    case Op::update_slice:
      return reverse_update(node, cotangent);
    case Op::scatter:
    case Op::scatter_add:
      return reverse_scatter(node, cotangent);
    case Op::pad:
      return reverse_pad(node, cotangent);
    case Op::concatenate:
      return reverse_concatenate(node, cotangent);
    case Op::reduce_sum:
      return give(x, a_.broadcast(a_.with_unit_axes(cotangent, node.get<Reduction>().axes), tape_.form(x)));
    case Op::reduce_prod:
    case Op::reduce_min:
    case Op::reduce_max: {
      const auto recall = [&](Value value) { return tape_.recall(value); };
      const Value kept = a_.with_unit_axes(cotangent, node.get<Reduction>().axes);
      return give(x, Partials(a_, node, recall, guard(node, Guard::left)).reduction(kept));
    }
    case Op::cumsum: {
      const auto flip = [&](Value v) { return a_.slice(v, node.get<Axis>().axis, {.step = -1}); };
      return give(x, flip(a_(Op::cumsum, {flip(cotangent)}, node.attributes)));
    }
    case Op::matmul:
      return reverse_matmul(node, cotangent);
    default:
      throw_no_derivative(node);
  }
}

void Reverser::reverse_elementwise(const Node& node, Value cotangent) {
  const auto recall = [&](Value value) { return tape_.recall(value); };
  Partials partials(a_, node, recall, guard(node, Guard::left));
  if (node.op == Op::mul && node.operands[0] == node.operands[1]) {
    return give(node.operands[0], a_.scaled(partials.elementwise(0, cotangent), 2));
  }
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const Value operand = node.operands[i];
    if (!activity_.is_active(operand)) continue;
    const Value term = a_.cast(partials.elementwise(i, cotangent), tangent_type(a_.type(operand)).dtype);
    give(operand, node.operands.size() == 1 ? term : unbroadcast(term, operand, node.result()));
  }
}

// Sums over the axes along which the operand was stretched. `result`, if there is one, has the cotangent's shape.
Value Reverser::unbroadcast(Value cotangent, Value operand, Value result, int last_axes_kept) {
  const Shape shape = a_.shape(operand);
  const int extra = a_.rank(cotangent) - shape.rank();
  uint32_t units = 0;
  PerAxis<int> doubtful;
  for (int axis = 0; axis < shape.rank() - last_axes_kept; ++axis) {
    if (shape[axis] == 1 && a_.shape(cotangent)[extra + axis] != 1) units |= 1U << axis;
    if (shape[axis] != any_dim) continue;
    if (result == Value::none || pass_.size_source(operand, axis) != pass_.size_source(result, extra + axis)) {
      doubtful.push_back(axis);
    }
  }
  cotangent = a_.with_unit_axes(a_.sum(cotangent, first_axes(extra) | units << extra), units);

  // Only the run knows whether such a size is 1.
  for (const int axis : doubtful) {
    Form form = a_.form(cotangent);
    const Form::Size own = form.sizes[axis] = tape_.size(operand, axis);
    const Value is_equal = a_(Op::equal, {a_.count(own), a_(Op::dim, {cotangent}, Axis{axis})});
    std::vector<Region> arms;
    for (const uint32_t summed : {1U << axis, 0U}) {
      arms.push_back(a_.region({}, [&](ValueSpan) {
        return Values{a_.broadcast(a_.with_unit_axes(a_.sum(cotangent, summed), summed), form)};
      }));
    }
    cotangent = a_.broadcast(a_.control(Op::switch_case, {is_equal}, Label{}, std::move(arms)).front(), form);
  }
  return cotangent;
}

// Null unless the op makes the value, or what it is a reshape of.
const Node* Reverser::made_by(Value value, Op op) const {
  const Definition* definition = pass_.definition(value);
  if (definition == nullptr || definition->node == nullptr) return nullptr;
  const Node& node = *definition->node;
  if (node.op == op) return &node;
  return node.op == Op::reshape ? made_by(node.operands[0], op) : nullptr;
}

// An update that adds to what was there leaves the cotangent of the whole as it is. `part` is that of its window.
bool Reverser::reverse_increment(const Node& node, Op read, Value cotangent, Value part) {
  const Node* sum = made_by(node.operands[1], Op::add);
  if (sum == nullptr) sum = made_by(node.operands[1], Op::sub);
  const Node* old = sum == nullptr ? nullptr : made_by(sum->operands[0], read);
  if (old == nullptr || old->operands[0] != node.operands[0] || old->attributes != node.attributes ||
      ValueSpan(old->operands).subspan(1) != ValueSpan(node.operands).subspan(2) ||
      pass_.before(*sum).region != pass_.before(node).region || a_.shape(sum->operands[0]) != a_.shape(sum->result())) {
    return false;
  }
  if (a_.shape(part).is_known() && a_.shape(sum->result()).is_known()) {
    if (a_.shape(part).elements() != a_.shape(node.operands[1]).elements()) return false;
    part = a_.reshape(part, Form::of(a_.shape(sum->result())));
  } else if (sum->result() != node.operands[1] || old->result() != sum->operands[0]) {
    return false;
  }
  if (const Value term = sum->operands[1]; activity_.is_active(term)) {
    give(term, a_.scaled(unbroadcast(part, term, Value::none), sum->op == Op::add ? 1 : -1));
  }
  give(node.operands[0], cotangent);
  return true;
}

void Reverser::reverse_update(const Node& node, Value cotangent) {
  const Value base = node.operands[0], update = node.operands[1];
  const Value part = a_(Op::slice, {cotangent}, node.attributes);
  if (reverse_increment(node, Op::slice, cotangent, part)) return;
  if (activity_.is_active(update)) give(update, unbroadcast(part, update, Value::none));
  if (activity_.is_active(base))
    give(base, a_(Op::update_slice, {cotangent, a_.number(0, cotangent)}, node.attributes));
}

// Whether no two updates can go to one place: each axis of the indices has one that counts along it.
bool Reverser::are_distinct(const Node& scatter) const {
  const Bounds bounds = scatter.get<Indexing>().bounds;
  const auto counts = [&](Value index) {
    for (const Definition* at; (at = pass_.definition(index)) != nullptr && at->node != nullptr;) {
      const Op op = at->node->op;
      if (op == Op::iota || op == Op::range || op == Op::nonzero) return bounds != Bounds::clamp;
      if (op != Op::reshape && op != Op::slice) break;
      index = at->node->operands[0];
    }
    return false;
  };
  // From the last. An unknown size may be 1, so it counts only on an axis that no other index has.
  uint32_t long_axes = 0, shared = 0, counted = 0, counted_if_alone = 0;
  for (const Value index : ValueSpan(scatter.operands).subspan(2)) {
    uint32_t own = 0;
    for (const int64_t size : a_.shape(index)) own = own << 1 | (size != 1 ? 1U : 0U);
    shared |= long_axes & own;
    long_axes |= own;
    if (counts(index)) (a_.shape(index).is_known() ? counted : counted_if_alone) |= own;
  }
  return (counted | (counted_if_alone & ~shared)) == long_axes;
}

void Reverser::reverse_scatter(const Node& node, Value cotangent) {
  const Value base = node.operands[0], updates = node.operands[1];
  const Indexing indexing = node.get<Indexing>();
  const Values indices = recall_all(ValueSpan(node.operands).subspan(2));
  const auto indexed = [&](Op op, Values operands, int axis) {
    operands.insert(operands.end(), indices.begin(), indices.end());
    return a_(op, operands, Indexing{axis, indexing.bounds});
  };
  if (activity_.is_active(updates)) {
    Value picked = indexed(Op::gather, {cotangent}, indexing.axis);
    const bool may_collide = node.op == Op::scatter && !are_distinct(node);
    if (node.op == Op::scatter && !may_collide && reverse_increment(node, Op::gather, cotangent, picked)) return;
    if (may_collide) {
      // Scattering the updates' own numbers shows which of them were overwritten.
      const auto count = static_cast<int>(indices.size()), trailing = a_.rank(base) - indexing.axis - count;
      const Form whole = a_.form(cotangent), window = a_.form(picked);
      const Form places{{whole.sizes.begin() + indexing.axis, whole.sizes.end() - trailing}};
      const Form each{{window.sizes.begin() + indexing.axis, window.sizes.end() - trailing}};
      const Value numbers = a_.reshape(a_.positions(a_.form(a_.flatten(a_.zeros(each, i64))).sizes[0]), each);
      const Value last = indexed(Op::gather, {indexed(Op::scatter, {a_.uninitialized(places, i64), numbers}, 0)}, 0);
      const Value won = a_(Op::equal, {last, numbers});
      picked = a_.zero_unless(a_.with_unit_axes(won, first_axes(trailing) << a_.rank(won)), picked);
    }
    give(updates, unbroadcast(picked, updates, Value::none));
  }
  if (!activity_.is_active(base)) return;
  give(base, node.op == Op::scatter_add ? cotangent
                                        : indexed(Op::scatter, {cotangent, a_.number(0, cotangent)}, indexing.axis));
}

void Reverser::reverse_pad(const Node& node, Value cotangent) {
  const auto& [before, after] = node.get<Padding>();
  Window middle;
  for (size_t axis = 0; axis < before.size(); ++axis) {
    middle.ranges.push_back({before[axis], after[axis] == 0 ? std::nullopt : std::optional(-after[axis])});
  }
  give(node.operands[0], a_(Op::slice, {cotangent}, middle));
  if (!activity_.is_active(node.operands[1])) return;
  const Value border = a_(Op::update_slice, {cotangent, a_.number(0, cotangent)}, middle);
  give(node.operands[1], a_.sum(border, first_axes(a_.rank(border))));
}

// The way back from a roll is a roll, which the compiler knows how to share.
bool Reverser::reverse_roll(const Node& node, Value cotangent) {
  const Shape shape = a_.shape(node.result());
  if (node.operands.size() != 2 || !shape.is_known()) return false;
  const Node *tail = made_by(node.operands[0], Op::slice), *head = made_by(node.operands[1], Op::slice);
  if (tail == nullptr || head == nullptr || tail->operands != head->operands || tail->result() != node.operands[0] ||
      head->result() != node.operands[1] || a_.shape(tail->operands[0]) != shape) {
    return false;
  }
  const int axis = node.get<Axis>().axis;
  const int64_t shift = a_.shape(tail->result())[axis], rest = shape[axis] - shift;
  for (int each = 0; each < shape.rank(); ++each) {
    const auto run_of = [&](const Node* part) { return part->get<Window>().ranges[each].resolve(shape[each]); };
    const Run whole{0, shape[each], 1};
    if (run_of(tail) != (each == axis ? Run{rest, shift, 1} : whole)) return false;
    if (run_of(head) != (each == axis ? Run{0, rest, 1} : whole)) return false;
  }
  const auto [base, factor] = a_.as_multiple(cotangent);
  const Values parts = {a_.slice(base, axis, {shift}), a_.slice(base, axis, {0, shift})};
  give(tail->operands[0], a_.scaled(a_(Op::concatenate, parts, Axis{axis}), factor));
  return true;
}

void Reverser::reverse_concatenate(const Node& node, Value cotangent) {
  if (reverse_roll(node, cotangent)) return;
  const int axis = node.get<Axis>().axis;
  const bool is_known = a_.shape(node.result())[axis] != any_dim;
  int64_t known_start = 0;
  Value start = is_known ? Value::none : a_.integer(0);
  for (const Value part : node.operands) {
    const Form::Size size = tape_.size(part, axis);
    if (is_known) {
      if (activity_.is_active(part)) give(part, a_.slice(cotangent, axis, Range::of({known_start, size.number, 1})));
      known_start += size.number;
      continue;
    }
    const Value positions = a_.positions(size);
    if (activity_.is_active(part)) give(part, a_(Op::gather, {cotangent, a_.plus(start, positions)}, Indexing{axis}));
    start = a_.plus(start, a_(Op::dim, {positions}, Axis{0}));
  }
}

void Reverser::reverse_matmul(const Node& node, Value cotangent) {
  for (const size_t side : {0, 1}) {
    const Value operand = node.operands[side];
    if (!activity_.is_active(operand)) continue;
    const Value other = tape_.recall(node.operands[1 - side]);
    const Shape shape = a_.shape(operand), terms = a_.shape(cotangent);
    const Guard zeros = guard(node, side == 0 ? Guard::left : Guard::right);
    // Few rows or columns make a sum of outer products.
    const int64_t rank_of_term = terms[side == 0 ? -1 : -2];
    if (terms.rank() == 2 && terms.is_known() && shape.is_known() && a_.shape(other).is_known() &&
        2 * rank_of_term * (shape[0] + shape[1]) < shape.elements()) {
      cotangents_[operand].products.push_back(
          side == 0 ? Cotangent::Product{a_.swap_last_axes(cotangent), a_.swap_last_axes(other), zeros}
                    : Cotangent::Product{other, cotangent, zeros});
      continue;
    }
    const Value term = side == 0 ? guarded_matmul(a_, cotangent, a_.swap_last_axes(other), zeros)
                                 : guarded_matmul(a_, a_.swap_last_axes(other), cotangent, zeros);
    give(operand, unbroadcast(term, operand, node.result(), 2));
  }
}

}  // namespace gyre::rt
