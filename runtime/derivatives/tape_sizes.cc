// Sizes that only the run knows, and the values whose shapes change from run to run.
#include <algorithm>
#include <utility>

#include "runtime/derivatives/tape.h"

namespace gyre::rt {
namespace {

// Such a value is kept as blocks of so many elements, which move in vectors. The last repeats the last element.
constexpr int64_t block_elements = 16;

// Whether flattening it moves no element, whatever room its unknown axis is given.
bool is_one_run(const Form& form) {
  const auto* major = std::ranges::find_if(form.sizes, [](const Form::Size& size) { return size.number != 1; });
  return std::all_of(major + (major == form.sizes.end() ? 0 : 1), form.sizes.end(),
                     [](const Form::Size& size) { return size.number != any_dim; });
}

Form row_of(const Form& form) { return {{form.sizes.begin() + 1, form.sizes.end()}}; }

Value pick(Algebra& a, Value x, Value positions) { return a(Op::gather, {x, positions}, Indexing{0, Bounds::proven}); }

Value blocks_for(Algebra& a, Value elements) {
  return a(Op::floor_div, {a.plus(elements, a.integer(block_elements - 1)), a.integer(block_elements)});
}

Value elements_in(Algebra& a, const Form& form) {
  Value product = a.integer(1);
  for (const Form::Size& size : form.sizes) product = a(Op::mul, {product, a.count(size)});
  return product;
}

}  // namespace

Form Tape::form(Value value) {
  Form form;
  for (int axis = 0; axis < a_.rank(value); ++axis) form.sizes.push_back(size(value, axis));
  return form;
}

Form::Size Tape::size(Value value, int axis) {
  if (const int64_t known = a_.shape(value)[axis]; known != any_dim) return {known};
  const SizeSource source = pass_.size_source(value, axis);
  Visit* visit = visit_of(source.value);
  if (visit == nullptr) return {any_dim, source.value, source.axis};
  const Node* node = pass_.definition(source.value)->node;
  // A stack that only lends a size is dropped once the size is known.
  if (!is_ragged(source.value, *visit) || (node != nullptr && node->op == Op::range)) {
    return {any_dim, recall(source.value), source.axis};
  }
  const std::pair key{source.value, source.axis};
  if (!visit->lenders.contains(key)) {
    const std::optional<int> depth = std::exchange(a_.depth, visit->depth);
    const Value lender = lender_for(source);
    visit->lenders[key] = lender;
    a_.depth = depth;
  }
  return {any_dim, visit->lenders.at(key), 0};
}

// A vector of that size. One that is made as the size was shows the compiler which sizes are equal.
Value Tape::lender_for(const SizeSource& source) {
  const auto [after, node] = *pass_.definition(source.value);
  if (node != nullptr && node->op == Op::slice) {
    return a_.slice(a_.positions(size(node->operands[0], source.axis)), 0, node->get<Window>().ranges[source.axis]);
  }
  if (node == nullptr || info(node->op).kind != OpKind::elementwise) {
    return a_.positions(recall(pass_.insert(after, [&] { return a_(Op::dim, {source.value}, Axis{source.axis}); })));
  }
  Value broadcast = Value::none;
  for (const Value operand : node->operands) {
    const int axis = source.axis - a_.rank(source.value) + a_.rank(operand);
    if (axis >= 0 && a_.shape(operand)[axis] == any_dim)
      broadcast = a_.plus(broadcast, a_.positions(size(operand, axis)));
  }
  return broadcast;
}

bool Tape::is_ragged(Value value, const Visit& visit) const {
  return !a_.shape(value).is_known() && !(visit.stacks && pass_.keeps_shape(value));
}

Value Tape::in_blocks(Value value) {
  const Slot list = lists_.emplace_back(a_.builder.add_list({{block_elements}, a_.dtype(value)}));
  const Value first = pass_.insert(pass_.definition(value)->after, [&] {
    const Value size = a_(Op::list_size, {}, list);
    push_blocks(value, list);
    return size;
  });
  const Value start = recall(first);
  return read_blocks(start, form(value), list);
}

Value Tape::blocks_in(const Form& form) {
  if (is_one_run(form)) return blocks_for(a_, elements_in(a_, form));
  const Value rows = a_.count(form.sizes[0]);
  return a_(Op::mul, {rows, blocks_in(row_of(form))});
}

void Tape::push_blocks(Value x, Slot list) {
  const Form whole = a_.form(x);
  if (!is_one_run(whole)) return a_.repeat(a_.count(whole.sizes[0]), [&](Value i) { push_blocks(a_.row(x, i), list); });
  const Value count = elements_in(a_, whole);
  // Never negative, since a load of it may be hoisted out of a loop of no trips.
  const Value last = a_(Op::max, {a_.plus(count, a_.integer(-1)), a_.integer(0)});
  const Value elements = a_.reshape(x, {{{any_dim, a_.positions(count), 0}}});
  a_.repeat(blocks_for(a_, count), [&](Value block) {
    const Value start = a_(Op::mul, {block, a_.integer(block_elements)});
    const Value positions = a_.plus(start, a_.positions(Form::Size{block_elements}));
    a_(Op::list_push, {pick(a_, elements, a_(Op::min, {positions, last}))}, list);
  });
}

Value Tape::read_blocks(Value first, const Form& form, Slot list) {
  const auto map = [&](Value positions, absl::FunctionRef<Value(Value)> each) {
    Region body = a_.region({Type{{}, i64}}, [&](ValueSpan i) { return Values{each(i[0])}; });
    return a_.control(Op::map, {positions}, Label{}, {std::move(body)}).front();
  };
  if (!is_one_run(form)) {
    const Value step = blocks_in(row_of(form));
    const auto row = [&](Value i) { return read_blocks(a_.plus(first, a_(Op::mul, {i, step})), row_of(form), list); };
    return a_.reshape(map(a_.positions(form.sizes[0]), row), form);
  }
  const Value count = elements_in(a_, form);
  const auto block = [&](Value i) { return a_(Op::list_read, {a_.plus(first, i)}, list); };
  const Value padded = a_.flatten(map(a_.positions(blocks_for(a_, count)), block));
  return a_.reshape(pick(a_, padded, a_.positions(count)), form);
}

}  // namespace gyre::rt
