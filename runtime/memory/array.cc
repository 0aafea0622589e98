#include "runtime/memory/array.h"

#include <gyre/error.h>

#include <cstring>
#include <memory>
#include <new>

#include "runtime/format.h"
#include "runtime/log.h"
#include "runtime/memory/memory.h"

namespace gyre::rt {
namespace {

Array::Header* new_header(const Spec& type, int64_t elements, size_t own_bytes) {
  const Block block = allocate_block(sizeof(Array::Header) + own_bytes);
  void* data = static_cast<Array::Header*>(block.data) + 1;
  return new (block.data) Array::Header{1, data, elements, type, nullptr, nullptr, block.size_class, false};
}

int64_t checked_elements(const Spec& type) {
  if (!within_size_limit(type)) {
    throw LimitError(fmt::format("a tensor of type {} is past the limit of {} bytes", type, max_array_bytes));
  }
  int64_t elements = 1;
  for (const int64_t size : type.shape) {
    if (size < 0) throw ShapeError(fmt::format("a tensor cannot have shape {}: give sizes of 0 or more", type.shape));
    elements *= size;
  }
  return elements;
}

}  // namespace

size_t byte_size(const Spec& type) { return static_cast<size_t>(checked_elements(type)) * size_of(type.dtype); }

Array Array::allocate(const Spec& type) { return allocate(type, checked_elements(type)); }

Array Array::allocate(const Spec& type, int64_t elements) {
  return adopt(new_header(type, elements, static_cast<size_t>(elements) * size_of(type.dtype)));
}

Array Array::zeros(const Spec& type) {
  Array array = allocate(type);
  std::memset(array.mutable_data(), 0, array.bytes());
  return array;
}

Array Array::copy_of(const void* data, const Spec& type) {
  Array array = allocate(type);
  if (array.size() != 0) std::memcpy(array.mutable_data(), data, array.bytes());
  return array;
}

Array Array::borrow(const void* data, const Spec& type, std::function<void()> deleter) {
  Array array = adopt(new_header(type, checked_elements(type), 0));
  array.header_->foreign = true;
  if (array.size() != 0) array.header_->data = const_cast<void*>(data);  // an empty buffer may be null
  if (deleter) array.header_->deleter = new std::function<void()>(std::move(deleter));
  return array;
}

bool Array::is_unique() const {
  const auto alone = [](const Header* header) {
    return header->references.load(std::memory_order_acquire) == 1 && !header->foreign;
  };
  return alone(header_) && (header_->base == nullptr || alone(header_->base));
}

void Array::make_unique() {
  if (!is_unique()) *this = copy_of(data(), type());
}

Array Array::reshaped(const Shape& shape) const {
  if (shape == this->shape()) return *this;
  Header* view = new_header({shape, dtype()}, size(), 0);
  view->data = header_->data;
  view->base = header_->base != nullptr ? header_->base : header_;
  view->base->references.fetch_add(1, std::memory_order_relaxed);
  return adopt(view);
}

void Array::drop(Header* header) noexcept {
  // The only holder has no one to race with, and skips the locked instruction.
  if (header->references.load(std::memory_order_acquire) != 1 &&
      header->references.fetch_sub(1, std::memory_order_acq_rel) != 1) {
    return;
  }
  if (header->base != nullptr) drop(header->base);
  if (const std::unique_ptr<std::function<void()>> deleter{header->deleter}) (*deleter)();
  free_block({header, header->size_class});
}

int64_t to_integer(const Array& scalar) {
  if (scalar.dtype() == i64) return *scalar.data<int64_t>();
  if (scalar.dtype() == i32) return *scalar.data<int32_t>();
  ensure(scalar.dtype() == boolean, "not an integer");
  return *scalar.data<uint8_t>();
}

}  // namespace gyre::rt
