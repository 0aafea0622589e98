#include "runtime/memory/memory.h"

#include <gyre/error.h>

#include <thread>

#include "runtime/log.h"
#include "runtime/memory/list.h"
#include "runtime/memory/scratch.h"
#include "runtime/memory/state.h"
#include "tests/runtime/support.h"

namespace gyre::rt {

TEST_CASE("arrays are aligned, and impossible ones are refused") {
  for (const int64_t size : {0, 1, 100, 5000, 1'000'000}) {
    CHECK(reinterpret_cast<uintptr_t>(Array::allocate({{size}, u8}).data()) % 64 == 0);
  }
  constexpr int64_t huge = int64_t{1} << 40;
  CHECK_THROWS_AS(Array::allocate({{huge, huge}, f32}), LimitError);
  CHECK_THROWS_AS(Array::allocate({{0, huge, huge}, f32}), LimitError);
  CHECK_THROWS_AS(Array::allocate({{2, -3}, f32}), ShapeError);
  CHECK_THROWS_AS(Shape({1, 1, 1, 1, 1, 1, 1, 1, 1}), ShapeError);
  CHECK_THROWS_AS(Shape({2, 3})[2], ShapeError);
}

TEST_CASE("an array is unique only while nothing shares its elements") {
  Array array = vector_of({1, 2, 3, 4});
  CHECK(array.is_unique());
  const Array view = array.reshaped({2, 2});
  CHECK(view.data() == array.data());
  CHECK(!array.is_unique());
  CHECK(!view.is_unique());
  array = {};
  CHECK(view.is_unique());

  VariableCell cell{view};
  *static_cast<float*>(cell.writable_data()) = 9;
  CHECK(numbers_in(view) == Numbers{1, 2, 3, 4});
  CHECK(numbers_in(cell.value) == Numbers{9, 2, 3, 4});
}

TEST_CASE("borrowed elements are never unique, and are released with the last view") {
  const float theirs[2] = {1, 2};
  int released = 0;
  Array view = Array::borrow(theirs, {{2}, f32}, [&] { ++released; }).reshaped({2, 1});
  CHECK(view.is_borrowed());
  CHECK(!view.is_unique());
  CHECK(released == 0);
  view = {};
  CHECK(released == 1);
}

TEST_CASE("the pool of large blocks keeps within its cap") {
  for (size_t megabytes = 30; megabytes < 100; megabytes += 7) {
    free_block(allocate_block(megabytes << 20));
    CHECK(pooled_bytes() <= large_pool_bytes);
  }
  release_pooled_memory();
  CHECK(pooled_bytes() == 0);
  CHECK_THROWS_AS(allocate_block(SIZE_MAX), OutOfMemory);
}

TEST_CASE("an array may outlive the thread that made it") {
  Array array;
  std::thread([&] {
    const ScratchLease lease(100);
    array = vector_of({5});
  }).join();
  CHECK(numbers_in(array) == Numbers{5});
}

TEST_CASE("scratch leases nest, and the largest is reused") {
  const void* first = ScratchLease(1 << 20).data();
  const ScratchLease outer(100), inner(100);
  CHECK(outer.data() == first);
  CHECK(inner.data() != first);
}

TEST_CASE("a list grows, checks its indices and survives a refusal") {
  const Spec element{{2}, i32};
  List list(element);
  for (double i = 0; const int repeat : std::vector<int>(100)) list_push(list, vector_of({i++, 1.0 * repeat}, i32));
  list_write(list, -1, vector_of({7, 8}, i32));
  CHECK(numbers_in(list_read(list, element, 99)) == Numbers{7, 8});
  CHECK(numbers_in(list_read(list, element, -100)) == Numbers{0, 0});
  CHECK(list_stack(list, element).data<int32_t>()[2 * 40] == 40);
  CHECK_THROWS_AS(list_read(list, element, 100), IndexError);
  list.capacity = max_array_bytes / 8;
  CHECK(!grow(&list));
  CHECK(numbers_in(list_read(list, element, 40)) == Numbers{40, 0});
}

TEST_CASE("warnings go to the host's handler") {
  std::string seen;
  const WarningHandler before = set_warning_handler([&](std::string_view text) { seen = text; });
  warn("{} 100%");
  set_warning_handler(before);
  CHECK(seen == "{} 100%");
}

}  // namespace gyre::rt
