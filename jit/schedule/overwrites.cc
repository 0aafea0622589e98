// Follows each formula down to the base, with coordinates that are linear in the kernel's position. One that follows no
// such rule becomes an axis of its own, which runs over all that it could be.
#include "jit/schedule/overwrites.h"

#include <algorithm>
#include <vector>

#include "jit/analysis/boxes.h"
#include "jit/analysis/coordinates.h"

namespace gyre::compiler {
namespace {

class OverwriteProof {
 public:
  OverwriteProof(const rt::Graph& graph, const Schedule& schedule, const IndexFacts& facts, const rt::Region& where,
                 const Node& update, const Domain& domain)
      : graph_(graph), schedule_(schedule), facts_(facts), where_(where), update_(update), base_(update.operands[0]) {
    for (int axis = 0; axis < domain.extents.rank(); ++axis) {
      all_.push_back(add_axis(domain.extents[axis], domain.lengths.empty() ? Length{} : domain.lengths[axis]));
      if ((domain.reduced >> axis & 1U) == 0) outer_.push_back(axis);
    }
    written_ = written_by(update);
  }

  bool holds_for(absl::Span<const Statement> statements) && {
    const auto is_told_apart = [&](int axis) {
      return std::ranges::any_of(written_,
                                 [&](const Index& at) { return at.axes.size() == 1 && at.axes[0].id == axis; });
    };
    is_safe_ &= std::ranges::all_of(outer_, is_told_apart);
    for (const Statement& statement : statements) {
      if (const Node* update = statement.update) {
        if (update != &update_) written_by(*update);  // for what its indices read
        const Coordinates at = along_axes(window_of(graph_, *update), outer_);
        visit(update->operands[1], broadcast_from(at, graph_.shape(update->operands[1])));
      } else {
        const Coordinates at = along_axes(graph_.shape(statement.source), statement.inner ? all_ : outer_);
        statement.place != nullptr ? visit(statement.source, at) : visit(*schedule_.defined[statement.source], at);
      }
    }
    return is_safe_;
  }

 private:
  int add_axis(int64_t extent, const Length& length = {}) {
    ends_.push_back(length.exists() ? *facts_.exact(length.value) + -1 : Index::number(extent - 1));
    return static_cast<int>(ends_.size()) - 1;
  }

  Coordinates written_by(const Node& update) {
    const Coordinates at = along_axes(window_of(graph_, update), outer_);
    if (update.op != Op::update_slice) return indexed(update, at);
    return within_box(at, resolve(update.get<rt::Window>(), graph_.shape(update.result())));
  }

  Coordinates indexed(const Node& node, const Coordinates& at) {
    return through_indices(graph_, node, at, [&](Value index, const Coordinates& index_at, int axis) {
      visit(index, index_at);
      const std::optional<Index> own = facts_.exact(index);
      if (!own || node.get<rt::Indexing>().bounds != rt::Bounds::proven)
        return Index::along(add_axis(graph_.shape(node.operands[0])[axis]));
      Index position{own->constant, {}, own->values};
      for (const auto [own_axis, stride] : own->axes) position.add(index_at[own_axis], stride);
      return position;
    });
  }

  Coordinates anywhere_in(Value value) {
    Coordinates at;
    for (const int64_t size : graph_.shape(value)) at.push_back(Index::along(add_axis(size)));
    return at;
  }

  void visit(Value value, const Coordinates& at) {
    if (!is_safe_) return;
    if (!schedule_.stored[value]) return visit(*schedule_.defined[value], at);
    is_safe_ = value == base_ ? at == written_ || is_outside_window(at) : !shares_memory_with_base(value);
  }

  void visit(const Node& node, const Coordinates& at) {
    if (is_check(node.op) && variable_of(base_)) is_safe_ = false;
    if (node.operands.empty()) return;
    const Value first = node.operands[0];
    if (is_elementwise(node.op)) {
      for (const Value operand : node.operands) visit(operand, broadcast_from(at, graph_.shape(operand)));
    } else if (is_reducing(node.op)) {
      const Lengths& lengths = schedule_.lengths[first];
      Coordinates reduced;
      for (int axis = 0; axis < graph_.shape(first).rank(); ++axis) {
        if ((reduced_axes_of(graph_, node) >> axis & 1U) == 0) continue;
        reduced.push_back(
            Index::along(add_axis(graph_.shape(first)[axis], lengths.empty() ? Length{} : lengths[axis])));
      }
      for (size_t i = 0; i < node.operands.size(); ++i) visit(node.operands[i], of_term(graph_, node, i, at, reduced));
    } else if (node.op == Op::gather) {
      visit(first, indexed(node, at));
    } else if (node.op == Op::resize) {
      visit(first, node.operands.size() == 2 ? at : anywhere_in(first));
    } else if (node.op == Op::reshape && !only_splits_axes(graph_.shape(first), graph_.shape(node.result()))) {
      visit(first, anywhere_in(first));
    } else {
      visit(first, through_view(graph_, node, at));
    }
  }

  bool is_outside_window(const Coordinates& at) const {
    if (written_.empty()) return false;  // the base says where it is written, so the window is not yet known
    const auto lies_before = [&](const Index& a, const Index& b) {
      return a.is_modest() && b.is_modest() && facts_.is_at_least(end_of(b, false) - end_of(a, true), 1, where_);
    };
    for (size_t axis = 0; axis < at.size(); ++axis) {
      if (lies_before(at[axis], written_[axis]) || lies_before(written_[axis], at[axis])) return true;
    }
    return false;
  }

  Index end_of(const Index& index, bool is_high) const {
    Index end{index.constant, {}, index.values};
    for (const auto [axis, stride] : index.axes) {
      if ((stride > 0) == is_high) end.add(ends_[axis], stride);
    }
    return end;
  }

  // Reading it meanwhile would cost a copy of the whole base.
  bool shares_memory_with_base(Value value) const {
    return unshaped(value) == unshaped(base_) || (variable_of(value) && variable_of(value) == variable_of(base_));
  }

  Value unshaped(Value value) const {
    const Node* node = schedule_.defined[value];
    const bool is_alias = node != nullptr && node->op == Op::reshape && schedule_.stored[node->operands[0]];
    return is_alias ? unshaped(node->operands[0]) : value;
  }

  std::optional<int> variable_of(Value value) const {
    const Node* node = schedule_.defined[unshaped(value)];
    if (node == nullptr || node->op != Op::read_variable) return std::nullopt;
    return node->get<rt::Slot>().index;
  }

  const rt::Graph& graph_;
  const Schedule& schedule_;
  const IndexFacts& facts_;
  const rt::Region& where_;
  const Node& update_;
  Value base_;
  std::vector<int> all_, outer_;  // the kernel's axes
  std::vector<Index> ends_;       // the last position along those, and along the axes added since
  Coordinates written_;
  bool is_safe_ = true;
};

}  // namespace

bool Overwrites::is_safe(const Node& update, const Domain& domain, absl::Span<const Statement> statements,
                         const rt::Region& where) {
  if (!facts_) facts_.emplace(graph_);
  return OverwriteProof(graph_, schedule_, *facts_, where, update, domain).holds_for(statements);
}

}  // namespace gyre::compiler
