#include "jit/schedule/print.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "runtime/format.h"

namespace gyre::compiler {
namespace {

class SchedulePrinter {
 public:
  SchedulePrinter(const rt::Graph& graph, const Schedule& schedule, const ScheduleNotes& notes)
      : graph_(graph), schedule_(schedule), notes_(notes) {}

  std::string run() && {
    region(graph_.body, "schedule");
    return std::move(text_);
  }

 private:
  template <class Items, class Show>
  static std::string listed(const Items& items, Show show) {
    return absl::StrJoin(items, ", ", [&](std::string* out, const auto& item) { *out += show(item); });
  }

  void lines(const std::string& text) {
    for (const auto line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
      text_.append(indent_, ' ').append(line.data(), line.size()).push_back('\n');
    }
  }

  static std::string name(Value value) { return fmt::format("%{}", rt::index_of(value)); }

  std::string definitions(rt::ValueSpan values) const {
    return listed(values, [&](Value value) {
      return fmt::format("{}: {}{}", name(value), graph_.type(value), notes_.after_definition(value));
    });
  }

  // A lazy value is spelled out, since it is computed here.
  std::string formulas(rt::ValueSpan values) const {
    return listed(values, [&](Value value) {
      const rt::Node* node = schedule_.defined[value];
      return schedule_.stored[value] || node == nullptr || node->op == rt::Op::constant ? name(value) : call(*node);
    });
  }

  std::string call(const rt::Node& node) const {
    return fmt::format("{}({})", rt::info(node.op).name, node.regions.empty() ? formulas(node.operands) : names(node));
  }
  static std::string names(const rt::Node& node) { return listed(node.operands, name); }

  static std::string source_of(const rt::Node& node) {
    return node.where.is_known() ? "  ; " + rt::to_string(node.where) : "";
  }

  void region(const rt::Region& region, std::string_view title) {
    lines(fmt::format("{}({}) {{", title, definitions(region.parameters)));
    indent_ += 2;
    const std::vector<Step>& steps = schedule_.regions.at(&region).steps;
    for (size_t i = 0; i <= steps.size(); ++i) {
      lines(notes_.before_step(region, i));
      if (i == steps.size()) {
        lines("give " + formulas(region.results));
      } else {
        steps[i].kind == Step::Kind::kernel ? kernel(steps[i]) : node(*steps[i].node);
      }
      lines(notes_.after_step(region, i));
    }
    indent_ -= 2;
    lines("}");
  }

  void node(const rt::Node& node) {
    lines(fmt::format("{}{}{}{}", definitions(node.results), node.results.empty() ? "" : " = ", call(node),
                      source_of(node)));
    indent_ += 2;
    for (size_t i = 0; i < node.regions.size(); ++i) {
      region(node.regions[i], node.op != rt::Op::while_loop ? fmt::format("case {}", i)
                              : i == 0                      ? "body"
                                                            : "condition");
    }
    indent_ -= 2;
  }

  void kernel(const Step& step) {
    const auto read = [](const Read& each) {
      return name(each.value) + ((each.access & anywhere) != 0 ? " anywhere" : "") + (each.last ? " last" : "");
    };
    lines(fmt::format("kernel over {}{}{}{}", step.domain.extents,
                      step.domain.reduced == 0 ? "" : fmt::format(" reduced to {}", step.domain.outer().extents),
                      step.reads.empty() ? "" : ", reads ", listed(step.reads, read)));
    indent_ += 2;
    for (const Statement& statement : step.statements) {
      const rt::Node& node = *schedule_.defined[statement.target];
      const bool is_part = statement.place != nullptr;
      lines(fmt::format("{}{} = {}{}", is_part ? "part of " : "",
                        statement.kept ? definitions({statement.target}) : name(statement.target),
                        is_part ? formulas({statement.source}) : call(node), source_of(node)));
    }
    indent_ -= 2;
  }

  const rt::Graph& graph_;
  const Schedule& schedule_;
  const ScheduleNotes& notes_;
  std::string text_;
  size_t indent_ = 0;
};

}  // namespace

std::string to_string(const rt::Graph& graph, const Schedule& schedule, const ScheduleNotes& notes) {
  return SchedulePrinter(graph, schedule, notes).run();
}

}  // namespace gyre::compiler
