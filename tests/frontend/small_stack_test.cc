// Threads with small stacks, as audio hosts and fibres have.
#include <pthread.h>

#include "tests/frontend/support.h"

#if !defined(__SANITIZE_THREAD__)  // which keeps more than these stacks hold on every thread's
namespace {

void on_stack_of(size_t bytes, std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstacksize(&attributes, bytes) == 0);
  pthread_t thread;
  const auto run = [](void* job) -> void* { return (*static_cast<std::function<void()>*>(job))(), nullptr; };
  REQUIRE(pthread_create(&thread, &attributes, run, &work) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace

TEST_CASE("a small stack is enough") {
  const Unary unrolled = [](Tensor x) {
    for (int step = 0; step < 100; ++step) x = x * 3 + 1;
    return sum(x);
  };
  const Tensor x = arange(100);
  on_stack_of(128 << 10, [&] { check_unary(text_of(unrolled(x)), unrolled, x); });

  const Unary carries = [](Tensor start) {
    std::vector<Tensor> all(2000, start);
    for_(0, start[2], [&](Tensor) {
      for (size_t i = 1; i < all.size(); ++i) all[i] += all[i - 1];
    });
    return all.back();
  };
  const Tensor start = arange(32);
  on_stack_of(256 << 10, [&] { check_unary(text_of(carries(start)), carries, start); });
}
#endif
