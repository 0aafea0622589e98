#include "jit/kernel/placement.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <iterator>
#include <type_traits>
#include <utility>

#include "runtime/log.h"

namespace gyre::kir {

size_t Placement::Hash::operator()(const Instruction& instruction) const {
  static_assert(std::has_unique_object_representations_v<Instruction>);
  return absl::HashOf(std::string_view(reinterpret_cast<const char*>(&instruction), sizeof instruction));
}

Placement::Placement(const compiler::Target& target) : function_{.target = target} {
  constexpr int typical_size = 400;
  function_.instructions.reserve(typical_size);
  facts_.reserve(typical_size);
  shared_.reserve(typical_size);
  open(Kind::routine);
}

Value Placement::create(const Instruction& instruction, int depth) {
  const bool starts_chain = instruction.op == Op::carry && is_float(instruction.type.elem);
  function_.instructions.push_back(instruction);
  facts_.push_back({scopes_[depth].id, starts_chain ? 1 : 0});
  return static_cast<Value>(facts_.size() - 1);
}

Value Placement::constant(const Instruction& instruction) {
  auto [entry, is_new] = shared_.try_emplace(instruction);
  if (is_new) entry->second = create(instruction, 0);
  return entry->second;
}

Value Placement::pure(const Instruction& instruction) {
  auto [entry, is_new] = shared_.try_emplace(instruction);
  if (!is_new && is_open(entry->second)) return entry->second;

  int home = scopes_.back().floor, latest = 0;
  for (Value operand : instruction.operands) {
    if (operand == Value::none) continue;
    home = std::max(home, level(operand));
    latest = std::max(latest, lateness(operand));
  }
  const Value value = entry->second = create(instruction, home);
  if (latest > 0) facts_.back().lateness = latest + 1;
  scopes_[home].body.push_back(value);
  return value;
}

Value Placement::pinned(const Instruction& instruction) {
  check_operands(instruction);
  const Value value = create(instruction, depth());
  innermost().body.push_back(value);
  return value;
}

void Placement::check_operands(const Instruction& instruction) const {
  for (Value operand : instruction.operands) {
    if (operand != Value::none) level(operand);
  }
}

void Placement::note_exit(Value exit) {
  Value& first = extents_[innermost().id].first_exit;
  if (first == Value::none) first = exit;
}

Placement::Scope& Placement::innermost_routine() {
  return *std::find_if(scopes_.rbegin(), scopes_.rend(),
                       [](const Scope& scope) { return scope.kind == Kind::routine; });
}

Placement::Scope& Placement::open(Kind kind) {
  const int id = static_cast<int>(extents_.size()), inside = depth() + 1;
  const int parent = scopes_.empty() ? -1 : innermost().id;
  extents_.push_back({State::open, inside, parent, kind == Kind::routine ? id : extents_[parent].routine});
  Scope scope{.kind = kind, .id = id, .floor = inside, .loop = 0};
  if (kind == Kind::loop) {
    scope.floor = innermost().floor;
    scope.loop = inside;
  } else if (kind == Kind::branch) {
    scope.loop = innermost().loop;
  }
  scopes_.push_back(std::move(scope));
  if (kind == Kind::routine) {
    pinned({.op = Op::argument, .type = {Elem::i64}});
    innermost().frame = pinned({.op = Op::frame, .type = {Elem::i64}});
  }
  return innermost();
}

Placement::Scope Placement::close() {
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  extents_[scope.id].state = scope.kind == Kind::loop ? State::finished_loop : State::hidden;
  return scope;
}

void Placement::reopen(Scope scope) {
  extents_[scope.id].state = State::open;
  scopes_.push_back(std::move(scope));
}

void Placement::at_depth(int outer, absl::FunctionRef<void()> emit) {
  rt::ensure(outer >= 0 && outer <= depth(), "kernel IR: at_depth names a scope that is not open");
  std::vector<Scope> inner;
  while (depth() > outer) {
    inner.push_back(close());
    extents_[inner.back().id].state = State::hidden;
  }
  emit();
  rt::ensure(depth() == outer, "kernel IR: at_depth's code leaves a scope open");
  for (; !inner.empty(); inner.pop_back()) reopen(std::move(inner.back()));
}

int Placement::level(Value value) const {
  const Extent* extent = &extents_[facts_[index_of(value)].scope];
  for (bool is_carry = function_[value].op == Op::carry; extent->state == State::finished_loop; is_carry = false) {
    rt::ensure(is_carry || value < extent->first_exit, "kernel IR: a value from behind a loop's exit is used after it");
    extent = &extents_[extent->parent];
  }
  rt::ensure(extent->state == State::open, "kernel IR: a value is used outside its scope");
  return extent->depth;
}

bool Placement::is_in_routine(Value value, const Scope& routine) const {
  return extents_[facts_[index_of(value)].scope].routine == routine.id;
}

int Placement::lateness(Value value) const {
  const Facts& facts = facts_[index_of(value)];
  const Extent& extent = extents_[facts.scope];
  return extent.state == State::open && extent.depth >= scopes_.back().loop ? facts.lateness : 0;
}

}  // namespace gyre::kir
