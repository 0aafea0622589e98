// A growing run of equally shaped elements: what a TensorArray holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "runtime/faults.h"
#include "runtime/memory/array.h"

namespace gyre::rt {

// Emitted code reads the fields by offsetof. It pushes by calling grow() if size == capacity, writing at
// data + size * element_bytes, and adding one to size.
struct List {
  std::byte* data = nullptr;
  int64_t size = 0;
  int64_t capacity = 0;
  int64_t element_bytes = 0;

  explicit List(const Spec& element) : element_bytes(static_cast<int64_t>(byte_size(element))) {}
  ~List();
  List(const List&) = delete;
  List& operator=(const List&) = delete;
};
static_assert(std::is_standard_layout_v<List>);

// Doubles the capacity. If memory has run out it returns false and leaves the list as it was.
bool grow(List* list) noexcept;

// The list ops. The caller has checked the element's type; indices wrap once and raise IndexError.
void list_push(List& list, const Array& element, Location where = {});
Array list_read(const List& list, const Spec& element, int64_t index, Location where = {});
void list_write(List& list, int64_t index, const Array& element, Location where = {});
Array list_stack(const List& list, const Spec& element);

}  // namespace gyre::rt
