// Ctrl-C for compiled loops.
#pragma once

#include <atomic>
#include <cstdint>

namespace gyre::python {

// While one exists on Python's main thread, SIGINT stops that thread's loops, and still reaches Python's handler.
class Interruptible {
 public:
  // All of these need the GIL.
  static void note_main_thread();
  // Whether a SIGINT that stopped this thread's call would surely raise.
  static bool ends_the_call();

  // Throws what the handler of an earlier signal raises.
  Interruptible();
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

 private:
  const std::atomic<uint8_t>* outer_ = nullptr;
};

}  // namespace gyre::python
