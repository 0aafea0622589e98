#include "frontend/trace/trace.h"

#include <fmt/format.h>

#include <atomic>

#include "frontend/trace/rewrite.h"
#include "runtime/faults.h"
#include "runtime/format.h"
#include "runtime/memory/shared_constants.h"

namespace gyre::frontend {
namespace {

uint64_t new_scope_id() {
  static std::atomic<uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace

Trace::Trace(std::string name, bool may_create_variables)
    : outer_(this_thread.trace),
      may_create_variables_(may_create_variables),
      builder_(std::move(name)),
      scopes_{new_scope_id()} {
  this_thread.trace = this;
}

Trace::~Trace() { this_thread.trace = outer_; }

bool Trace::can_use(const Content& content) const {
  const Symbol* symbol = content.symbol();
  if (symbol == nullptr) return content.is_concrete();
  const auto depth = static_cast<size_t>(symbol->scope.depth);
  return depth < scopes_.size() && scopes_[depth] == symbol->scope.id;
}

rt::Value Trace::value_of(const Content& content, rt::Location where) {
  if (!can_use(content)) throw_unusable(content, where);
  return unchecked_value_of(content);
}

rt::Value Trace::value_of(const Tensor& tensor, rt::Location where) { return value_of(read(tensor), where); }

rt::Value Trace::unchecked_value_of(const Content& content) {
  return content.is_concrete() ? constant(content.array()) : content.symbol()->value;
}

Content Trace::content_of(rt::Value value, rt::Location where) {
  if (const rt::Array* array = builder_.constant_of(value)) {
    note_made(*array);
    return Content(*array);
  }
  return Content(Symbol{.type = builder_.type(value), .value = value, .scope = scope(), .where = where});
}

Tensor Trace::tensor_of(rt::Value value, rt::Location where) { return detail::Access::make(content_of(value, where)); }

// Constants go to the outermost region, where they serve every region, even one that has closed.
rt::Value Trace::add_constant(rt::Array array) {
  return builder_.add_at(0, {.op = rt::Op::constant, .attributes = rt::Literal{std::move(array)}}).front();
}

rt::Value Trace::constant(const rt::Array& array) {
  const auto [entry, is_capture] = constants_.try_emplace(Content(array).header(), Constant{array});
  if (entry->second.value == rt::Value::none) {
    rt::Array frozen = array.is_borrowed() ? rt::share_constant(array) : array;
    if (is_capture) captures_.push_back(frozen);
    entry->second.value = add_constant(std::move(frozen));
  }
  return entry->second.value;
}

void Trace::note_made(const rt::Array& array) { constants_.try_emplace(Content(array).header(), Constant{array}); }

void Trace::note_captures(const std::vector<rt::Array>& arrays) {
  for (const rt::Array& array : arrays) constant(array);
}

rt::Value Trace::truth(bool which) {
  rt::Value& value = truths_[which ? 1 : 0];
  if (value == rt::Value::none) value = add_constant(rt::Array::scalar(which));
  return value;
}

rt::Value Trace::fresh_value(const Spec& type) {
  const OpenRegion discarded(*this);
  return builder_.parameter(type);
}

Content Trace::stand_in(Content original, const Spec& type, Scope scope) {
  const rt::Location where = original.is_concrete() ? rt::Location() : original.symbol()->where;
  return Content(Symbol{
      .type = type, .value = fresh_value(type), .scope = scope, .where = where, .stands_for = std::move(original)});
}

rt::Slot Trace::slot_of(const std::shared_ptr<VariableState>& variable, bool writes) {
  if (!slots_.contains(variable.get())) {
    externals_.variables.push_back({variable});
    slots_.emplace(variable.get(), builder_.add_variable(variable->type));
  }
  const rt::Slot slot = slots_.at(variable.get());
  externals_.variables[static_cast<size_t>(slot.index)].is_written |= writes;
  return slot;
}

rt::Slot Trace::slot_of(const std::shared_ptr<ListState>& list) {
  if (!slots_.contains(list.get())) {
    externals_.lists.resize(builder_.graph().lists.size());  // those that no one has named are local
    externals_.lists.push_back(list);
    slots_.emplace(list.get(), builder_.add_list(list->element));
  }
  return slots_.at(list.get());
}

rt::Slot Trace::add_local_list(const Spec& element) { return builder_.add_list(element); }

Recording Trace::finish(rt::Values results) {
  watcher_.check_complete();
  externals_.lists.resize(builder_.graph().lists.size());
  Recording recording{std::move(builder_).finish(std::move(results)), std::move(externals_), std::move(captures_),
                      std::move(demands_)};
  drop_unused_constants(recording.graph);
  return recording;
}

OpenRegion::OpenRegion(Trace& trace) : trace_(trace) {
  trace.scopes_.reserve(trace.scopes_.size() + 1);  // so that the two stacks grow together or not at all
  trace.builder_.open_region();
  trace.scopes_.push_back(new_scope_id());
}

OpenRegion::~OpenRegion() {
  if (is_open_) close({});
}

rt::Region OpenRegion::cut(rt::Values results) {
  rt::Region region = trace_.builder_.close_region(std::move(results));
  trace_.builder_.open_region();
  return region;
}

rt::Region OpenRegion::close(rt::Values results) {
  is_open_ = false;
  trace_.scopes_.pop_back();
  return trace_.builder_.close_region(std::move(results));
}

void throw_unusable(const Content& content, rt::Location where) {
  const Spec& type = content.type(where);
  if (content.symbol()->scope.id == 0) {
    throw TraceError(rt::error_message(
        "placeholder", fmt::format("this {} has no elements; pass it only to Function::concrete", type), where));
  }
  throw TraceError(rt::error_message(
      "escaped tensor",
      fmt::format("a traced {}{} is used outside the function, loop body or branch that made it. Return it from there, "
                  "assign it to a tensor that exists before an imperative loop or branch, or push it to a TensorArray",
                  type, made_at(content)),
      where));
}

}  // namespace gyre::frontend
