// Checks the schedule against the graph: every step lists the stored values that its formulas reach, those are complete
// by then and not yet finished with, and effects keep their order.
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>

#include "jit/schedule/schedule.h"
#include "runtime/log.h"

namespace gyre::compiler {
namespace {

class ScheduleVerifier {
 public:
  ScheduleVerifier(const rt::Graph& graph, const Schedule& schedule)
      : graph_(graph), schedule_(schedule), missing_parts_(graph, 1) {}

  void check(const rt::Region& region) {
    for (const Value parameter : region.parameters) missing_parts_[parameter] = 0;
    absl::flat_hash_set<Value> finished;
    auto ordered = region.nodes.begin();
    const auto is_ordered = [](const rt::Node& node) { return !node.regions.empty() || rt::has_effect(node); };
    for (const Step& step : schedule_.regions.at(&region).steps) {
      for (const Read& read : step.reads) {
        demand(missing_parts_[read.value] == 0, read.value, "is read before it is complete");
        demand(!finished.contains(read.value), read.value, "is read after its last read");
        if (read.last) finished.insert(read.value);
      }
      step.kind == Step::Kind::kernel ? check_kernel(step) : check_node(step);
      if (step.kind != Step::Kind::node || !is_ordered(*step.node)) continue;
      ordered = std::find_if(ordered, region.nodes.end(), is_ordered);
      rt::ensure(ordered != region.nodes.end() && &*ordered++ == step.node, "the schedule reorders effects");
    }
    rt::ensure(std::none_of(ordered, region.nodes.end(), is_ordered), "the schedule drops an effect");
    for (const Value result : region.results) {
      if (!schedule_.stored[result]) continue;
      demand(missing_parts_[result] == 0 && !finished.contains(result), result, "is a result but is not at hand");
    }
  }

 private:
  static void demand(bool holds, Value value, std::string_view problem) {
    if (!holds) rt::internal_error(fmt::format("in the schedule, %{} {}", rt::index_of(value), problem));
  }

  void check_node(const Step& step) {
    for (const Value operand : step.node->operands) check_formula(operand, step, {});
    for (const rt::Region& inner : step.node->regions) check(inner);
    for (const Value result : step.node->results) missing_parts_[result] = 0;
  }

  void check_kernel(const Step& step) {
    for (size_t i = 0; i < step.statements.size(); ++i) {
      const Statement& statement = step.statements[i];
      const rt::Node& node = *schedule_.defined[statement.target];
      const auto earlier = absl::MakeConstSpan(step.statements).first(i);
      if (statement.place != nullptr) {
        if (begun_.insert(statement.target).second) missing_parts_[statement.target] = std::ssize(node.operands);
        check_formula(statement.source, step, earlier);
      } else {
        for (const Value operand : node.operands) check_formula(operand, step, earlier);
      }
      demand(--missing_parts_[statement.target] >= 0, statement.target, "is computed twice");
    }
  }

  void check_formula(Value value, const Step& step, absl::Span<const Statement> members) const {
    if (schedule_.stored[value]) {
      const bool is_member = std::ranges::find(members, value, &Statement::target) != members.end();
      demand(is_member || step.read_of(value) != nullptr, value, "is missing from a step's reads");
    } else if (const rt::Node* node = schedule_.defined[value]; node != nullptr && !is_empty(value)) {
      for (const Value operand : node->operands) check_formula(operand, step, members);
    }
  }

  bool is_empty(Value value) const { return graph_.shape(value).elements() == 0; }

  const rt::Graph& graph_;
  const Schedule& schedule_;
  ValueMap<int64_t> missing_parts_;
  absl::flat_hash_set<Value> begun_;
};

}  // namespace

void verify(const rt::Graph& graph, const Schedule& schedule) { ScheduleVerifier(graph, schedule).check(graph.body); }

}  // namespace gyre::compiler
