#include <fmt/format.h>
#include <gyre/tensor.h>

#include <algorithm>

#include "frontend/derivatives/eager_values.h"
#include "frontend/ops/support.h"
#include "frontend/tensor/apply.h"
#include "frontend/trace/trace.h"
#include "runtime/faults.h"
#include "runtime/format.h"

namespace gyre {
namespace frontend {
namespace {

bool may_be_watched() { return open_watches.load(std::memory_order_relaxed) != 0; }

Watcher* active_watcher() {
  if (!may_be_watched() || this_thread.trace == nullptr) return nullptr;
  Watcher& watcher = this_thread.trace->watcher();
  return watcher.is_active() ? &watcher : nullptr;
}

// An interrupted trace must hear of births and deaths too, or its addresses would go stale.
[[gnu::noinline]] void report_to_all(void (Watcher::*note)(const Tensor&) noexcept, const Tensor& tensor) {
  for (Trace* trace = this_thread.trace; trace != nullptr; trace = trace->outer()) (trace->watcher().*note)(tensor);
}

// Under a watcher a move is a copy, so that the source does not count as assigned.
Content take(Tensor& tensor) {
  Watcher* watcher = active_watcher();
  return watcher != nullptr ? watcher->read(tensor) : detail::Access::exchange(tensor, {});
}

// Out of line, so that the constructors need no stack frame when nothing watches.
[[gnu::noinline]] void copy_under_watch(Tensor& born, const Tensor& source) {
  report_to_all(&Watcher::note_birth, born);
  detail::Access::exchange(born, read(source));
}

[[gnu::noinline]] void move_under_watch(Tensor& born, Tensor& source) {
  report_to_all(&Watcher::note_birth, born);
  detail::Access::exchange(born, take(source));
}

void check_buffer(std::string_view function, const void* data, const Spec& type) {
  if (rt::byte_size(type) != 0 && data == nullptr) {
    throw ValueError(rt::error_message(function, fmt::format("the elements of a {} cannot be at null", type), {}));
  }
}

}  // namespace

Content read(const Tensor& tensor) {
  Watcher* watcher = active_watcher();
  return watcher != nullptr ? watcher->read(tensor) : detail::Access::get(tensor);
}

void assign(Tensor& tensor, Content content) {
  if (Watcher* watcher = active_watcher()) watcher->note_assignment(tensor);
  detail::Access::exchange(tensor, std::move(content));
}

rt::Array to_array(const Tensor& tensor, rt::Location where) {
  Content content = read(tensor);
  const Trace* trace = this_thread.trace;
  while (!content.is_concrete()) {
    if (trace == nullptr || !trace->can_use(content)) throw_unusable(content, where);
    Symbol& symbol = *content.symbol();
    if (!symbol.stands_for.is_defined()) {
      if (rt::Array array = EagerValues::read(*trace, symbol.value, where)) return array;
      throw TraceError(rt::error_message(
          "traced tensor",
          fmt::format("the elements of this {}{} are not known until the compiled function runs. Decide with if_, cond "
                      "or where, look with print, or pass the value as a C++ argument",
                      symbol.type, made_at(content)),
          where));
    }
    symbol.host_read = where;  // right, unless the loop turns out to assign the tensor
    content = symbol.stands_for;
  }
  return content.array();
}

}  // namespace frontend

Tensor::Tensor() noexcept {
  if (frontend::may_be_watched()) frontend::report_to_all(&frontend::Watcher::note_birth, *this);
}

Tensor::Tensor(const Tensor& other) noexcept {
  if (frontend::may_be_watched()) {
    frontend::copy_under_watch(*this, other);
  } else {
    detail::Access::exchange(*this, detail::Access::get(other));
  }
}

Tensor::Tensor(Tensor&& other) noexcept {
  if (frontend::may_be_watched()) {
    frontend::move_under_watch(*this, other);
  } else {
    content_ = std::exchange(other.content_, nullptr);
  }
}

Tensor::Tensor(const detail::Number& number) : Tensor(frontend::from_number(number, number.dtype)) {}

Tensor& Tensor::operator=(const Tensor& other) & noexcept {  // NOLINT(bugprone-unhandled-self-assignment)
  frontend::assign(*this, frontend::read(other));
  return *this;
}

Tensor& Tensor::operator=(Tensor&& other) & noexcept {
  frontend::assign(*this, frontend::take(other));
  return *this;
}

void Tensor::assign(const detail::Number& number) {
  const bool has_dtype = detail::Access::get(*this).is_defined();
  const DType kept = has_dtype ? frontend::dtype_beside(dtype(), number).value_or(number.dtype) : number.dtype;
  *this = frontend::from_number(number, frontend::holds(kept, number) ? kept : number.dtype);
}

Tensor::~Tensor() {
  if (frontend::may_be_watched()) frontend::report_to_all(&frontend::Watcher::note_death, *this);
  detail::Access::exchange(*this, {});
}

bool Tensor::is_defined() const noexcept {
  frontend::Watcher* watcher = frontend::active_watcher();
  if (watcher != nullptr && frontend::this_thread.single_traces == 0) {
    watcher->note_question(*this);
  }
  return detail::Access::get(*this).is_defined();
}

bool Tensor::is_traced() const noexcept {
  return detail::Access::get(*this).is_defined() && !frontend::read(*this).is_concrete();
}

const Spec& Tensor::spec() const {
  const rt::Array::Header* header = detail::Access::header(*this);
  return header != nullptr ? header->type : detail::Access::get(*this).type();
}

const Shape& Tensor::shape(std::source_location where) const {
  if (const Shape& sizes = partial_shape(); sizes.is_known()) return sizes;
  rt::last_shape_reader = where;
  return detail::Access::get(*this).symbol()->guarded_shape;
}

const void* Tensor::elements(std::optional<DType> dtype, std::source_location where) const {
  const rt::Array array = frontend::to_array(*this, where);
  if (dtype && *dtype != array.dtype()) {
    throw DTypeError(rt::error_message(
        "reading elements",
        fmt::format("the tensor is {}, not {}; ask for its own type, or convert it with astype", array.type(), *dtype),
        where));
  }
  return array.data();
}

const void* Tensor::only_element(DType dtype, std::source_location where) const {
  const void* element = elements(dtype, where);
  if (size() != 1) {
    throw ShapeError(rt::error_message(
        "item", fmt::format("a {} does not have exactly one element; index it, reduce it or use to_vector", spec()),
        where));
  }
  return element;
}

Tensor::operator bool() const { return item<bool>(std::source_location()); }

Tensor copy_from(const void* data, const Shape& shape, DType dtype) {
  frontend::check_buffer("copy_from", data, {shape, dtype});
  rt::Array array = rt::Array::copy_of(data, {shape, dtype});
  if (dtype == boolean) {
    for (uint8_t& byte : std::span(array.mutable_data<uint8_t>(), array.bytes())) byte = byte != 0 ? 1 : 0;
  }
  return frontend::from_array(std::move(array));
}

Tensor borrow(const void* data, const Shape& shape, DType dtype, std::function<void()> release) {
  frontend::check_buffer("borrow", data, {shape, dtype});
  if (reinterpret_cast<uintptr_t>(data) % size_of(dtype) != 0) {
    throw ValueError(rt::error_message(
        "borrow", fmt::format("{} elements must be aligned to {} bytes; use copy_from", dtype, size_of(dtype)), {}));
  }
  return detail::Access::make(frontend::Content(rt::Array::borrow(data, {shape, dtype}, std::move(release))));
}

Tensor detail::copy_counted(const void* data, size_t count, const Shape& shape, DType dtype) {
  if (rt::byte_size({shape, dtype}) != count * size_of(dtype)) {
    throw ShapeError(rt::error_message(
        "tensor", fmt::format("shape {} takes {} values, not {}", shape, shape.elements(), count), {}));
  }
  return copy_from(data, shape, dtype);
}

void detail::throw_unsigned_overflow(uint64_t value) {
  throw ValueError(
      fmt::format("{} does not fit i64, the widest integer dtype; for its bits, cast it to int64_t", value));
}

}  // namespace gyre
