#include "runtime/memory/list.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "runtime/memory/memory.h"

namespace gyre::rt {
namespace {

// The elements are in a block of the pool, so that a call's lists reuse the pages of the call before. The block begins
// with its own description.
void free_elements(std::byte* data) noexcept {
  if (data != nullptr) free_block(*reinterpret_cast<Block*>(data - block_alignment));
}

std::byte* allocate_elements(size_t bytes) {
  const Block block = allocate_block(block_alignment + bytes);
  return reinterpret_cast<std::byte*>(new (block.data) Block(block)) + block_alignment;
}

}  // namespace

List::~List() { free_elements(data); }

bool grow(List* list) noexcept {
  const int64_t stride = std::max<int64_t>(list->element_bytes, 1);
  const int64_t capacity = list->capacity == 0 ? std::max<int64_t>(256 / stride, 1) : 2 * list->capacity;
  if (capacity > max_array_bytes / stride) return false;
  try {
    std::byte* data = allocate_elements(static_cast<size_t>(capacity * list->element_bytes));
    std::copy_n(list->data, list->size * list->element_bytes, data);
    free_elements(std::exchange(list->data, data));
  } catch (const std::exception&) {
    return false;
  }
  list->capacity = capacity;
  return true;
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
