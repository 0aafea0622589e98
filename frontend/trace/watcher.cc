#include "frontend/trace/watcher.h"

#include <algorithm>

#include "frontend/trace/trace.h"
#include "runtime/faults.h"

namespace gyre::frontend {

Watch::Watch(Trace& trace, Kind kind)
    : trace_(trace), kind_(kind), scope_(trace.scope()), opened_(trace.watcher().tick()) {
  trace.watcher().watches_.push_back(this);
  open_watches.fetch_add(1, std::memory_order_relaxed);
}

Assignments Watch::rewind() {
  Assignments assigned(bindings_.size());
  for (size_t i = 0; i < bindings_.size(); ++i) {
    Binding& binding = bindings_[i];
    if (binding.saved) assigned[i] = detail::Access::exchange(*binding.tensor, *std::exchange(binding.saved, {}));
  }
  return assigned;
}

void Watch::close() noexcept {
  if (!std::exchange(is_open_, false)) return;
  for (Binding& binding : bindings_) {
    if (binding.saved) detail::Access::exchange(*binding.tensor, *std::exchange(binding.saved, {}));
  }
  Watcher& watcher = trace_.watcher();
  watcher.watches_.pop_back();
  if (!watcher.is_active()) watcher.births_.clear();
  open_watches.fetch_sub(1, std::memory_order_relaxed);
}

Binding* Watch::find(const Tensor& tensor) {
  const auto found = positions_.find(&tensor);
  return found == positions_.end() ? nullptr : &bindings_[found->second];
}

Binding& Watch::bind(const Tensor& tensor) {
  if (Binding* binding = find(tensor)) return *binding;
  // Only a tensor that the program assigns to is ever written through this pointer.
  bindings_.push_back({.tensor = const_cast<Tensor*>(&tensor)});
  positions_.emplace(&tensor, bindings_.size() - 1);
  return bindings_.back();
}

void Watch::check_replacements(std::string_view construct, rt::Location where, int64_t excused) const {
  trace_.watcher().check_complete();
  if (losses_ <= excused || !has_survivors()) return;
  throw TraceError(rt::error_message(construct,
                                     "the body replaces or grows a container of tensors, and a trace can follow only "
                                     "assignments. Assign to the elements, name the container in the loop's `include`, "
                                     "or collect values in a TensorArray",
                                     where));
}

bool Watch::has_survivors() const {
  return std::ranges::any_of(trace_.watcher().births_, [&](const auto& birth) { return birth.second >= opened_; });
}

std::vector<const Tensor*> Watch::traced_survivors() const {
  std::vector<const Tensor*> survivors;
  for (const auto& [tensor, birth] : trace_.watcher().births_) {
    const Content content = detail::Access::get(*tensor);
    if (birth >= opened_ && !content.is_concrete() && trace_.can_use(content)) survivors.push_back(tensor);
  }
  std::ranges::sort(survivors, {}, [](const Tensor* tensor) { return detail::Access::get(*tensor).symbol()->value; });
  return survivors;
}

void Watcher::backdate(const Tensor& tensor, uint64_t time) {
  births_[&tensor] = time;
  note_assignment(tensor);
}

uint64_t Watcher::birth_of(const Tensor& tensor) const {
  const auto found = births_.find(&tensor);
  return found == births_.end() ? 0 : found->second;
}

void Watcher::note_birth(const Tensor& tensor) noexcept try {
  if (is_active()) births_[&tensor] = clock_;
} catch (const std::exception&) {
  failure_ = std::current_exception();
}

void Watcher::note_death(const Tensor& tensor) noexcept {
  const uint64_t birth = birth_of(tensor);
  births_.erase(&tensor);
  bool counted = false;
  for (size_t i = watches_.size(); i-- > 0 && birth < watches_[i]->opened_;) {
    Watch& watch = *watches_[i];
    const bool counts = watch.kind_ == Watch::Kind::loop || watch.kind_ == Watch::Kind::branch;
    if (counts && !std::exchange(counted, true)) ++watch.losses_;
    if (Binding* binding = watch.find(tensor)) {
      binding->tensor = nullptr;
      binding->saved.reset();
      watch.positions_.erase(&tensor);
    }
  }
}

void Watcher::note_assignment(const Tensor& tensor) noexcept try {
  if (!is_active() || was_born_since(tensor, watches_.back()->opened_)) return;
  ++watches_.back()->assignments_;
  Binding& binding = watches_.back()->bind(tensor);
  if (!binding.saved) binding.saved = detail::Access::get(tensor);
} catch (const std::exception&) {
  failure_ = std::current_exception();
}

void Watcher::note_question(const Tensor& tensor) noexcept try {
  Watch& outermost = *watches_.front();
  if (outermost.kind_ == Watch::Kind::function && !was_born_since(tensor, outermost.opened_)) {
    outermost.bind(tensor).was_asked = true;
  }
  const Content content = detail::Access::get(tensor);
  if (const Symbol* symbol = content.symbol(); symbol != nullptr && symbol->may_be_defined && !failure_) {
    throw TraceError(rt::error_message("is_defined", "only the run can tell, since " + symbol->why_undefined, {}));
  }
} catch (const std::exception&) {
  failure_ = std::current_exception();
}

Content Watcher::read(const Tensor& tensor) noexcept try {
  return read_through(tensor, birth_of(tensor), watches_.size());
} catch (const std::exception&) {
  failure_ = std::current_exception();
  return detail::Access::get(tensor);
}

// What the tensor means inside the outermost `depth` watches.
Content Watcher::read_through(const Tensor& tensor, uint64_t birth, size_t depth) {
  if (depth == 0 || birth >= watches_[depth - 1]->opened_) return detail::Access::get(tensor);
  Watch& watch = *watches_[depth - 1];
  if (const Binding* binding = watch.find(tensor)) {
    if (binding->saved) return detail::Access::get(tensor);
    if (binding->stand_in.is_defined()) return binding->stand_in;
  }
  Content outside = read_through(tensor, birth, depth - 1);
  if (watch.kind_ == Watch::Kind::sealed) return watch.bind(tensor).stand_in = std::move(outside);
  if (watch.kind_ != Watch::Kind::loop || !trace_.can_use(outside)) return outside;
  const Spec type = outside.type();
  return watch.bind(tensor).stand_in = trace_.stand_in(std::move(outside), type, watch.scope_);
}

bool Watcher::follows(const void* address) const {
  const auto is_inside = [&](const auto* object) {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(object) < sizeof(*object);
  };
  return births_.contains(static_cast<const Tensor*>(address)) || is_inside(&trace_) ||
         std::ranges::any_of(watches_, is_inside);
}

void Watcher::check_complete() const {
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace gyre::frontend
