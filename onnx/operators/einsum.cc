// Einsum, as one matrix product for each operand after the first. An axis is summed as soon as nothing later needs it.
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

// One character for each axis. The axes of an ellipsis are the digits, counting down to '0'.
using Labels = std::string;

bool has_label(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels labels_where(const Labels& labels, Callback<bool(char)> keep) {
  Labels kept;
  std::ranges::copy_if(labels, std::back_inserter(kept), keep);
  return kept;
}

Labels ellipsis_labels(int64_t axes) {
  Labels labels;
  for (int64_t axis = axes; axis-- > 0;) labels.push_back(static_cast<char>('0' + axis));
  return labels;
}

// `ellipsis_axes` is told how many letters there are.
Labels parse_labels(std::string term, Callback<int64_t(int64_t)> ellipsis_axes) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  if (!std::ranges::all_of(term, absl::ascii_isalpha)) refuse("its equation has the bad term {}", quoted_text(term));
  return dots == std::string::npos ? term : term.insert(dots, ellipsis_labels(ellipsis_axes(std::ssize(term))));
}

struct Labelled {
  Tensor x;
  Labels labels;

  int axis_of(char label) const { return static_cast<int>(labels.find(label)); }

  // A label that occurs twice takes the diagonal.
  void take_diagonals() {
    for (int second = x.rank() - 1; second > 0; --second) {
      const int first = axis_of(labels[second]);
      if (first == second) continue;
      if (x.partial_shape()[first] != x.partial_shape()[second])
        refuse<ShapeError>("{} has no diagonal along axes {} and {}", x.spec(), first, second);
      std::vector<Index> indices(first, Slice{});
      indices.insert(indices.end(), 2, arange_like(x, first));
      x = moveaxis(x, second, first + 1)(indices);
      labels.erase(second, 1);
    }
  }

  // The axes in this order, with the others summed.
  Tensor arranged(const Labels& order) const {
    Integers axes;
    for (const char label : order + labels_where(labels, [&](char each) { return !has_label(order, each); })) {
      axes.push_back(axis_of(label));
    }
    const Tensor moved = transpose(x, axes);
    return order.size() == labels.size() ? moved : sum(moved, axes_from(static_cast<int>(order.size()), x.rank()));
  }
};

// [batch..., rows, columns]
Tensor as_matrices(const Labelled& operand, const Labels& batch, const Labels& rows, const Labels& columns) {
  return precompute(operand.x, [&] {
    const Tensor x = operand.arranged(batch + rows + columns);
    const int first = static_cast<int>(batch.size()), middle = first + static_cast<int>(rows.size());
    Sizes sizes = sizes_of(x);
    sizes.resize(first);
    sizes.push_back(size_across(x, first, middle));
    sizes.push_back(size_across(x, middle, x.rank()));
    return bridge::reshape_to(x, sizes);
  });
}

Labelled contract(Labelled a, Labelled b, const Labels& needed) {
  // A size of 1 broadcasts, so that operand does not depend on the label.
  for (const char label : labels_where(a.labels, [&](char each) { return has_label(b.labels, each); })) {
    const int64_t in_a = a.x.partial_shape()[a.axis_of(label)], in_b = b.x.partial_shape()[b.axis_of(label)];
    if (in_a == in_b || in_a == any_dim || in_b == any_dim) continue;
    if (in_a != 1 && in_b != 1)
      refuse<ShapeError>("{} and {} disagree on the size of '{}'", a.x.spec(), b.x.spec(), label);
    Labelled& unit = in_a == 1 ? a : b;
    unit.x = squeeze(unit.x, unit.axis_of(label));
    unit.labels.erase(unit.axis_of(label), 1);
  }
  const auto select = [&](const Labelled& own, const Labelled& other, bool shared, bool kept) {
    return labels_where(own.labels, [&](char each) {
      return has_label(other.labels, each) == shared && has_label(needed, each) == kept;
    });
  };
  const Labels batch = select(a, b, true, true), inner = select(a, b, true, false);
  const Labels rows = select(a, b, false, true), columns = select(b, a, false, true);
  const Tensor product = matmul(as_matrices(a, batch, rows, inner), as_matrices(b, batch, inner, columns));
  Sizes sizes = sizes_of(product);
  sizes.resize(batch.size());
  for (const char label : rows) sizes.push_back(size_along(a.x, a.axis_of(label)));
  for (const char label : columns) sizes.push_back(size_along(b.x, b.axis_of(label)));
  return {bridge::reshape_to(product, sizes), batch + rows + columns};
}

// With no "->": the ellipsis, then the letters that occur once, in alphabetical order.
Labels implicit_output(const Labels& all, int64_t ellipsis_axes) {
  Labels once;
  for (char label = 'A'; label <= 'z'; ++label) once.append(std::ranges::count(all, label) == 1 ? 1 : 0, label);
  return ellipsis_labels(ellipsis_axes) + once;
}

}  // namespace

Outputs run_einsum(const Call& call) {
  require_one_dtype(call.tensors(0, call.size()));
  auto equation = call.get<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<std::string> terms = absl::StrSplit(equation.substr(0, arrow), ',');
  if (terms.size() != call.size())
    refuse("its equation {} does not have {} operands", quoted_text(equation), call.size());

  std::vector<Labelled> operands;
  Labels all;
  int64_t widest = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const Labels labels = parse_labels(terms[i], [&](int64_t letters) {
      widest = std::max(widest, call[i].rank() - letters);
      return call[i].rank() - letters;
    });
    if (std::ssize(labels) != call[i].rank())
      refuse<ShapeError>("the term {} does not fit {}", quoted_text(terms[i]), call[i].spec());
    all += labels;
    operands.emplace_back(Labelled{call[i], labels}).take_diagonals();
  }
  const Labels output = arrow == std::string::npos
                            ? implicit_output(all, widest)
                            : parse_labels(equation.substr(arrow + 2), [&](int64_t) { return widest; });
  for (const char label : output) {
    if (!has_label(all, label) || std::ranges::count(output, label) > 1)
      refuse("the output of its equation {} is wrong", quoted_text(equation));
  }

  std::vector<Labels> needed_after(operands.size(), output);
  for (size_t i = operands.size() - 1; i > 0; --i) {
    const Labels& later = needed_after[i];
    needed_after[i - 1] = later + labels_where(operands[i].labels, [&](char each) { return !has_label(later, each); });
  }
  Labelled result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) result = contract(result, operands[i], needed_after[i]);
  return result.arranged(output);
}

}  // namespace gyre::onnx
