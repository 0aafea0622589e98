#include "frontend/control/block.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include <algorithm>

#include "runtime/faults.h"
#include "runtime/format.h"

namespace gyre::frontend {
namespace {

constexpr uint64_t outside_any_trip = UINT64_MAX;
constexpr size_t max_open_guards = 12;

// What an arm gives for a variable that is dead there.
rt::Value filler(Trace& trace, Spec type) {
  for (int axis = 0; axis < type.shape.rank(); ++axis) type.shape[axis] = std::max<int64_t>(type.shape[axis], 0);
  return trace.builder().add(rt::Op::uninitialized, {}, rt::NewType::of(type.dtype, type.shape));
}

}  // namespace

Branching::Branching(Trace& trace, Watch::Kind kind, std::string_view construct, std::string name, rt::Location where)
    : trace_(trace), construct_(construct), name_(std::move(name)), where_(where), watch_(trace, kind) {}

Branching::Arm& Branching::arm_at(size_t position) {
  while (arms_.size() <= position) arms_.emplace_back().exits = {trace_.truth(true), trace_.truth(true)};
  return arms_[position];
}

void Branching::record_arm(size_t position, Callback<void()> body) {
  open_arm();
  const Exits exits = Block::record_arm(trace_, body);
  close_arm(position, exits, exits.active == trace_.truth(false));
}

void Branching::open_arm() { region_.emplace(trace_); }

void Branching::close_arm(size_t position, Exits exits, bool has_left) {
  watch_.check_replacements(construct_, where_);
  Assignments assigned = watch_.rewind();
  for (const std::optional<Content>& content : assigned) {
    if (content && content->is_defined() && !trace_.can_use(*content)) throw_unusable(*content, where_);
  }
  arm_at(position) = {region_->close({}), std::move(assigned), exits, has_left};
}

void Branching::add_skip(size_t position, Exits exits) {
  arm_at(position).exits = exits;
  arms_[position].has_left = true;
}

// What each arm leaves in a variable, or nothing if one that matters leaves it undefined.
std::optional<Column> Branching::column_of(size_t binding, uint64_t trip_start, Mismatches& mismatches) {
  const Tensor& tensor = *watch_.bindings()[binding].tensor;
  const bool dies_with_trip = trace_.watcher().was_born_since(tensor, trip_start);
  std::vector<Content> contents;
  const Spec* type = nullptr;
  for (const Arm& arm : arms_) {
    const bool is_assigned = binding < arm.assigned.size() && arm.assigned[binding];
    Content& content = contents.emplace_back(is_assigned ? *arm.assigned[binding] : read(tensor));
    if (!is_assigned && !trace_.can_use(content)) content = {};
    if (arm.has_left && dies_with_trip) continue;
    if (!content.is_defined()) return std::nullopt;
    if (type == nullptr) type = &content.type();
    mismatches.compare(*type, content.type(), [&] { return variable_holding(content); });
  }
  if (type == nullptr) return std::nullopt;
  Column column;
  for (const Content& content : contents) {
    const bool fits = content.is_defined() && Mismatches::fits(*type, content.type());
    column.push_back(fits ? trace_.unchecked_value_of(content) : filler(trace_, *type));
  }
  return column;
}

Exits Branching::join(rt::Value selector, size_t arm_count, uint64_t trip_start) {
  arm_at(arm_count - 1);
  watch_.close();
  std::vector<Column> columns(2);
  for (const Arm& arm : arms_) {
    columns[0].push_back(arm.exits.running);
    columns[1].push_back(arm.exits.active);
  }
  std::vector<Tensor*> variables;
  Mismatches mismatches;
  for (size_t i = 0; i < watch_.bindings().size(); ++i) {
    Tensor* tensor = watch_.bindings()[i].tensor;
    if (tensor == nullptr) continue;
    if (std::optional<Column> column = column_of(i, trip_start, mismatches)) {
      columns.push_back(std::move(*column));
      variables.push_back(tensor);
    } else {
      assign(*tensor,
             Content::untraceable(fmt::format(
                 "it has a value on only some paths through the {} at {}; give it one before, or on every path",
                 construct_, rt::to_string(where_))));
    }
  }
  mismatches.raise(construct_, "a variable must have one type on every path, but these differ",
                   "Make them agree, with astype or broadcast_to", where_);

  rt::Node node{rt::Op::switch_case, {selector}, rt::Label{name_}, where_};
  for (Arm& arm : arms_) node.regions.push_back(std::move(arm.region));
  const rt::Values values = join_arms(trace_, std::move(node), columns);
  for (size_t i = 0; i < variables.size(); ++i) assign(*variables[i], trace_.content_of(values[i + 2], where_));
  return {values[0], values[1]};
}

Block::~Block() {
  while (!guards_.empty()) guards_.pop_back();  // innermost first
}

rt::Value Block::record_trip(Trace& trace, Callback<void()> body, std::optional<Callback<void()>> on_guard) {
  Block block(trace, trace.watcher().tick(), true);
  block.on_guard_ = on_guard;
  return block.record(body).running;
}

Exits Block::record_arm(Trace& trace, Callback<void()> body) {
  const Block* outer = this_thread.exit_target.block;
  return Block(trace, outer != nullptr ? outer->trip_start_ : outside_any_trip, false).record(body);
}

Exits Block::record(Callback<void()> body) {
  const ExitScope target({.in_loop = trip_start_ != outside_any_trip, .block = this});
  Exits exits{trace_.truth(true), trace_.truth(true)};
  if (const std::optional<ExitSignal> exit = catch_exit(body)) {
    exits = {exit->running != rt::Value::none ? exit->running : trace_.truth(!exit->is_break), trace_.truth(false)};
  }
  return close_guards(exits, is_trip_);
}

Exits Block::close_guards(Exits exits, bool ends_trip) {
  // At the end of a trip only a break still matters.
  const auto needed = [&](Exits both) { return ends_trip ? Exits{both.running, both.running} : both; };
  const rt::Value no = trace_.truth(false);
  for (; !guards_.empty(); guards_.pop_back()) {
    const auto& [rest, before] = guards_.back();
    rest->add_skip(0, needed({before.running == before.active ? no : before.running, no}));
    rest->close_arm(1, needed(exits), !ends_trip && exits.active == no);
    exits = rest->join(before.active, 2, trip_start_);
  }
  return exits;
}

// Closes the guards in the middle of the block. Their locals live on, so they become variables of the block.
Exits Block::merge_guards(Exits exits) {
  for (const Tensor* local : guards_.front().rest->watch().traced_survivors()) {
    replaced_.push_back(detail::Access::get(*local));
    trace_.watcher().backdate(*local, start_);
  }
  return close_guards(exits, false);
}

void Block::join_and_proceed(Trace& trace, Branching& branching, rt::Value selector, size_t arm_count) {
  Block* block = this_thread.exit_target.block;
  Exits exits = branching.join(selector, arm_count, block != nullptr ? block->trip_start_ : outside_any_trip);
  if (block == nullptr || exits.active == trace.truth(true)) return;
  if (exits.active == trace.truth(false)) throw_exit({.running = exits.running});

  if (const auto on_guard = std::exchange(block->on_guard_, std::nullopt)) (*on_guard)();
  if (block->guards_.size() == max_open_guards) exits = block->merge_guards(exits);
  auto rest = std::make_unique<Branching>(trace, Watch::Kind::guard, "break or continue", "", branching.where());
  rest->open_arm();
  block->guards_.push_back({std::move(rest), exits});
}

void throw_exit(const ExitSignal& signal) {
  ++this_thread.pending_exits;
  throw signal;
}

std::optional<ExitSignal> catch_exit(Callback<void()> body) {
  const int before = this_thread.pending_exits;
  const absl::Cleanup restore = [&] { this_thread.pending_exits = before; };
  std::optional<ExitSignal> exit;
  try {
    body();
  } catch (const ExitSignal& signal) {
    exit = signal;
  }
  if (this_thread.pending_exits != before + (exit ? 1 : 0)) {
    throw TraceError(
        rt::error_message("break_ or continue_", "a catch (...) in the loop's body swallowed it; rethrow there", {}));
  }
  return exit;
}

}  // namespace gyre::frontend
