#include "jit/analysis/intervals.h"

#include <absl/numeric/int128.h>

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <limits>

namespace gyre::compiler {
namespace {

using absl::int128;

template <class T>
constexpr Interval limits_of = {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};

Interval whole_range(DType dtype) {
  switch (dtype) {
    case boolean:
      return {0, 1};
    case i8:
      return limits_of<int8_t>;
    case u8:
      return limits_of<uint8_t>;
    case i16:
      return limits_of<int16_t>;
    case u16:
      return limits_of<uint16_t>;
    case i32:
      return limits_of<int32_t>;
    case u32:
      return limits_of<uint32_t>;
    default:  // a u64 is only ever cast, and goes by its bits
      return limits_of<int64_t>;
  }
}

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Interval spanning(std::initializer_list<int128> corners, DType dtype) {
  const Interval whole = whole_range(dtype);
  const auto [low, high] = std::minmax(corners);
  return low < whole.low || high > whole.high ? whole : Interval{static_cast<int64_t>(low), static_cast<int64_t>(high)};
}

template <class T>
Interval extremes(const rt::Array& array) {
  const auto [low, high] = std::ranges::minmax(array.elements<T>());
  return {low, high};
}

Interval of_literal(const rt::Array& array) {
  constexpr int64_t max_scanned = 4096;  // compile time must not grow with a tensor's size
  if (array.size() == 0 || array.size() > max_scanned) return whole_range(array.dtype());
  if (array.dtype() == i32) return extremes<int32_t>(array);
  return array.dtype() == i64 ? extremes<int64_t>(array) : whole_range(array.dtype());
}

Interval of_binary(Op op, Interval a, Interval b, DType dtype) {
  const int128 low = a.low;
  const int128 high = a.high;
  const Interval whole = whole_range(dtype);
  const bool fixed_shift = b.low == b.high && b.within(0, static_cast<int64_t>(8 * size_of(dtype)) - 1);
  switch (op) {
    case Op::add:
      return spanning({low + b.low, high + b.high}, dtype);
    case Op::sub:
      return spanning({low - b.high, high - b.low}, dtype);
    case Op::mul:
      return spanning({low * b.low, low * b.high, high * b.low, high * b.high}, dtype);
    case Op::min:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::mod:
      return b.low > 0 ? Interval{0, b.high - 1} : whole;
    case Op::floor_div:
      return a.low >= 0 && b.low > 0 ? Interval{a.low / b.high, a.high / b.low} : whole;
    case Op::bit_and:
      if (a.low < 0 && b.low < 0) return whole;
      return {0, std::min(a.low >= 0 ? a.high : whole.high, b.low >= 0 ? b.high : whole.high)};
    case Op::bit_or:
    case Op::bit_xor:
      if (a.low < 0 || b.low < 0) return whole;
      return spanning({0, (int128{1} << std::bit_width(static_cast<uint64_t>(a.high | b.high))) - 1}, dtype);
    case Op::shift_left:
      return fixed_shift && a.low >= 0
                 ? spanning({low << static_cast<int>(b.low), high << static_cast<int>(b.low)}, dtype)
                 : whole;
    case Op::shift_right:
      return fixed_shift ? Interval{a.low >> b.low, a.high >> b.low} : whole;
    case Op::shift_right_unsigned:
      if (!fixed_shift || b.low == 0) return whole;
      return a.low >= 0 ? Interval{a.low >> b.low, a.high >> b.low} : Interval{0, whole.high >> (b.low - 1)};
    default:
      return whole;
  }
}

class IntervalAnalysis {
 public:
  explicit IntervalAnalysis(const rt::Graph& graph) : graph_(graph), intervals_(graph), is_count_(graph) {}

  ValueMap<Interval> run() && {
    for (const Value parameter : graph_.body.parameters) forget(parameter);
    // The length of an argument is passed beside it, and is within its bound.
    for (const Node& node : graph_.body.nodes) {
      if (node.op != Op::resize || std::ranges::count(graph_.body.parameters, node.operands[0]) == 0) continue;
      Interval& length = intervals_[node.operands[1]];  // unless it is a parameter too, visit() has the last word
      if (node.operands.size() == 2) length = {0, node.get<rt::Resize>().bound};
    }
    visit(graph_.body);
    return std::move(intervals_);
  }

 private:
  void forget(Value value) { intervals_[value] = whole_range(graph_.dtype(value)); }

  void visit(const rt::Region& region) {
    for (const Node& node : region.nodes) {
      for (const Value result : node.results) forget(result);
      if (node.op == Op::while_loop) {
        visit_loop(LoopParts(node));
      } else if (node.op == Op::switch_case) {
        visit_branch(node);
      } else if (node.op == Op::map) {
        for (const Value parameter : node.regions.front().parameters) forget(parameter);
        visit(node.regions.front());
      } else if (!node.results.empty() && is_integer(graph_.dtype(node.result()))) {
        intervals_[node.result()] = of_node(node);
        is_count_[node.result()] = node.op == Op::iota;
      }
    }
  }

  void visit_branch(const Node& node) {
    for (const rt::Region& region : node.regions) visit(region);
    for (size_t i = 0; i < node.results.size(); ++i) {
      Interval& result = intervals_[node.results[i]] = intervals_[node.regions.front().results[i]];
      for (const rt::Region& region : node.regions) result = hull(result, intervals_[region.results[i]]);
    }
  }

  // What the body gives for any carries at all bounds them on every trip but the first. A second look with those
  // bounds is taken only at innermost loops, which keeps the analysis linear.
  void visit_loop(const LoopParts& loop) {
    const auto visit_regions = [&] {
      for (const rt::Region& region : loop.node.regions) {
        intervals_[region.parameters[0]] = {0, std::max<int64_t>(intervals_[loop.limit()].high, 1) - 1};
        for (size_t i = 0; i < loop.carries; ++i) {
          intervals_[region.parameters[i + 1]] = intervals_[loop.node.results[i]];
        }
        visit(region);
      }
      for (size_t i = 0; i < loop.node.results.size(); ++i) {
        const Interval next = intervals_[loop.body.results[i]];
        intervals_[loop.node.results[i]] = i < loop.carries ? hull(intervals_[loop.initial(i)], next) : next;
      }
    };
    visit_regions();
    const auto nests = [](const rt::Region& region) { return contains(region, Op::while_loop); };
    if (std::ranges::none_of(loop.node.regions, nests)) visit_regions();
  }

  Interval of_node(const Node& node) const {
    const DType dtype = graph_.dtype(node.result());
    const auto operand = [&](size_t i) { return intervals_[node.operands[i]]; };
    if (node.op == Op::slice && is_count_[node.operands[0]]) {
      const rt::Run run = node.get<rt::Window>().ranges[0].resolve(graph_.shape(node.operands[0])[0]);
      return spanning({run.start, run.start + std::max<int64_t>(run.count - 1, 0) * run.step}, dtype);
    }
    if (is_view(node.op)) return operand(0);
    switch (node.op) {
      case Op::constant:
        return of_literal(node.get<rt::Literal>().array);
      case Op::iota:
        return spanning({0, graph_.shape(node.result())[0] - 1}, dtype);
      case Op::cast:
        return is_float(graph_.dtype(node.operands[0])) ? whole_range(dtype)
                                                        : spanning({operand(0).low, operand(0).high}, dtype);
      case Op::neg:
        return spanning({-int128{operand(0).low}, -int128{operand(0).high}}, dtype);
      case Op::abs:
        return spanning({0, std::max<int128>(-int128{operand(0).low}, operand(0).high)}, dtype);
      case Op::select:
        return hull(operand(1), operand(2));
      case Op::gather:
      case Op::reduce_min:
      case Op::reduce_max:
        return operand(0);
      case Op::check_divisor:
        return node.operands.size() == 1 ? operand(0) : hull(operand(0), {1, 1});
      case Op::check_index:
        return {0, std::max<int64_t>(node.get<rt::IndexCheck>().size, 1) - 1};
      case Op::argmin:
      case Op::argmax:
        return {0, graph_.shape(node.operands[0])[std::countr_zero(node.get<rt::Reduction>().axes)] - 1};
      case Op::sort:
        if (!node.get<rt::Sorting>().gives_positions) return hull(operand(0), {0, 0});
        return {0, std::max<int64_t>(graph_.shape(node.operands[0])[-1], 1) - 1};
      case Op::assemble: {
        Interval all = operand(0);
        for (const Value part : node.operands) all = hull(all, intervals_[part]);
        return all;
      }
      default:
        return is_elementwise(node.op) && node.operands.size() == 2 ? of_binary(node.op, operand(0), operand(1), dtype)
                                                                    : whole_range(dtype);
    }
  }

  const rt::Graph& graph_;
  ValueMap<Interval> intervals_;
  ValueMap<bool> is_count_;  // 0, 1, 2, ...
};

}  // namespace

ValueMap<Interval> integer_intervals(const rt::Graph& graph) { return IntervalAnalysis(graph).run(); }

}  // namespace gyre::compiler
