// A value stays lazy unless that would
//  - repeat real work: it has several readers, or a reader that visits each element many times;
//  - nest one reduction in another, or evaluate a reduction anywhere but at its kernel's own position;
//  - delay a fault past an effect, or move it into a branch or a loop;
//  - keep a buffer alive past its update, which would then have to copy it;
//  - or make a formula so long that compile time stops being linear.
#include <algorithm>
#include <bit>

#include "jit/analysis/affine.h"
#include "jit/analysis/work.h"
#include "jit/report/remarks.h"
#include "jit/schedule/schedule.h"

namespace gyre::compiler {
namespace {

constexpr int max_formula_size = 48;
constexpr int64_t max_window = 1 << 14;  // elements
constexpr int64_t large = 256;           // elements
constexpr int max_repeated_cost = 2;     // cheaper to compute again than to store and load

// What evaluating one element of a lazy value takes. All zero for a stored one.
struct Formula {
  int cost = 0;  // instructions, not counting loads from regular addresses
  int size = 0;  // nodes
  int reduced_axes = 0;
  bool reads = false;          // some stored value, or a length
  bool pinned = false;         // may not wait until after an effect or a control node
  bool checks_window = false;  // has a linear index that needs checking
  bool affine = false;         // a ramp of integers, made of nothing stored but scalars
};

struct Usage {
  int count = 0;
  int defined_at = 0;
  int last_at = 0;
  int first_barrier = 0;  // how many barriers come before its definition
  int last_barrier = 0;   // and before its last use
  int loop_depth = 0;
  bool in_deeper_loop = false;
  bool is_recomputed_carry = false;  // whose next value is elementwise work
  absl::InlinedVector<const Node*, 2> users;
};

class StorageChooser {
 public:
  StorageChooser(const rt::Graph& graph, const CompileOptions& options, Schedule& schedule)
      : graph_(graph),
        options_(options),
        fuses_(options.enables(Optimization::fusion)),
        schedule_(schedule),
        affine_(AffineValues::of(graph)),
        usage_(graph),
        formulas_(graph) {}

  void run() {
    survey(graph_.body, 0);
    position_ = 0;
    choose(graph_.body);
  }

 private:
  void survey(const rt::Region& region, int loop_depth) {
    const auto use = [&](Value value) {
      Usage& usage = usage_[value];
      ++usage.count;
      usage.last_at = position_;
      usage.last_barrier = barriers_;
      usage.in_deeper_loop |= loop_depth > usage.loop_depth;
    };
    for (const Node& node : region.nodes) {
      ++position_;
      for (const Value operand : node.operands) {
        auto& users = usage_[operand].users;
        if (is_elementwise(node.op) && !users.empty() && users.back() == &node) continue;  // x * x evaluates x once
        use(operand);
        users.push_back(&node);
      }
      if (takes_whole_values(node)) ++barriers_;
      if (merges_axes(node)) store(node.operands[0]);
      if (node.op == Op::resize) store_lengths(node);
      if (node.op == Op::while_loop) survey_carries(LoopParts(node));
      for (const Value result : node.results) {
        usage_[result].defined_at = position_;
        usage_[result].first_barrier = barriers_;
        usage_[result].loop_depth = loop_depth;
      }
      for (const rt::Region& inner : node.regions) survey(inner, loop_depth + (node.op == Op::while_loop ? 1 : 0));
    }
    for (const Value result : region.results) use(result);
  }

  void survey_carries(const LoopParts& loop) {
    for (size_t i = 0; i < loop.carries; ++i) {
      const Node* next = schedule_.defined[loop.body.results[i]];
      usage_[loop.parameter(i)].is_recomputed_carry = next != nullptr && is_elementwise(next->op);
    }
  }

  bool merges_axes(const Node& node) const {
    if (node.op != Op::reshape) return false;
    return !only_splits_axes(graph_.shape(node.operands[0]), graph_.shape(node.result())) ||
           schedule_.lengths.loses_length(node);
  }
  int64_t elements(Value value) const { return graph_.shape(value).elements(); }
  bool is_stored(Value value) const { return schedule_.stored[value]; }
  bool is_made_by(Value value, Op op) const {
    return schedule_.defined[value] != nullptr && schedule_.defined[value]->op == op;
  }

  void store(Value value) {
    if (is_made_by(value, Op::constant) || elements(value) == 0) return;
    schedule_.stored[value] = true;
    formulas_[value] = {.reads = true};
  }

  // A loop needs its length before it starts, and the checks of that length made.
  void store_lengths(const Node& resize) {
    for (const Value scalar : rt::ValueSpan(resize.operands).subspan(1)) store(scalar);
    for (const Length& length : schedule_.lengths[resize.result()]) {
      if (length.exists()) store(length.value);
    }
  }

  // Stores the work behind a value: under a view that shows all of its operand, the operand.
  void store_work(Value value) {
    const Node* node = schedule_.defined[value];
    if (is_stored(value)) return;
    if (!is_view(node->op) || node->op == Op::slice) {
      store(value);
      return;
    }
    store_work(node->operands[0]);
    formulas_[value] = {.size = 1, .reads = true};
  }

  // Control flow, effects and results take whole values. One that reads nothing is made on the spot.
  void store_unless_free(Value value) {
    if (formulas_[value].reads || formulas_[value].cost > 0) store(value);
  }

  void choose(const rt::Region& region) {
    for (const Value parameter : region.parameters) store(parameter);
    for (const Node& node : region.nodes) {
      ++position_;
      if (takes_whole_values(node)) {
        choose_for_barrier(node);
      } else if (is_update(node.op)) {
        choose_for_update(node);
      } else if (node.op == Op::assemble) {
        store(node.result());
      } else if (elements(node.result()) != 0) {
        choose_for_formula(node);
      }
    }
    for (const Value result : region.results) store_unless_free(result);
  }

  void choose_for_barrier(const Node& node) {
    for (const Value operand : node.operands) store_unless_free(operand);
    if (node.op == Op::while_loop) {
      for (const Value initial : rt::ValueSpan(node.operands).subspan(1)) finish_readers(initial);
    }
    for (const rt::Region& inner : node.regions) choose(inner);
    for (const Value result : node.results) store(result);
  }

  void choose_for_update(const Node& node) {
    const Value base = node.operands[0];
    store_unless_free(base);
    finish_readers(base);
    for (const Value operand : rt::ValueSpan(node.operands).subspan(1)) {
      const Formula& formula = formulas_[operand];
      // An update of a variable must not fail halfway.
      if (is_made_by(base, Op::read_variable) && !formula.affine) store_unless_free(operand);
      if (formula.reduced_axes > 0 || formula.cost > 4 * max_repeated_cost) store_work(operand);
    }
    store(node.result());
  }

  // Stores the lazy values that would otherwise read `base` at or after the current node.
  void finish_readers(Value base) {
    if (is_stored(base) && is_made_by(base, Op::reshape)) finish_lazy_readers(schedule_.defined[base]->operands[0]);
    if (is_stored(base) && elements(base) > 1) finish_lazy_readers(base);
  }

  void finish_lazy_readers(Value value) {
    for (const Node* user : usage_[value].users) {
      if (takes_whole_values(*user) || is_stored(user->result()) || usage_[user->result()].defined_at >= position_)
        continue;
      if (usage_[user->result()].last_at >= position_) {
        store(user->result());
      } else {
        finish_lazy_readers(user->result());
      }
    }
  }

  void choose_for_formula(const Node& node) {
    const Value result = node.result();
    for (size_t i = 0; i < node.operands.size(); ++i) choose_for_operand(node, i);
    if (is_stored(result)) return;
    const Formula formula = formulas_[result] = formula_of(node);
    const Usage& usage = usage_[result];
    const bool reused = usage.count > 1 || usage.in_deeper_loop || !fuses_;
    const bool delayed = usage.last_barrier != usage.first_barrier;
    if (formula.size > max_formula_size) {
      store(result);
    } else if (is_deep_vector_product(node)) {
      store(result);
    } else if (samples_carry(node)) {
      remark(options_, node, "is set aside, so that its carry can be overwritten");
      store(result);
    } else if ((formula.cost > 0 && reused && !is_cheap_expansion(node)) || (formula.pinned && delayed)) {
      store_work(result);
    } else if (formula.cost > 0 && reused) {
      remark(options_, node, "is computed again by each reader, which costs less than storing it");
    }
  }

  // Such as the differences of all pairs, or the rows that many indices pick from a table: reading its small operands
  // again costs less than a trip through memory.
  bool is_cheap_expansion(const Node& node) const {
    constexpr int64_t growth = 4, long_row = 16;
    const auto is_small = [&](Value operand) { return elements(operand) * growth <= elements(node.result()); };
    const bool picks_rows = node.op == Op::gather && node.operands.size() == 2 && node.get<rt::Indexing>().axis == 0 &&
                            elements(node.operands[1]) * long_row <= elements(node.result());
    const int most_cost = picks_rows ? max_repeated_cost + 1 : 1;
    return fuses_ && (is_elementwise(node.op) || picks_rows) && formulas_[node.result()].cost <= most_cost &&
           usage_[node.result()].count <= 3 && elements(node.result()) >= large &&
           std::ranges::all_of(node.operands, is_small);
  }

  // Fusing it would gain next to nothing, and might tie it to a product whose vectors must run along another axis.
  bool is_deep_vector_product(const Node& node) const {
    const Shape& shape = graph_.shape(node.result());
    return node.op == Op::matmul && std::min(shape[-1], shape[-2]) == 1 &&
           std::max(shape[-1], shape[-2]) >= large / 4 && reduced_count(graph_, node) >= large;
  }

  // A row or a column of a carry that the trip computes anew. Once that is set aside, the carry can be overwritten.
  bool samples_carry(const Node& node) const {
    constexpr int64_t fraction = 8;
    if (node.op != Op::gather && node.op != Op::slice) return false;
    const Value whole = node.operands[0];
    return usage_[whole].is_recomputed_carry && elements(whole) >= large &&
           elements(node.result()) * fraction <= elements(whole);
  }

  void choose_for_operand(const Node& node, size_t i) {
    const Value operand = node.operands[i];
    const Formula& formula = formulas_[operand];
    int reduced_axes = 0;
    for (const Value each : node.operands) reduced_axes += formulas_[each].reduced_axes;
    if (formula.reduced_axes > 0 && (!keeps_position(graph_, node, i) || reduced_axes > max_rank)) {
      store_work(operand);
      return;
    }
    if (formula.checks_window && is_long_reduction(graph_, node) && elements(operand) <= max_window) {
      store(operand);
      schedule_.stays_outside_reductions[operand] = true;
      remark(options_, node, "reads a window that is copied ahead of its reduction, where one test covers its indices");
    }
    const int64_t terms = is_reducing(node.op) ? reduced_count(graph_, node) : 1;
    const bool repeated = elements(node.result()) > elements(operand) / terms;
    const bool hot = node.op == Op::matmul || elements(operand) == 1 || (node.op == Op::gather && i == 0);
    if (repeated && formula.cost > (hot ? 0 : max_repeated_cost)) store_work(operand);
  }

  Formula formula_of(const Node& node) const {
    Formula formula{.size = 1, .reads = node.op == Op::resize, .pinned = is_check(node.op)};
    for (const Value operand : node.operands) {
      const Formula& part = formulas_[operand];
      formula.cost += part.cost;
      formula.size += part.size;
      formula.reduced_axes += part.reduced_axes;
      formula.reads |= part.reads;
      formula.checks_window |= part.checks_window || (node.op == Op::check_index && part.affine);
      // A small part of a variable is taken before the variable changes, so that the rest need not be copied.
      const bool samples_variable =
          is_made_by(operand, Op::read_variable) && elements(node.result()) < elements(operand);
      formula.pinned |= part.pinned || samples_variable;
    }
    formula.affine = is_affine(node);
    if (is_long_reduction(graph_, node)) {
      formula.reduced_axes = node.op == Op::matmul ? 1 : std::popcount(node.get<rt::Reduction>().axes);
      formula.cost += 8;
    } else if (is_reducing(node.op)) {
      const auto terms = static_cast<int>(reduced_count(graph_, node));
      formula.cost = (formula.cost + 1) * terms;
      formula.size *= terms;
    } else if (is_irregular_gather(node)) {
      formula.cost += max_repeated_cost;
    } else if (is_elementwise(node.op) && !formula.affine) {
      formula.cost += std::max(1, instructions_for(graph_, node));
    }
    return formula;
  }

  bool is_affine(const Node& node) const {
    const auto stays_linear = [&](Value operand) { return !is_stored(operand) || elements(operand) == 1; };
    return affine_.is_ramp(node.result()) && std::ranges::all_of(node.operands, [&](Value operand) {
             return affine_.is_ramp(operand) ? formulas_[operand].affine : stays_linear(operand);
           });
  }

  bool is_irregular_gather(const Node& node) const {
    const auto regular = [&](Value index) { return formulas_[index].affine || elements(index) == 1; };
    return node.op == Op::gather && !std::ranges::all_of(rt::ValueSpan(node.operands).subspan(1), regular);
  }

  const rt::Graph& graph_;
  const CompileOptions& options_;
  bool fuses_;
  Schedule& schedule_;
  AffineValues affine_;
  ValueMap<Usage> usage_;
  ValueMap<Formula> formulas_;
  int position_ = 0;  // of the current node, in program order
  int barriers_ = 0;
};

}  // namespace

void choose_stored_values(const rt::Graph& graph, const CompileOptions& options, Schedule& schedule) {
  StorageChooser(graph, options, schedule).run();
}

}  // namespace gyre::compiler
