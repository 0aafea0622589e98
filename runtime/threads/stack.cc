#include "runtime/threads/stack.h"

#include <gyre/error.h>
#include <pthread.h>

#include <cstdint>
#include <exception>

namespace gyre::rt {
namespace {

// For what a new thread keeps on its stack besides the work: its thread-local storage, and a sanitizer's.
constexpr size_t thread_overhead_bytes = size_t{2} << 20;

struct StackBounds {
  void* low = nullptr;
  size_t bytes = 0;
};

StackBounds own_stack() {
  StackBounds bounds;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return bounds;
  pthread_attr_getstack(&attributes, &bounds.low, &bounds.bytes);
  pthread_attr_destroy(&attributes);
  return bounds;
}

// None on a fibre, whose stack is not the thread's.
size_t stack_below(const void* frame) {
  thread_local const StackBounds bounds = own_stack();
  const size_t left = reinterpret_cast<uintptr_t>(frame) - reinterpret_cast<uintptr_t>(bounds.low);
  return left < bounds.bytes ? left : 0;
}

struct StackedWork {
  Callback<void()> work;
  std::exception_ptr failure = {};
};

void* run_stacked(void* argument) {
  auto& job = *static_cast<StackedWork*>(argument);
  try {
    job.work();
  } catch (...) {
    job.failure = std::current_exception();
  }
  return nullptr;
}

}  // namespace

void with_stack(size_t bytes, Callback<void()> work) {
  if (stack_below(__builtin_frame_address(0)) >= bytes) return work();
  StackedWork job{work};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes + thread_overhead_bytes);
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, run_stacked, &job);
  pthread_attr_destroy(&attributes);
  if (error != 0)
    throw OutOfMemory("this thread's stack is too small, and the system refused a thread with a larger one");
  pthread_join(thread, nullptr);
  if (job.failure) std::rethrow_exception(job.failure);
}

bool share_stack(const void* newer, const void* older) {
  constexpr uintptr_t largest_fibre = 8 << 20;
  const uintptr_t between = reinterpret_cast<uintptr_t>(older) - reinterpret_cast<uintptr_t>(newer);
  return between <= (stack_below(older) != 0 ? stack_below(older) : largest_fibre);
}

}  // namespace gyre::rt
