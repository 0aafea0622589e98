// Ctrl-C for compiled loops.
#pragma once

#include <atomic>
#include <cstdint>

namespace gyre::python {

// While one exists on Python's main thread, SIGINT stops that thread's loops, and still reaches Python's handler.
class Interruptible {
 public:
  // Both need the GIL. The constructor throws what the handler of an earlier signal raises.
  static void note_main_thread();
  Interruptible();
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

 private:
  const std::atomic<uint8_t>* outer_ = nullptr;
};

}  // namespace gyre::python
