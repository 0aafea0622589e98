#include "jit/nest/shortcut.h"

#include <absl/container/btree_map.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "jit/analysis/intervals.h"

namespace gyre::compiler {
namespace {

using rt::Op;

constexpr int64_t max_quick_index = std::numeric_limits<int32_t>::max();
constexpr int64_t max_exact_float = (int64_t{1} << 24) - 1;
constexpr int min_saving = 5;  // instructions

class ShortcutFinder {
 public:
  ShortcutFinder(Nest& nest, Formulas& formulas, const Costs& costs)
      : nest_(nest), formulas_(formulas), costs_(costs), exact_count_(static_cast<ExprId>(nest.exprs.size())) {}

  void run(int vector_axis) {
    std::vector<bool> gathers(nest_.exprs.size());
    for (ExprId id = 0; id < exact_count_; ++id) {
      gathers[id] = std::ranges::any_of(nest_[id].operands, [&](ExprId operand) { return gathers[operand]; });
      for (const Term& term : nest_[id].index.values) {
        if (nest_[term.id].axes == 0) continue;
        gathers[id] = true;
        // The test comes ahead of every gather, so it cannot wait for one.
        if ((nest_[term.id].axes & only(vector_axis)) != 0 && !gathers[term.id]) assume_for(term.id);
      }
    }
    const bool is_possible =
        std::ranges::all_of(cores_, [](const auto& core) { return core.second.low <= core.second.high; });
    if (!is_possible || saving_ - costs_.range_test * std::ssize(cores_) < min_saving) return;

    for (ExprId id = 0; id < exact_count_; ++id) quick_.push_back(rewrite(id));
    for (Store& store : nest_.stores) store.exact = std::exchange(store.value, quick_[store.value]);
  }

 private:
  // An integer that is `index` and lies in `range`, under the assumptions.
  struct Known {
    Index index;
    Interval range;
  };

  bool converts_float(const Expr& expr) const { return expr.op == Op::cast && is_float(nest_[expr.operands[0]].dtype); }
  bool converts_index(const Expr& expr) const {
    return expr.op == Op::cast && is_index_dtype(nest_[expr.operands[0]].dtype);
  }

  // Peels off the ops that only add a constant within some range, and assumes that range of what is left.
  void assume_for(ExprId id) {
    Interval range{0, max_quick_index};
    int saving = 0;
    while (nest_[id].kind == Expr::Kind::apply) {
      const Expr& expr = nest_[id];
      const Expr& first = nest_[expr.operands[0]];
      const std::optional<int64_t> number = formulas_.integer_of(expr.operands.back());
      const bool is_small = number && *number >= -max_exact_float && *number <= max_exact_float;
      id = expr.operands[0];
      if (expr.op == Op::check_index && expr.operands.size() == 1) {
        range = {std::max<int64_t>(range.low, 0), std::min(range.high, expr.check->get<rt::IndexCheck>().size - 1)};
        saving += costs_.vector_check;
      } else if (expr.op == Op::mod && number > 0) {
        range = {std::max<int64_t>(range.low, 0), std::min(range.high, *number - 1)};
        saving += costs_.vector_check;
      } else if (expr.op == Op::max && is_small) {
        range.low = std::max(range.low, *number);
        ++saving;
      } else if (expr.op == Op::min && is_small) {
        range.high = std::min(range.high, *number);
        ++saving;
      } else if ((expr.op == Op::add || expr.op == Op::sub) && is_small) {
        const int64_t offset = expr.op == Op::add ? *number : -*number;
        range = {range.low - offset, std::min(range.high - offset, max_quick_index)};
      } else if (expr.op == Op::select && first.op == Op::less && first.operands[0] == expr.operands[2] &&
                 formulas_.integer_of(first.operands[1]) == 0) {
        range.low = std::max<int64_t>(range.low, 0);
        id = expr.operands[2];
        saving += costs_.wrapped_index;
      } else if (!converts_index(expr)) {
        id = static_cast<ExprId>(&expr - nest_.exprs.data());
        break;
      }
    }
    // An index straight from memory is checked in general registers, on its way to its address.
    if (saving == 0 || is_computed_by_lane(nest_, id)) return;
    if (formulas_.linear_form(id)) {
      saving += costs_.gather;
    } else {
      range.low = std::max<int64_t>(range.low, 0);  // as a gather's lanes must be
    }
    if (converts_float(nest_[id])) range.high = std::min(range.high, max_exact_float);
    const auto [core, is_new] = cores_.emplace(id, range);
    core->second = {std::max(core->second.low, range.low), std::min(core->second.high, range.high)};
    saving_ += saving + (is_new && converts_float(nest_[id]) ? costs_.saturation : 0);
  }

  std::optional<Interval> range_of(ExprId id) const {
    if (const std::optional<int64_t> number = formulas_.integer_of(id)) return Interval{*number, *number};
    const auto found = known_.find(id);
    return found == known_.end() ? std::nullopt : std::optional(found->second.range);
  }

  ExprId rewrite(ExprId id) {
    if (const auto core = cores_.find(id); core != cores_.end()) return rewrite_core(id, core->second);
    Expr expr = nest_[id];
    for (ExprId& operand : expr.operands) operand = quick_[operand];
    if (expr.kind == Expr::Kind::load) {
      Index index{expr.index.constant, expr.index.axes, {}};
      for (const auto [term, stride] : expr.index.values) {
        const auto found = known_.find(quick_[term]);
        index.add(found != known_.end() ? found->second.index : Index{0, {}, {{quick_[term], 1}}}, stride);
      }
      // A load that no longer varies would be hoisted above the test.
      if (index == expr.index || (expr.axes != 0 && nest_.axes_of(index) == 0)) return id;
      const ExprId quick = formulas_.load(*expr.place, std::move(index));
      nest_.exprs[quick].is_guarded = quick >= exact_count_;
      return quick;
    }
    if (expr.kind != Expr::Kind::apply) return id;
    if (const std::optional<ExprId> decided = fold(expr)) return *decided;

    for (const ExprId operand : expr.operands) {
      if (expr.operands != nest_[id].operands && operand < exact_count_) share(operand);
    }
    if (expr.is_unrounded) return formulas_.unrounded_product(expr.operands[0], expr.operands[1]);
    const ExprId quick = formulas_.apply(expr.op, expr.dtype, expr.operands, expr.check);
    note_offset(quick);
    return quick;
  }

  ExprId rewrite_core(ExprId id, Interval range) {
    const Expr core = nest_[id];
    const std::optional<Index> linear = formulas_.linear_form(id);
    const ExprId tested = converts_float(core) ? core.operands[0] : id;
    nest_.shortcut.assumptions.push_back({linear ? no_expr : tested, linear.value_or(Index{}), range.low, range.high});
    if (!linear) share(tested);
    if (!converts_float(core)) {
      known_[id] = {linear.value_or(Index{0, {}, {{id, 1}}}), range};
      return id;
    }
    const ExprId narrow = formulas_.truncate_in_range(tested);
    const ExprId quick = core.dtype == i32 ? narrow : formulas_.apply(Op::cast, core.dtype, {narrow});
    known_[quick] = {{0, {}, {{narrow, 1}}}, range};
    return quick;
  }

  // An operand or a constant, if the ranges show that the op gives one.
  std::optional<ExprId> fold(const Expr& expr) {
    const ExprId first = expr.operands[0];
    if (expr.op == Op::select && nest_[first].kind == Expr::Kind::constant)
      return expr.operands[nest_[first].bits != 0 ? 1 : 2];
    const std::optional<Interval> a = range_of(first);
    const std::optional<Interval> b = range_of(expr.operands.back());
    if (!a || !b) return std::nullopt;
    const auto if_so = [](bool holds, ExprId id) { return holds ? std::optional(id) : std::nullopt; };
    const auto decide = [&](bool always, bool never) {
      return always || never ? std::optional(formulas_.integer(boolean, always ? -1 : 0)) : std::nullopt;
    };
    switch (expr.op) {
      case Op::check_index:
        return if_so(a->within(0, expr.check->get<rt::IndexCheck>().size - 1), first);
      case Op::mod:
        return if_so(a->low >= 0 && a->high < b->low, first);
      case Op::max:
        return if_so(a->low >= b->high, first);
      case Op::min:
        return if_so(a->high <= b->low, first);
      case Op::equal:
        return decide(first == expr.operands[1], false);
      case Op::less:
        return decide(a->high < b->low, a->low >= b->high);
      case Op::less_equal:
        return decide(a->high <= b->low, a->low > b->high);
      default:
        return std::nullopt;
    }
  }

  void note_offset(ExprId id) {
    const Expr& expr = nest_[id];
    const auto operand = known_.find(expr.operands[0]);
    if (operand == known_.end() || !is_index_dtype(expr.dtype)) return;
    const std::optional<int64_t> number =
        expr.op == Op::add || expr.op == Op::sub ? formulas_.integer_of(expr.operands[1]) : std::nullopt;
    if (expr.op != Op::cast && !(number >= -max_exact_float && number <= max_exact_float)) return;
    const int64_t offset = expr.op == Op::sub ? -*number : number.value_or(0);
    Known moved = operand->second;
    moved.index.constant += offset;
    moved.range = {moved.range.low + offset, moved.range.high + offset};
    if (moved.range.within(-max_quick_index, max_quick_index)) known_[id] = std::move(moved);
  }

  void share(ExprId id) {
    auto& shared = nest_.shortcut.shared;
    if (nest_[id].kind != Expr::Kind::constant && std::ranges::find(shared, id) == shared.end()) shared.push_back(id);
  }

  Nest& nest_;
  Formulas& formulas_;
  const Costs& costs_;
  ExprId exact_count_;
  absl::btree_map<ExprId, Interval> cores_;
  int saving_ = 0;
  std::vector<ExprId> quick_;  // by exact expression
  absl::flat_hash_map<ExprId, Known> known_;
};

}  // namespace

void add_shortcut(Nest& nest, Formulas& formulas, const Costs& costs) {
  constexpr int64_t short_axis = 4;
  constexpr int64_t min_positions = 8;
  if (!nest.loops.empty() || nest.positions(set_of(nest.outer)) < min_positions) return;
  const auto likely_vector = std::find_if(nest.outer.rbegin(), nest.outer.rend(),
                                          [&](int axis) { return nest.axes[axis].extent > short_axis; });
  if (likely_vector != nest.outer.rend()) ShortcutFinder(nest, formulas, costs).run(*likely_vector);
}

}  // namespace gyre::compiler
