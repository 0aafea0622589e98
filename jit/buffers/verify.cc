// Runs the plan on names in place of data. It knows nothing of lifetimes, and so checks them independently.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "jit/buffers/plan.h"
#include "runtime/log.h"

namespace gyre::compiler {
namespace {

class BufferVerifier {
  // The values that each buffer holds: several if they are equal, as a reshape and its operand are.
  using Contents = absl::flat_hash_map<BufferId, rt::Values>;

 public:
  BufferVerifier(const rt::Graph& graph, const Schedule& schedule, const BufferPlan& plan)
      : graph_(graph), schedule_(schedule), plan_(plan) {}

  void run() {
    for (const Value parameter : graph_.body.parameters) define(parameter);
    check(graph_.body, [](size_t, Value) {});
    for (const Move& move : plan_.steps_of(graph_.body).back().moves) {
      const Buffer& to = plan_.buffers[move.to];
      if (to.kind == Buffer::Kind::output) expect(graph_.body.results[to.index], move.to);
    }
  }

 private:
  static void demand(bool holds, Value value, std::string_view problem) {
    if (!holds) rt::internal_error(fmt::format("in the buffer plan, %{} {}", rt::index_of(value), problem));
  }

  void expect(Value value, BufferId id) {
    demand(std::ranges::count(held_[id], value) != 0, value, "is not in the buffer where it is wanted");
  }
  void expect(Value value) {
    if (schedule_.stored[value]) expect(value, plan_.buffer_of[value]);
  }
  void define(Value value) { held_[plan_.buffer_of[value]] = {value}; }

  void write(Value value, BufferId id, bool may_be_variable = false) {
    const Buffer& buffer = plan_.buffers[id];
    demand(buffer.kind != Buffer::Kind::input && (may_be_variable || buffer.kind != Buffer::Kind::variable), value,
           "is written to memory that must not change");
    demand(buffer.dtype == graph_.dtype(value) && buffer.elements == graph_.shape(value).elements(), value,
           "does not fit its buffer");
    held_[id] = {value};
  }

  // `result` is told each of the region's results once the last moves are made.
  void check(const rt::Region& region, absl::FunctionRef<void(size_t, Value)> result) {
    const std::vector<Step>& steps = schedule_.regions.at(&region).steps;
    for (size_t i = 0; i <= steps.size(); ++i) {
      const StepPlan& planned = plan_.steps_of(region)[i];
      if (i < steps.size()) {
        for (const Read& read : steps[i].reads) expect(read.value);
        make_moves(planned);
        check_step(steps[i]);
      } else {
        for (const Value value : region.results) expect(value);
        make_moves(planned);
        for (size_t k = 0; k < region.results.size(); ++k) result(k, region.results[k]);
      }
      for (const BufferId id : planned.freed) held_.erase(id);
    }
  }

  void make_moves(const StepPlan& planned) {
    for (const Move& move : planned.moves) {
      if (move.purpose == Move::Purpose::reading) held_[move.from].push_back(move.value);
      if (move.kind != Move::Kind::fill) expect(move.value, move.from);
      if (move.kind == Move::Kind::stay) continue;
      const rt::Values source = held_[move.from], target = held_[move.to];
      write(move.value, move.to, move.purpose == Move::Purpose::assignment || move.purpose == Move::Purpose::update);
      if (move.kind != Move::Kind::fill) held_[move.to] = source;
      if (move.kind != Move::Kind::trade) continue;
      demand(plan_.buffers[move.from].kind == Buffer::Kind::scratch, move.value, "trades memory that is not Gyre's");
      held_[move.from] = target;
    }
  }

  void check_step(const Step& step) {
    if (step.kind == Step::Kind::kernel) return check_kernel(step);
    const rt::Node& node = *step.node;
    if (node.op == Op::while_loop) return check_loop(step);
    if (node.op == Op::switch_case) return check_branch(node);
    if (step.kind == Step::Kind::alias) {
      expect(node.operands[0], plan_.buffer_of[node.result()]);
      held_[plan_.buffer_of[node.result()]].push_back(node.result());
    } else if (node.op != Op::read_variable) {
      for (const Value result : node.results) write(result, plan_.buffer_of[result]);
    }
  }

  void check_kernel(const Step& step) {
    for (const Statement& statement : step.statements) {
      if (!statement.kept) continue;
      const BufferId id = plan_.buffer_of[statement.target];
      if (statement.update != nullptr) {
        expect(statement.update->operands[0], id);
        write(statement.target, id, true);
      }
      for (const Read& read : step.reads) {
        const bool is_aligned = !statement.is_partial() && read.access == (statement.inner ? at_inner : at_outer);
        demand(plan_.buffer_of[read.value] != id || is_aligned || read.access == consumed, read.value,
               "is overwritten while it is being read");
      }
      if (statement.update != nullptr) continue;
      // What its earlier parts wrote must still be there.
      if (statement.place != nullptr && !begun_.insert(statement.target).second) expect(statement.target);
      write(statement.target, id);
    }
  }

  void keep_common(const Contents& other) {
    for (auto& [id, values] : held_) {
      const auto theirs = other.find(id);
      const auto differs = [&](Value value) {
        return theirs == other.end() || std::ranges::count(theirs->second, value) == 0;
      };
      values.erase(std::remove_if(values.begin(), values.end(), differs), values.end());
    }
  }

  void check_loop(const Step& step) {
    const LoopParts loop(*step.node);
    const rt::Values& results = loop.node.results;
    const auto expect_carried = [&](size_t i, Value value) {
      if (i < loop.carries && plan_.layout_of(results[i]) == nullptr) expect(value, plan_.buffer_of[results[i]]);
    };
    for (size_t i = 0; i < results.size(); ++i) {
      if (i < loop.carries) expect_carried(i, loop.initial(i));
      write(results[i], plan_.buffer_of[results[i]]);
    }
    const Contents before = held_;
    for (const rt::Region& region : loop.node.regions) {
      define(region.parameters[0]);
      for (size_t i = 0; i < loop.carries; ++i) held_[plan_.buffer_of[results[i]]].push_back(region.parameters[i + 1]);
    }
    if (loop.condition != nullptr) check(*loop.condition, [](size_t, Value) {});
    for (const Value result : results) expect(result, plan_.buffer_of[result]);
    check(loop.body, expect_carried);
    keep_common(before);
    for (const Read& read : step.reads) {
      if (read.access != consumed) expect(read.value);  // by the next trip
    }
    for (size_t i = 0; i < results.size(); ++i) i < loop.carries ? define(results[i]) : expect(results[i]);
  }

  void check_branch(const rt::Node& node) {
    const Contents before = held_;
    Contents common = before;
    for (const rt::Region& arm : node.regions) {
      held_ = before;
      check(arm, [&](size_t i, Value value) {
        if (plan_.layout_of(node.results[i]) == nullptr) expect(value, plan_.buffer_of[node.results[i]]);
      });
      keep_common(common);
      common = held_;
    }
    for (const Value result : node.results) write(result, plan_.buffer_of[result]);
  }

  const rt::Graph& graph_;
  const Schedule& schedule_;
  const BufferPlan& plan_;
  Contents held_;
  absl::flat_hash_set<Value> begun_;
};

}  // namespace

void verify(const rt::Graph& graph, const Schedule& schedule, const BufferPlan& plan) {
  BufferVerifier(graph, schedule, plan).run();
}

}  // namespace gyre::compiler
