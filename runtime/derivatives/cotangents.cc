#include "runtime/derivatives/cotangents.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "runtime/graph/splicer.h"

namespace gyre::rt {
namespace {

constexpr int64_t register_elements = 16;
constexpr ptrdiff_t max_compared_parts = 32;

}  // namespace

void Cotangents::add(Value value, Value dense) {
  Cotangent& terms = terms_[value];
  const Shape shape = a_.shape(dense);
  if (terms.dense != Value::none && shape.is_known() && shape.elements() <= register_elements) {
    terms.later.push_back(dense);
  } else {
    terms.dense = a_.plus(terms.dense, dense);
  }
}

void Cotangents::add_part(Value value, const Window& window, Value elements) {
  std::vector<Cotangent::Part>& parts = terms_[value].parts;
  const auto recent = parts.end() - std::min(std::ssize(parts), max_compared_parts);
  const auto same = std::ranges::find(recent, parts.end(), window, &Cotangent::Part::window);
  if (same == parts.end()) return parts.push_back({window, elements});
  same->elements = a_.plus(same->elements, elements);
}

Cotangent Cotangents::take(Value value) {
  const auto entry = terms_.extract(value);
  return entry ? std::move(entry.mapped()) : Cotangent();
}

Value Cotangents::zeros_for(Value value) { return a_.zeros(tape_.form(value), tangent_type(a_.type(value)).dtype); }

Value Cotangents::take_total_or_zeros(Value value) {
  const Value sum = total(value, take(value));
  return sum != Value::none ? sum : zeros_for(value);
}

// Whole terms first, since they fuse. The others then update that sum in place.
Value Cotangents::total(Value value, Cotangent terms) {
  // In a loop the first to arrive come from the next trip. Added last, they make the shortest chain.
  Value sum = Value::none;
  for (const Value term : std::views::reverse(terms.later)) sum = a_.plus(sum, term);
  sum = a_.plus(terms.dense, sum);
  for (const auto& [left, right, guard] : terms.products) {
    sum = a_.plus(sum, guarded_matmul(a_, a_.swap_last_axes(left), right, guard));
  }
  if (const Shape shape = a_.shape(value); shape.is_known() && !terms.parts.empty()) {
    const Value whole = joined(shape, terms.parts);
    sum = a_.plus(sum, whole);
    if (whole != Value::none) terms.parts.clear();
    std::erase_if(terms.parts, [&](const Cotangent::Part& part) {
      const Value spread = shifted(shape, part);
      sum = a_.plus(sum, spread);
      return spread != Value::none;
    });
  }
  for (auto [window, elements] : terms.parts) {
    if (sum != Value::none) elements = a_.plus(a_(Op::slice, {sum}, window), elements);
    sum = a_(Op::update_slice, {sum != Value::none ? sum : zeros_for(value), elements}, window);
  }
  for (auto& [indexing, operands] : terms.scattered) {
    operands.insert(operands.begin(), sum != Value::none ? sum : zeros_for(value));
    sum = a_(Op::scatter_add, operands, indexing);
  }
  return sum;
}

// Parts that lie side by side along one axis and fill most of it, as those of a split do. None for any others.
Value Cotangents::joined(const Shape& shape, const std::vector<Cotangent::Part>& parts) {
  int along = -1;
  std::vector<std::pair<Run, Value>> runs;
  int64_t covered = 0;
  for (const auto& [window, elements] : parts) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const Run run = window.ranges[axis].resolve(shape[axis]);
      if (run == Run{0, shape[axis], 1}) continue;
      if (run.step != 1 || (along != -1 && along != axis)) return Value::none;
      along = axis;
    }
    if (along == -1) return Value::none;
    covered += runs.emplace_back(window.ranges[along].resolve(shape[along]), elements).first.count;
  }
  std::ranges::stable_sort(runs, {}, [](const auto& run) { return run.first.start; });
  const auto overlap = [](const auto& a, const auto& b) { return a.first.start + a.first.count > b.first.start; };
  const bool is_sparse = 2 * covered < shape[along] && shape.elements() > register_elements;
  if (is_sparse || std::ranges::adjacent_find(runs, overlap) != runs.end()) return Value::none;

  Values pieces;
  int64_t filled = 0;
  const auto fill_up_to = [&](int64_t end) {
    Form gap = Form::of(shape);
    gap.sizes[along] = {end - filled};
    if (end > filled) pieces.push_back(a_.zeros(gap, a_.dtype(runs[0].second)));
  };
  for (const auto& [run, elements] : runs) {
    fill_up_to(run.start);
    pieces.push_back(elements);
    filled = run.start + run.count;
  }
  fill_up_to(shape[along]);
  return a_(Op::concatenate, pieces, Axis{along});
}

// A part that is most of the value, as a slice of its elements with a margin on every side. The taps of a stencil then
// share one padded copy, and their sum is a stencil again.
Value Cotangents::shifted(const Shape& shape, const Cotangent::Part& part) {
  if (2 * a_.shape(part.elements).elements() <= shape.elements()) return Value::none;
  Padding margins;
  Window view;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const Run run = part.window.ranges[axis].resolve(shape[axis]);
    if (run.step != 1) return Value::none;
    const int64_t margin = shape[axis] - run.count;
    margins.before.push_back(margin);
    view.ranges.push_back(Range::of({margin - run.start, shape[axis], 1}));
  }
  margins.after = margins.before;
  const auto [base, factor] = a_.as_multiple(part.elements);
  return a_.scaled(a_(Op::slice, {a_(Op::pad, {base, a_.number(0, base)}, margins)}, view), factor);
}

}  // namespace gyre::rt
