#include "jit/tiling/describe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "jit/analysis/domain.h"
#include "jit/report/remarks.h"
#include "runtime/format.h"
#include "runtime/log.h"

namespace gyre::compiler {
namespace {

class NestPrinter {
 public:
  NestPrinter(const Nest& nest, const Tiling& tiling) : nest_(nest), tiling_(tiling) {}

  std::string run() && {
    text_ = nest_.subject == nullptr ? "nest that copies"
                                     : fmt::format("nest for {} at {}", rt::info(nest_.subject->op).name,
                                                   rt::to_string(nest_.subject->where));
    text_ += fmt::format(", about {:.0f} instructions\n", tiling_.cost);
    for (const Cut& cut : tiling_.cuts) line("blocks of a{} by {}, up to {}", cut.axis, cut.size, cut.joined);
    if (tiling_.depth_cut) line("blocks of a{} by {}", tiling_.depth_cut->axis, tiling_.depth_cut->size);
    for (const int axis : tiling_.order) line("for {}", walk(axis));
    for (size_t loop = 0; loop < nest_.loops.size(); ++loop) {
      for (const int axis : nest_.loops[loop].axes) line("loop{} over {}", loop, walk(axis));
      line("loop{} keeps {} chain(s) for each result", loop, tiling_.chains[loop]);
    }
    for (const auto& [value, linear, low, high] : nest_.shortcut.assumptions) {
      line("assume {} <= {} <= {}", low, value == no_expr ? index(linear) : name(value), high);
    }
    for (const Store& store : nest_.stores) {
      std::string to = fmt::format("{}[{}]", place(store.place), index(store.index));
      std::string rest = name(store.value);
      if (store.exact != no_expr) rest += fmt::format(", or {} where an assumption fails", name(store.exact));
      if (store.guard != no_expr) rest += fmt::format(" if {}", name(store.guard));
      line("{} {} {}{}", to, store.accumulates ? "+=" : "=", rest, store.inner ? ", in loop0" : "");
    }
    return std::move(text_);
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += "  " + fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  std::string walk(int axis) {
    const NestAxis& along = nest_.axes[axis];
    const std::string end = along.has_length() ? name(along.length) : std::to_string(along.extent);
    return fmt::format("a{} < {} by {} x {} lane(s){}", axis, end, tiling_.axes[axis].pieces, tiling_.axes[axis].lanes,
                       nest_.axes[axis].ordered ? ", in order" : "");
  }

  std::string place(const Place* at) {
    auto found = std::ranges::find(places_, at);
    if (found == places_.end()) found = places_.insert(found, at);
    const char* kind = at->literal != nullptr ? "constant" : at->address ? "memory" : "registers";
    return fmt::format("{}{}", kind, found - places_.begin());
  }

  std::string index(const Index& sum) {
    std::vector<std::string> terms;
    const auto add = [&](const std::string& term, int64_t stride) {
      terms.push_back(stride == 1 ? term : fmt::format("{}*{}", stride, term));
    };
    for (const auto [axis, stride] : sum.axes) add(fmt::format("a{}", axis), stride);
    for (const auto [id, stride] : sum.values) add(name(id), stride);
    if (sum.constant != 0 || terms.empty()) terms.push_back(std::to_string(sum.constant));
    return fmt::format("{}", fmt::join(terms, " + "));
  }

  // Prints the formula on its first use.
  std::string name(ExprId id) {
    const Expr& expr = nest_[id];
    if (expr.kind == Expr::Kind::constant) {
      if (expr.dtype == f32) return fmt::format("{}", std::bit_cast<float>(static_cast<uint32_t>(expr.bits)));
      if (expr.dtype == f64) return fmt::format("{}", std::bit_cast<double>(expr.bits));
      return std::to_string(kir::sign_extend(register_type(expr.dtype).elem, expr.bits));
    }
    if (std::ranges::find(printed_, id) == printed_.end()) {
      printed_.push_back(id);
      line("e{}: {} = {}", id, expr.dtype, formula(expr));
    }
    return fmt::format("e{}", id);
  }

  std::string formula(const Expr& expr) {
    if (expr.kind == Expr::Kind::position) return index(expr.index);
    if (expr.kind == Expr::Kind::load) {
      const std::string from = place(expr.place);
      return fmt::format("{}[{}]{}", from, index(expr.index), expr.tile_stride != 0 ? ", packed" : "");
    }
    std::vector<std::string> operands;
    operands.reserve(expr.operands.size());
    for (const ExprId operand : expr.operands) operands.push_back(name(operand));
    const std::string_view op = expr.kind == Expr::Kind::truncate  ? "truncate"
                                : expr.kind == Expr::Kind::checked ? "checked"
                                : expr.is_unrounded                ? "unrounded_mul"
                                                                   : rt::info(expr.op).name;
    return fmt::format("{}({}){}", op, fmt::join(operands, ", "),
                       expr.loop < 0 ? "" : fmt::format(" in loop{}", expr.loop));
  }

  const Nest& nest_;
  const Tiling& tiling_;
  std::string text_;
  std::vector<const Place*> places_;
  std::vector<ExprId> printed_;
};

void verify_formulas(const Nest& nest, AxisSet all) {
  const auto axes_of = [&](ExprId id) {
    rt::ensure(id >= 0 && id < std::ssize(nest.exprs), "nest: a formula does not exist");
    return nest[id].axes;
  };
  for (const Expr& expr : nest.exprs) {
    AxisSet needed = 0;
    for (const ExprId operand : expr.operands) needed |= axes_of(operand);
    for (const Term& term : expr.index.values) needed |= axes_of(term.id);
    for (const Term& term : expr.index.axes) needed |= only(term.id);
    if (expr.kind == Expr::Kind::reduce) needed &= ~set_of(nest.loops.at(expr.loop).axes);
    rt::ensure((needed & ~expr.axes) == 0, "nest: a formula depends on an axis that it does not list");
    rt::ensure((expr.axes & ~all) == 0, "nest: a formula depends on an axis that no loop walks");
    rt::ensure((expr.kind == Expr::Kind::load) == (expr.place != nullptr), "nest: only a load has a place");
  }
  for (const Store& store : nest.stores) {
    const AxisSet open = set_of(nest.outer) | (store.inner ? set_of(nest.loops.at(0).axes) : 0);
    rt::ensure(((axes_of(store.value) | nest.axes_of(store.index)) & ~open) == 0, "nest: a store is outside its loops");
    rt::ensure(store.place != nullptr && store.place->dtype == nest[store.value].dtype,
               "nest: a store's place is of another dtype");
    if (store.scatters) continue;  // it may name any element, behind a check or a test that then fails
    int64_t lowest = store.index.constant, highest = lowest;
    for (const auto [axis, stride] : store.index.axes)
      (stride < 0 ? lowest : highest) += stride * (nest.axes[axis].extent - 1);
    rt::ensure(lowest >= 0 && highest < store.place->size, "nest: a store leaves its place");
  }
}

}  // namespace

std::string to_string(const Nest& nest, const Tiling& tiling) { return NestPrinter(nest, tiling).run(); }

void remark_on_tiling(const Nest& nest, const Tiling& tiling, const CompileOptions& options) {
  if (options.remarks == nullptr || nest.subject == nullptr || nest.axes.empty()) return;
  const rt::Node& subject = *nest.subject;
  AxisList all = tiling.order;
  for (const ReductionLoop& loop : nest.loops) all.insert(all.end(), loop.axes.begin(), loop.axes.end());
  bool is_scalar = true;
  for (const int axis : all) {
    if (tiling.axes[axis].lanes == 1) continue;
    is_scalar = false;
    remark(options, subject, "runs in vectors of {} along {} of {} elements", tiling.axes[axis].lanes,
           axis == tiling.vector_axis ? "a result's axis" : "a reduced axis",
           fmt::format("{}{}", nest.axes[axis].has_length() ? "up to " : "", nest.axes[axis].most()));
  }
  if (is_scalar) {
    remark(options, subject, "stays scalar: {}",
           has_ordered_axis(nest) ? "its indices may repeat, so the elements are written in order"
                                  : "its elements are too few or too scattered for vectors to pay");
  }
  std::vector<int64_t> sides;
  for (const int axis : nest.outer) {
    if (tiling.axes[axis].step() > 1) sides.push_back(tiling.axes[axis].step());
  }
  if (sides.size() > 1 && tiling.first_looped(nest))
    remark(options, subject, "works in tiles of {}", fmt::join(sides, " by "));
  if (tiling.has_blocks()) {
    remark(options, subject, "works in blocks that stay in the cache{}",
           tiling.depth_cut ? fmt::format(", {} terms deep", tiling.depth_cut->size) : "");
  }
  if (!nest.shortcut.assumptions.empty()) {
    remark(options, subject, "tests its indices together, and skips their checks and wrapping where all are in range");
  }
}

void verify(const Nest& nest, const Tiling& tiling, const Target& target) {
  AxisSet all = 0;
  const auto verify_loop = [&](const AxisList& axes, int most_vector_axes) {
    for (const int axis : axes) {
      const auto [lanes, pieces] = tiling.axes[axis];
      rt::ensure((all & only(axis)) == 0, "nest: two loops walk one axis");
      all |= only(axis);
      rt::ensure(pieces >= 1 && pieces <= max_pieces + 1, "nest: a tile has too few or too many pieces");
      rt::ensure(std::has_single_bit(static_cast<unsigned>(lanes)) && 4 * lanes <= target.vector_bytes,
                 "nest: no vector has these lanes");
      if (lanes == 1) continue;
      rt::ensure(lanes <= nest.axes[axis].extent && !nest.axes[axis].ordered, "nest: an axis cannot fill its vectors");
      rt::ensure(--most_vector_axes >= 0, "nest: vectors run along two axes at once");
    }
  };
  rt::ensure(std::ranges::is_permutation(tiling.order, nest.outer), "nest: the tiling orders other axes");
  rt::ensure(tiling.chains.size() == nest.loops.size(), "nest: a reduction has no chains");
  verify_loop(tiling.order, tiling.vector_axis >= 0 ? 1 : 0);
  for (const ReductionLoop& loop : nest.loops) verify_loop(loop.axes, tiling.vector_axis >= 0 ? 0 : 1);
  verify_formulas(nest, all);
}

}  // namespace gyre::compiler
