#include "frontend/trace/watcher.h"

#include <algorithm>

#include "frontend/trace/trace.h"
#include "runtime/faults.h"

namespace gyre::frontend {

Frame::Frame(Trace& trace, Kind kind)
    : trace_(trace), kind_(kind), scope_(trace.scope()), opened_(trace.watcher().tick()) {
  trace.watcher().frames_.push_back(this);
  open_frames.fetch_add(1, std::memory_order_relaxed);
}

Assignments Frame::rewind() {
  Assignments assigned(bindings_.size());
  for (size_t i = 0; i < bindings_.size(); ++i) {
    Binding& binding = bindings_[i];
    if (binding.saved) assigned[i] = detail::Access::exchange(*binding.tensor, *std::exchange(binding.saved, {}));
  }
  return assigned;
}

void Frame::close() noexcept {
  if (!std::exchange(is_open_, false)) return;
  for (Binding& binding : bindings_) {
    if (binding.saved) detail::Access::exchange(*binding.tensor, *std::exchange(binding.saved, {}));
  }
  Watcher& watcher = trace_.watcher();
  watcher.frames_.pop_back();
  if (!watcher.is_active()) watcher.births_.clear();
  open_frames.fetch_sub(1, std::memory_order_relaxed);
}

Binding* Frame::find(const Tensor& tensor) {
  const auto found = positions_.find(&tensor);
  return found == positions_.end() ? nullptr : &bindings_[found->second];
}

Binding& Frame::bind(const Tensor& tensor) {
  if (Binding* binding = find(tensor)) return *binding;
  // Only a tensor that the program assigns to is ever written through this pointer.
  bindings_.push_back({.tensor = const_cast<Tensor*>(&tensor)});
  positions_.emplace(&tensor, bindings_.size() - 1);
  return bindings_.back();
}

void Frame::check_replacements(std::string_view construct, rt::Location where, int64_t excused) const {
  trace_.watcher().check_complete();
  if (losses_ <= excused || !has_survivors()) return;
  throw TraceError(rt::error_message(construct,
                                     "the body replaces or grows a container of tensors, and a trace can follow only "
                                     "assignments. Assign to the elements, name the container in the loop's `include`, "
                                     "or collect values in a TensorArray",
                                     where));
}

bool Frame::has_survivors() const {
  return std::ranges::any_of(trace_.watcher().births_, [&](const auto& birth) { return birth.second >= opened_; });
}

std::vector<const Tensor*> Frame::traced_survivors() const {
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
  for (size_t i = frames_.size(); i-- > 0 && birth < frames_[i]->opened_;) {
    Frame& frame = *frames_[i];
    const bool counts = frame.kind_ == Frame::Kind::loop || frame.kind_ == Frame::Kind::branch;
    if (counts && !std::exchange(counted, true)) ++frame.losses_;
    if (Binding* binding = frame.find(tensor)) {
      binding->tensor = nullptr;
      binding->saved.reset();
      frame.positions_.erase(&tensor);
    }
  }
}

void Watcher::note_assignment(const Tensor& tensor) noexcept try {
  if (!is_active() || was_born_since(tensor, frames_.back()->opened_)) return;
  ++frames_.back()->assignments_;
  Binding& binding = frames_.back()->bind(tensor);
  if (!binding.saved) binding.saved = detail::Access::get(tensor);
} catch (const std::exception&) {
  failure_ = std::current_exception();
}

void Watcher::note_question(const Tensor& tensor) noexcept try {
  Frame& outermost = *frames_.front();
  if (outermost.kind_ == Frame::Kind::function && !was_born_since(tensor, outermost.opened_)) {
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
  return read_through(tensor, birth_of(tensor), frames_.size());
} catch (const std::exception&) {
  failure_ = std::current_exception();
  return detail::Access::get(tensor);
}

// What the tensor means inside the outermost `frames` frames.
Content Watcher::read_through(const Tensor& tensor, uint64_t birth, size_t frames) {
  if (frames == 0 || birth >= frames_[frames - 1]->opened_) return detail::Access::get(tensor);
  Frame& frame = *frames_[frames - 1];
  if (const Binding* binding = frame.find(tensor)) {
    if (binding->saved) return detail::Access::get(tensor);
    if (binding->stand_in.is_defined()) return binding->stand_in;
  }
  Content outside = read_through(tensor, birth, frames - 1);
  if (frame.kind_ == Frame::Kind::sealed) return frame.bind(tensor).stand_in = std::move(outside);
  if (frame.kind_ != Frame::Kind::loop || !trace_.can_use(outside)) return outside;
  const Spec type = outside.type();
  return frame.bind(tensor).stand_in = trace_.stand_in(std::move(outside), type, frame.scope_);
}

bool Watcher::follows(const void* address) const {
  const auto is_inside = [&](const auto* object) {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(object) < sizeof(*object);
  };
  return births_.contains(static_cast<const Tensor*>(address)) || is_inside(&trace_) ||
         std::ranges::any_of(frames_, is_inside);
}

void Watcher::check_complete() const {
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace gyre::frontend
