#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <array>

#include "jit/buffers/plan.h"
#include "jit/schedule/print.h"

namespace gyre::compiler {

std::string to_string(const rt::Graph& graph, const Schedule& schedule, const BufferPlan& plan) {
  const auto name = [&](BufferId id) {
    static constexpr std::array kinds = {"b", "input", "output", "variable", "row"};
    const Buffer& buffer = plan.buffers[id];
    const bool is_callers = buffer.kind != Buffer::Kind::scratch && buffer.kind != Buffer::Kind::row;
    return fmt::format("{}{}", kinds.at(static_cast<size_t>(buffer.kind)), is_callers ? buffer.index : id);
  };
  // A small value is seldom in its buffer at all.
  const auto is_small = [&](BufferId id) { return plan.buffers[id].elements <= max_register_elements; };
  const auto line_of = [&](std::string_view verb, BufferIds ids) {
    ids.erase(std::remove_if(ids.begin(), ids.end(), is_small), ids.end());
    const auto append = [&](std::string* out, BufferId id) { *out += name(id); };
    return ids.empty() ? "" : fmt::format("{} {}\n", verb, absl::StrJoin(ids, ", ", append));
  };
  const auto home = [&](rt::Value value) -> std::string {
    const BufferId id = plan.buffer_of[value];
    if (plan.layout_of(value) != nullptr) return " in registers";
    return id == no_buffer || (is_small(id) && plan.buffers[id].kind == Buffer::Kind::scratch) ? "" : " in " + name(id);
  };
  const auto before = [&](const rt::Region& region, size_t step) {
    static constexpr std::array kinds = {"keep", "trade", "COPY", "fill"};
    static constexpr std::array purposes = {"assignment", "reading", "update",        "next trip",
                                            "row",        "output",  "branch result", "first trip"};
    std::string text;
    for (const Move& move : plan.steps_of(region)[step].moves) {
      const bool travels = move.kind == Move::Kind::copy || move.kind == Move::Kind::trade;
      const bool is_store = move.kind == Move::Kind::copy && is_small(move.to);
      const rt::Node* node = move.node != nullptr ? move.node : schedule.defined[move.value];
      text += fmt::format("{} %{} {} {}  ; {}{}\n", is_store ? "store" : kinds.at(static_cast<size_t>(move.kind)),
                          rt::index_of(move.value),
                          travels && !is_store ? fmt::format("from {} to", name(move.from)) : "in", name(move.to),
                          purposes.at(static_cast<size_t>(move.purpose)),
                          travels && node != nullptr ? " at " + rt::to_string(node->where) : "");
    }
    return text + line_of("pass the addresses of", plan.steps_of(region)[step].traded);
  };
  const auto after = [&](const rt::Region& region, size_t step) {
    return line_of("free", plan.steps_of(region)[step].freed);
  };
  return to_string(graph, schedule, ScheduleNotes{home, before, after});
}

}  // namespace gyre::compiler
