// Einsum, as a product of two operands at a time. An axis is summed as soon as nothing else needs it.
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <gyre/ops.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "frontend/ops/matrices.h"

namespace gyre {
namespace contraction {

// One character for each axis. The axes of an ellipsis are the digits, counting down to '0'.
using Labels = std::string;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return !has(others, label); });
  return labels;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return has(others, label); });
  return labels;
}

Labels ellipsis_labels(int64_t axes) {
  Labels labels;
  for (int64_t axis = axes; axis-- > 0;) labels.push_back(static_cast<char>('0' + axis));
  return labels;
}

// `ellipsis_axes` is told how many letters there are.
Labels parse_labels(std::string term, const OpCall& call, absl::FunctionRef<int64_t(int64_t)> ellipsis_axes) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  if (!std::ranges::all_of(term, absl::ascii_isalpha)) {
    call.fail<ValueError>("the term \"{}\" is not letters with at most one ellipsis", absl::CHexEscape(term));
  }
  return dots == std::string::npos ? term : term.insert(dots, ellipsis_labels(ellipsis_axes(std::ssize(term))));
}

// With no "->": the ellipsis, then the letters that occur once, in alphabetical order.
Labels implicit_output(const Labels& all, int64_t ellipsis_axes) {
  Labels once;
  for (char label = 'A'; label <= 'z'; ++label) once.append(std::ranges::count(all, label) == 1 ? 1 : 0, label);
  return ellipsis_labels(ellipsis_axes) + once;
}

struct Labelled {
  Tensor x;
  Labels labels;

  int axis_of(char label) const { return static_cast<int>(labels.find(label)); }
  int64_t size_of(char label) const { return x.partial_shape()[axis_of(label)]; }

  // A label that occurs twice takes the diagonal.
  void take_diagonals(const OpCall& call) {
    for (int second = x.rank() - 1; second > 0; --second) {
      const int first = axis_of(labels[second]);
      if (first == second) continue;
      if (!rt::compatible({x.partial_shape()[first]}, {x.partial_shape()[second]})) {
        call.fail<ShapeError>("{} has no diagonal along axes {} and {}", x.spec(), first, second);
      }
      frontend::require_equal_sizes(x, first, x, second, call);
      std::vector<Index> indices(first, Slice{});
      indices.insert(indices.end(), 2, arange_like(x, first));
      x = moveaxis(x, second, first + 1)(indices);
      labels.erase(second, 1);
    }
  }

  // The axes in this order, with the others summed, and a size of 1 for each label that it lacks.
  Tensor arranged(const Labels& order, const OpCall& call) const {
    const Labels own = among(order, labels);
    std::vector<int> axes, summed;
    for (const char label : own + without(labels, own)) {
      if (axes.size() >= own.size()) summed.push_back(static_cast<int>(axes.size()));
      axes.push_back(axis_of(label));
    }
    const Tensor moved = std::ranges::is_sorted(axes) ? x : transpose(call(x), axes);
    uint32_t lacking = 0;
    for (size_t i = 0; i < order.size(); ++i) lacking |= has(labels, order[i]) ? 0 : 1U << i;
    return frontend::insert_axes(summed.empty() ? moved : astype(sum(call(moved), summed), x.dtype()), lacking,
                                 call.where);
  }
};

// With `count` axes from `first` on made one.
Tensor merged(const Tensor& x, size_t first, size_t count, const OpCall& call) {
  if (count == 1) return x;
  const int from = static_cast<int>(first), to = static_cast<int>(first + count);
  Sizes sizes;
  return sizes.add(x, 0, from)
      .add(x.partial_shape().slice(from, to).elements())
      .add(x, to, x.rank())
      .reshape(x, call.where);
}

// [batch..., rows, columns]
Tensor as_matrices(const Labelled& operand, const Labels& batch, const Labels& rows, const Labels& columns,
                   const OpCall& call) {
  const Tensor x = operand.arranged(batch + rows + columns, call);
  return merged(merged(x, batch.size() + rows.size(), columns.size(), call), batch.size(), rows.size(), call);
}

Labelled contract(Labelled a, Labelled b, const Labels& needed, const OpCall& call) {
  // A size of 1 broadcasts, so that operand does not depend on the label.
  for (const char label : among(a.labels, b.labels)) {
    const int64_t in_a = a.size_of(label), in_b = b.size_of(label);
    if (in_a == in_b) continue;
    if (in_a == 1 || in_b == 1) {
      Labelled& unit = in_a == 1 ? a : b;
      unit.x = squeeze(unit.x, unit.axis_of(label));
      unit.labels.erase(unit.axis_of(label), 1);
    } else if (in_a != any_dim && in_b != any_dim) {
      call.fail<ShapeError>("{} and {} disagree on the size of '{}'", a.x.spec(), b.x.spec(), label);
    }
  }
  const Labels shared = among(a.labels, b.labels), batch = among(shared, needed), inner = without(shared, needed);
  const Labels rows = among(without(a.labels, shared), needed), columns = among(without(b.labels, shared), needed);
  const Labels kept = batch + rows + columns;
  if (std::ssize(kept) > max_rank) call.fail<ShapeError>("a partial result would have more than {} axes", max_rank);
  if (inner.empty() || kept == batch) {
    const Labelled terms{call(a.arranged(kept + inner, call)) * b.arranged(kept + inner, call), kept + inner};
    return {terms.arranged(kept, call), kept};
  }
  const Tensor product =
      matmul(call(as_matrices(a, batch, rows, inner, call)), as_matrices(b, batch, inner, columns, call));
  Sizes sizes;
  sizes.add(product, 0, static_cast<int>(batch.size()));
  for (const char label : rows) sizes.add(a.x, a.axis_of(label));
  for (const char label : columns) sizes.add(b.x, b.axis_of(label));
  return {sizes.reshape(product, call.where), kept};
}

// The two operands whose product takes the fewest multiplications, of those that share a label if any do.
std::pair<size_t, size_t> cheapest_pair(const std::vector<Labelled>& operands) {
  constexpr double unknown_size = 1000;
  const auto positions = [&](const Labelled& operand, const Labels& labels) {
    double count = 1;
    for (const char label : labels) {
      count *= operand.size_of(label) == any_dim ? unknown_size : static_cast<double>(operand.size_of(label));
    }
    return count;
  };
  std::pair<size_t, size_t> best = {0, 1};
  std::pair<bool, double> least = {true, INFINITY};
  for (size_t i = 0; i < operands.size(); ++i) {
    for (size_t j = i + 1; j < operands.size(); ++j) {
      const Labelled &a = operands[i], &b = operands[j];
      const std::pair cost = {among(a.labels, b.labels).empty(),
                              positions(a, a.labels) * positions(b, without(b.labels, a.labels))};
      if (cost < least) least = cost, best = {i, j};
    }
  }
  return best;
}

}  // namespace contraction

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands, std::source_location where) {
  using namespace contraction;
  constexpr size_t max_operands = 64;
  const OpCall call{"einsum", where};
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::vector<std::string> terms = absl::StrSplit(text.substr(0, arrow), ',');
  if (operands.size() > max_operands) call.fail<LimitError>("takes at most {} operands", max_operands);
  if (operands.empty() || terms.size() != operands.size()) {
    call.fail<ValueError>("\"{}\" does not have {} operands", absl::CHexEscape(text), operands.size());
  }
  DType dtype = operands.front().dtype();
  for (const Tensor& operand : operands) dtype = call.promote(dtype, operand.dtype());

  std::vector<Labelled> left;
  Labels all;
  int64_t widest = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const Labels labels = parse_labels(terms[i], call, [&](int64_t letters) {
      widest = std::max(widest, operands[i].rank() - letters);
      return operands[i].rank() - letters;
    });
    if (std::ssize(labels) != operands[i].rank()) {
      call.fail<ShapeError>("the term \"{}\" does not fit {}", terms[i], operands[i].spec());
    }
    all += labels;
    left.emplace_back(Labelled{to_tensor(call(operands[i]), numeric(dtype)), labels}).take_diagonals(call);
  }
  const Labels output = arrow == std::string::npos
                            ? implicit_output(all, widest)
                            : parse_labels(text.substr(arrow + 2), call, [&](int64_t) { return widest; });
  for (const char label : output) {
    if (!has(all, label)) call.fail<ValueError>("the output has '{}', which no operand has", label);
    if (output.find(label) != output.rfind(label)) call.fail<ValueError>("the output has '{}' twice", label);
  }

  while (left.size() > 1) {
    const auto [first, second] = cheapest_pair(left);
    Labels needed = output;
    for (size_t i = 0; i < left.size(); ++i) needed += i == first || i == second ? "" : left[i].labels;
    left[first] = contract(left[first], left[second], needed, call);
    left.erase(left.begin() + static_cast<ptrdiff_t>(second));
  }
  return left.front().arranged(output, call);
}

}  // namespace gyre
