// Finds the chains of values that can live in one buffer, one after another, and how each carry reaches its next trip.
// These are only plans: lowering knows who holds each buffer, and copies where a plan does not hold.
#include <algorithm>

#include "jit/schedule/schedule.h"

namespace gyre::compiler {
namespace {

using rt::Node;
using rt::Op;
using rt::Value;

class ReusePlanner {
 public:
  ReusePlanner(const rt::Graph& graph, Schedule& schedule)
      : schedule_(schedule), first_step_(graph), last_read_(graph) {}

  void plan(const rt::Region& region) {
    for (const Value parameter : region.parameters) first_step_[parameter] = {&region, nullptr};
    for (const Step& step : schedule_.regions.at(&region).steps) {
      for (const Statement& statement : step.statements) {
        if (first_step_[statement.target].step == nullptr) first_step_[statement.target] = {&region, &step};
      }
      for (const Read& read : step.reads) {
        if (first_step_[read.value].region == &region) last_read_[read.value] = &step;
      }
      if (step.node == nullptr) continue;
      const Node& node = *step.node;
      for (const Value result : node.results) first_step_[result] = {&region, &step};
      for (const rt::Region& inner : node.regions) plan(inner);
      if (node.op == Op::while_loop) {
        plan_loop(LoopParts(node));
      } else if (node.op == Op::switch_case) {
        plan_branch(node);
      } else if (step.kind != Step::Kind::node) {
        link(node.result(), node.operands[0]);
        schedule_.updated[node.result()] |= step.kind == Step::Kind::update;
      }
    }
  }

 private:
  struct Definition {
    const rt::Region* region = nullptr;
    const Step* step = nullptr;
  };

  void link(Value value, Value earlier) {
    if (!schedule_.stored[earlier]) return;
    schedule_.continues[value] = earlier;
    schedule_.updated[value] |= schedule_.updated[earlier];
  }

  // The start of a value's chain within a region, or the outer value that the chain continues.
  Value head_of(Value value, const rt::Region& region) const {
    while (first_step_[value].region == &region && schedule_.continues[value] != Value::none) {
      value = schedule_.continues[value];
    }
    return value;
  }

  void plan_branch(const Node& node) {
    for (size_t i = 0; i < node.results.size(); ++i) {
      for (const rt::Region& region : node.regions) {
        const Value head = head_of(region.results[i], region);
        const bool is_updated = schedule_.updated[region.results[i]];
        const bool is_better = is_updated || schedule_.continues[node.results[i]] == Value::none;
        if (first_step_[head].region != &region && is_better) link(node.results[i], head);
        schedule_.updated[node.results[i]] |= is_updated;
      }
    }
  }

  void plan_loop(const LoopParts& loop) {
    const rt::Values& results = loop.node.results;
    std::vector<bool> gives_pointer(loop.carries);
    for (size_t i = 0; i < loop.carries; ++i) {
      const Value next = loop.body.results[i];
      const auto from =
          static_cast<size_t>(std::find(loop.body.parameters.begin() + 1, loop.body.parameters.end(), next) -
                              (loop.body.parameters.begin() + 1));
      if (from == loop.carries || gives_pointer[from] || loop.body.results[from] == next) continue;
      gives_pointer[from] = true;
      schedule_.carry_mode[results[i]] = CarryMode::moved;
    }
    for (size_t i = 0; i < loop.carries; ++i) {
      CarryMode& mode = schedule_.carry_mode[results[i]];
      if (mode == CarryMode::moved) continue;
      mode = !gives_pointer[i] && can_overwrite(loop, i) ? CarryMode::in_place : CarryMode::swapped;
      if (mode != CarryMode::in_place) continue;
      schedule_.updated[results[i]] = schedule_.updated[loop.body.results[i]];
      link(results[i], loop.initial(i));
    }
  }

  // Whether a carry's old value is finished with by the time that its next one starts to be written.
  bool can_overwrite(const LoopParts& loop, size_t carry) const {
    const Value old = loop.parameter(carry);
    const Value head = head_of(loop.body.results[carry], loop.body);
    const Step* writer = first_step_[head].step;
    if (first_step_[head].region != &loop.body || writer == nullptr) return true;
    if (std::ranges::find(loop.body.results, old) != loop.body.results.end()) return false;
    const Step* reader = last_read_[old];
    if (reader != writer) return reader == nullptr || reader < writer;
    const auto* statement = std::ranges::find(writer->statements, head, &Statement::target);
    return statement != writer->statements.end() && statement->place == nullptr &&
           writer->read_of(old)->access == (statement->inner ? at_inner : at_outer);
  }

  Schedule& schedule_;
  ValueMap<Definition> first_step_;
  ValueMap<const Step*> last_read_;  // in its own region
};

}  // namespace

void plan_memory_reuse(const rt::Graph& graph, Schedule& schedule) { ReusePlanner(graph, schedule).plan(graph.body); }

}  // namespace gyre::compiler
