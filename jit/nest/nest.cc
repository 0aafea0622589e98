#include "jit/nest/nest.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "runtime/log.h"

namespace gyre::compiler {
namespace {

bool can_merge(const Nest& nest, int major, int minor) {
  const auto walks_as_one = [&](const Index& index) {
    // Unsigned, because an index that is never in range may wrap.
    return static_cast<uint64_t>(index.stride_of(major)) ==
           static_cast<uint64_t>(index.stride_of(minor)) * static_cast<uint64_t>(nest.axes[minor].extent);
  };
  // Registers hold rows, which a merged axis would cut elsewhere.
  const auto allows = [&](const Expr& expr) {
    const bool has_rows = expr.place != nullptr && expr.place->in_registers() && expr.index.stride_of(minor) != 0;
    return walks_as_one(expr.index) && !has_rows;
  };
  return std::ranges::all_of(nest.shortcut.assumptions, walks_as_one, &Assumption::linear) &&
         nest.axes[major].ordered == nest.axes[minor].ordered && !nest.has_lengths(only(major) | only(minor)) &&
         std::ranges::all_of(nest.stores, walks_as_one, &Store::index) && std::ranges::all_of(nest.exprs, allows);
}

void merge_within(Nest& nest, AxisList& axes) {
  for (size_t i = axes.size(); i-- > 1;) {
    const int major = axes[i - 1];
    if (!can_merge(nest, major, axes[i])) continue;
    const auto forget = [&](Index& index) { index.add(Index::along(major), -index.stride_of(major)); };
    for (Expr& expr : nest.exprs) {
      forget(expr.index);
      expr.axes &= ~only(major);
    }
    for (Store& store : nest.stores) forget(store.index);
    for (Assumption& assumption : nest.shortcut.assumptions) forget(assumption.linear);
    nest.axes[axes[i]].extent *= nest.axes[major].extent;
    axes.erase(axes.begin() + i - 1);
  }
}

}  // namespace

int Nest::add_axis(int64_t extent) {
  rt::ensure(axes.size() < max_axes, "a kernel has too many axes");
  axes.push_back({extent});
  return static_cast<int>(axes.size()) - 1;
}

AxisSet Nest::axes_of(const Index& index) const {
  AxisSet set = 0;
  for (const Term& term : index.axes) set |= only(term.id);
  for (const Term& term : index.values) set |= (*this)[term.id].axes;
  return set;
}

int64_t Nest::positions(AxisSet set) const {
  int64_t count = 1;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if ((set >> axis & 1U) != 0) count *= axes[axis].extent;
  }
  return count;
}

bool Nest::has_lengths(AxisSet set) const {
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if ((set >> axis & 1U) != 0 && axes[axis].has_length()) return true;
  }
  return false;
}

AxisSet set_of(const AxisList& axes) {
  AxisSet set = 0;
  for (const int axis : axes) set |= only(axis);
  return set;
}

bool has_ordered_axis(const Nest& nest) { return std::ranges::any_of(nest.axes, &NestAxis::ordered); }

bool is_one_to_one(const Nest& nest, const Index& index) {
  constexpr int64_t far = int64_t{1} << 31;  // keeps the products below from overflowing
  if (std::ranges::any_of(index.values, [&](const Term& term) { return nest[term.id].axes != 0; })) return false;
  AxisList by_stride = nest.outer;
  std::ranges::sort(by_stride, {}, [&](int axis) { return std::abs(std::clamp(index.stride_of(axis), -far, far)); });
  int64_t span = 0;  // of the axes with shorter strides
  for (const int axis : by_stride) {
    const int64_t stride = index.stride_of(axis), steps = nest.axes[axis].most() - 1;
    if (steps == 0) continue;
    if (stride <= -far || stride >= far || steps >= far || std::abs(stride) <= span) return false;
    span += std::abs(stride) * steps;
  }
  return true;
}

bool is_interleaved(const Nest& nest, const Store& store, int axis) {
  constexpr int64_t max_columns = 4;
  const int64_t width = axis < 0 ? 0 : store.index.stride_of(axis);
  if (width < 2 || width > max_columns || store.tile_stride != 0 || nest[store.value].dtype == boolean) return false;
  const auto fills_row = [&](const Term& term) { return term.stride == 1 && nest.axes[term.id].extent == width; };
  const auto is_column = [&](const Store& other) { return other.target == store.target; };
  return std::ranges::any_of(store.index.axes, fills_row) || std::ranges::count_if(nest.stores, is_column) == width;
}

void clear_unused_expressions(Nest& nest) {
  std::vector<ExprId> used;
  std::vector<bool> is_used(nest.exprs.size());
  const auto use = [&](ExprId id) {
    if (id == no_expr || is_used[id]) return;
    is_used[id] = true;
    used.push_back(id);
  };
  const auto use_terms = [&](const Index& index) { std::ranges::for_each(index.values, use, &Term::id); };
  for (const Store& store : nest.stores) {
    std::ranges::for_each(std::array{store.value, store.exact, store.guard}, use);
    use_terms(store.index);
  }
  for (const Assumption& assumption : nest.shortcut.assumptions) {
    use(assumption.value);
    use_terms(assumption.linear);
  }
  std::ranges::for_each(nest.axes, use, &NestAxis::length);
  std::ranges::for_each(nest.stretches, use);
  std::ranges::for_each(nest.shortcut.shared, use);
  for (const ReductionLoop& loop : nest.loops) std::ranges::for_each(loop.reductions, use);
  for (size_t done = 0; done < used.size();) {
    const Expr& expr = nest[used[done++]];
    std::ranges::for_each(expr.operands, use);
    use_terms(expr.index);
  }
  for (size_t id = 0; id < nest.exprs.size(); ++id) {
    if (!is_used[id]) nest.exprs[id] = {};
  }
}

void merge_axes(Nest& nest) {
  constexpr int64_t tiny = 16;  // such a result goes to registers, by rows
  if (nest.positions(set_of(nest.outer)) > tiny) merge_within(nest, nest.outer);
  for (ReductionLoop& loop : nest.loops) merge_within(nest, loop.axes);
}

Nest copy_nest(Place& from, Place& to) {
  Nest nest;
  nest.outer = {nest.add_axis(from.size)};
  const Index each = Index::along(0);
  nest.exprs.push_back({.kind = Expr::Kind::load, .dtype = from.dtype, .index = each, .place = &from, .axes = only(0)});
  nest.stores.push_back({.place = &to, .index = each, .value = 0});
  return nest;
}

bool is_computed_by_lane(const Nest& nest, ExprId id) {
  const Expr& expr = nest[id];
  if (expr.kind == Expr::Kind::load) return !expr.place->in_registers() && is_integer(expr.dtype);
  const bool passes_through = expr.op == rt::Op::cast || (expr.op == rt::Op::check_index && expr.operands.size() == 1);
  return expr.kind == Expr::Kind::apply && passes_through && is_computed_by_lane(nest, expr.operands[0]);
}

bool is_addressed_by_lane(const Nest& nest, const Expr& load) {
  return std::ranges::all_of(load.index.values, [&](const Term& term) {
    return nest[term.id].axes == 0 || is_computed_by_lane(nest, term.id);
  });
}

}  // namespace gyre::compiler
