#include "runtime/memory/list.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "runtime/memory/memory.h"

namespace gyre::rt {

List::~List() { std::free(data); }

bool grow(List* list) noexcept {
  const int64_t stride = std::max<int64_t>(list->element_bytes, 1);
  const int64_t capacity = list->capacity == 0 ? std::max<int64_t>(256 / stride, 1) : 2 * list->capacity;
  if (capacity > max_array_bytes / stride) return false;
  const auto bytes = static_cast<size_t>(std::max<int64_t>(capacity * list->element_bytes, 1));
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (void* data = std::realloc(list->data, bytes)) {
      list->data = static_cast<std::byte*>(data);
      list->capacity = capacity;
      return true;
    }
    release_pooled_memory();
  }
  return false;
}

void list_push(List& list, const Array& element, Location where) {
  if (list.size == list.capacity && !grow(&list)) throw_list_out_of_memory({Op::list_push, where});
  std::memcpy(list.data + list.size++ * list.element_bytes, element.data(), element.bytes());
}

Array list_read(const List& list, const Spec& element, int64_t index, Location where) {
  const int64_t position = checked_index({Op::list_read, where}, index, list.size, 0);
  return Array::copy_of(list.data + position * list.element_bytes, element);
}

void list_write(List& list, int64_t index, const Array& element, Location where) {
  const int64_t position = checked_index({Op::list_write, where}, index, list.size, 0);
  std::memcpy(list.data + position * list.element_bytes, element.data(), element.bytes());
}

Array list_stack(const List& list, const Spec& element) {
  return Array::copy_of(list.data, {Shape{list.size} + element.shape, element.dtype});
}

}  // namespace gyre::rt
