// A join along a short last axis, as in a stack or a roll of [n, 3] points, would be stored a column at a time only to
// be read back. Here it stays a list of columns. Its readers work on those, and only the last of them is joined.
#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "jit/analysis/lengths.h"
#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

bool joins_columns(const rt::Graph& graph, const Node& node) {
  if (node.op != Op::assemble || !has_short_rows(graph.shape(node.result()))) return false;
  const auto& [shape, places] = node.get<rt::Assembly>();
  const auto whole = whole_box(shape);
  return std::ranges::all_of(places,
                             [&](const auto& box) { return std::equal(box.begin(), box.end() - 1, whole.begin()); });
}

class RowSplitter final : public Rewriter {
 public:
  RowSplitter(const rt::Graph& graph, const CompileOptions& options)
      : Rewriter(graph), options_(options), lengths_(graph, definitions(graph)), is_wanted_whole_(graph) {
    const auto want = [&](ValueSpan values) {
      for (const Value value : values) is_wanted_whole_[value] = true;
    };
    want(graph.body.results);
    for_each_node(graph.body, [&](const Node& node) {
      if (!takes_columns(node)) want(node.operands);
      for (const rt::Region& region : node.regions) want(region.results);
    });
  }

 private:
  bool takes_columns(const Node& node) const {
    if (std::ranges::any_of(node.operands, [&](Value operand) { return !lengths_[operand].empty(); })) return false;
    if (combining_op(node.op)) {
      const int rank = source.shape(node.operands[0]).rank();
      return rank > 0 && node.get<rt::Reduction>().axes == 1U << (rank - 1);
    }
    return is_elementwise(node.op) || node.op == Op::slice || joins_columns(source, node);
  }

  Values rewrite(const Node& node) override {
    if (std::ranges::none_of(node.operands, [&](Value operand) { return columns_.contains(operand); })) {
      if (!joins_columns(source, node) || !takes_columns(node) || is_wanted_whole_[node.result()]) return copy(node);
      remark(options_, node, "is not stored: its readers take its columns one by one");
    }
    const Shape& shape = source.shape(node.result());
    if (const std::optional<Op> op = combining_op(node.op)) {
      const Values& terms = columns_.at(node.operands[0]);
      Value total = terms.front();
      for (const Value term : ValueSpan(terms).subspan(1)) total = add(*op, {total, term});
      return {reshape(total, shape)};
    }
    Values columns;
    std::vector<Box> places;
    for (int64_t i = 0; i < shape[-1]; ++i) {
      columns.push_back(computed_column(node, i));
      places.push_back(column_box(shape, i));
    }
    if (has_short_rows(shape) && !is_wanted_whole_[node.result()]) columns_[node.result()] = columns;
    return {shape[-1] == 1 ? columns.front() : add(Op::assemble, columns, rt::Assembly{shape, std::move(places)})};
  }

  Value computed_column(const Node& node, int64_t i) {
    if (node.op == Op::slice) {
      Box box = resolve(node.get<rt::Window>(), source.shape(node.operands[0]));
      const rt::Run across = std::exchange(box.back(), {0, 1, 1});
      return slice(column(node.operands[0], across.start + i * across.step), box);
    }
    Values operands;
    for (size_t k = 0; k < node.operands.size(); ++k) {
      if (node.op != Op::assemble) {
        operands.push_back(column(node.operands[k], i));
        continue;
      }
      const auto [start, count, step] = node.get<rt::Assembly>().places[k].back();
      const int64_t own = (i - start) / step;
      if ((i - start) % step == 0 && own >= 0 && own < count) return column(node.operands[k], own);
    }
    return add(node.op, operands, node.attributes);
  }

  // Of an old value, which may be broadcast along the last axis.
  Value column(Value value, int64_t i) {
    if (const auto split = columns_.find(value); split != columns_.end()) return split->second[i];
    const Shape& shape = source.shape(value);
    return shape.rank() == 0 || shape[-1] == 1 ? mapped(value) : slice(mapped(value), column_box(shape, i));
  }

  static Box column_box(const Shape& shape, int64_t i) {
    Box box = whole_box(shape);
    box.back() = {i, 1, 1};
    return box;
  }

  const CompileOptions& options_;
  ValueLengths lengths_;
  ValueMap<bool> is_wanted_whole_;
  absl::flat_hash_map<Value, Values> columns_;  // new values, by the old one that they make up
};

}  // namespace

rt::Graph split_short_rows(rt::Graph graph, const CompileOptions& options) {
  const auto joins = [&](const Node& node) { return joins_columns(graph, node); };
  if (!options.enables(Optimization::layout) || !any_node(graph.body, joins)) return graph;
  return RowSplitter(graph, options).run();
}

}  // namespace gyre::compiler
