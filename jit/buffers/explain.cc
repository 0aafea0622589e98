#include "jit/buffers/explain.h"

#include <string>
#include <string_view>

#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

std::string_view aim_of(Move::Purpose purpose) {
  switch (purpose) {
    case Move::Purpose::assignment:
      return "into the Variable";
    case Move::Purpose::reading:
      return "out of the Variable";
    case Move::Purpose::update:
      return "before it changes a part";
    case Move::Purpose::next_trip:
      return "to carry them to the next trip";
    case Move::Purpose::row:
      return "into its stacked output";
    case Move::Purpose::output:
      return "into the function's result";
    case Move::Purpose::branch_result:
      return "into its result, on one side";
    case Move::Purpose::first_trip:
      return "to start a carried value";
  }
  return "";
}

std::string obstacle_to(const Move& move, const Buffer& from, std::optional<const rt::Node*> later_reader) {
  if (move.purpose == Move::Purpose::assignment) return "it is not a small update that is assigned at once";
  if (move.purpose == Move::Purpose::reading) return "it is assigned while the value read is still needed";
  if (from.kind == Buffer::Kind::input) return "the caller's array must not change";
  if (from.kind == Buffer::Kind::variable) return "the update of the Variable is not assigned at once";
  if (!later_reader) return "it was made in other memory";
  if (*later_reader == nullptr) return "the original is a result of the function";
  if (*later_reader == move.node) return "the original is still needed meanwhile";
  return fmt::format("the original is still needed by the {}", name_of(**later_reader));
}

}  // namespace

void explain_move(const Schedule& schedule, const BufferPlan& plan, const CompileOptions& options, const Move& move,
                  const rt::Node* loop, std::optional<const rt::Node*> later_reader) {
  const Buffer& from = plan.buffers[move.from];
  const rt::Node* node = move.node != nullptr ? move.node : schedule.defined[move.value];
  if (node == nullptr) return;
  if (move.kind == Move::Kind::stay && move.purpose == Move::Purpose::update) remark(options, *node, "writes in place");
  if (from.elements <= max_register_elements) return;  // no more than the store of a few registers

  const int64_t bytes = from.elements * static_cast<int64_t>(size_of(from.dtype));
  if (move.kind == Move::Kind::stay && move.purpose == Move::Purpose::next_trip) {
    remark(options, *node, "carries {} bytes in place", bytes);
  } else if (move.kind == Move::Kind::trade) {
    remark(options, *node, "alternates between two buffers of {} bytes", bytes);
  } else if (move.kind == Move::Kind::copy) {
    remark(options, *node, "copies {} bytes {}, {}, because {}", bytes, how_often(*node, loop), aim_of(move.purpose),
           obstacle_to(move, from, later_reader));
  }
}

}  // namespace gyre::compiler
