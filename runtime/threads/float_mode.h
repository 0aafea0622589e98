// The thread's floating-point mode. Gyre always rounds to nearest with traps masked, whatever its caller has chosen:
// its formulas assume the first, and the idle lanes of a vector need the second. Whether subnormal numbers are flushed
// is left to the caller, but only while a program runs, since what is traced or folded outlives the call.
#pragma once

#include <cstdint>

namespace gyre::rt {

class FloatMode {
 public:
  // For running a program.
  static FloatMode for_running() { return flushing(flushes()); }
  // For tracing and compiling one.
  static FloatMode for_compiling() { return flushing(false); }
  static FloatMode flushing(bool flush) { return FloatMode(standard | (flush ? flush_bits : 0)); }

  static bool flushes() { return (read() & flush_bits) != 0; }
  // Changes nothing else, and returns whether the thread flushed before.
  static bool exchange_flushing(bool flush) {
    const Bits before = read();
    write((before & ~flush_bits) | (flush ? flush_bits : 0));
    return (before & flush_bits) != 0;
  }

  ~FloatMode() {
    if (is_changed_) write(outer_);
  }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

 private:
#if defined(__x86_64__)
  using Bits = uint32_t;  // MXCSR
  static constexpr Bits standard = 0x1f80, flush_bits = 0x8040, status_bits = 0x3f;
  static Bits read() {
    Bits bits = 0;
    asm volatile("stmxcsr %0" : "=m"(bits));
    return bits;
  }
  static void write(Bits bits) { asm volatile("ldmxcsr %0" : : "m"(bits) : "memory"); }
#elif defined(__aarch64__)
  using Bits = uint64_t;  // FPCR
  static constexpr Bits standard = 0, flush_bits = 1 << 24, status_bits = 0;
  static Bits read() {
    Bits bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void write(Bits bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
#else
  using Bits = uint32_t;  // other processors only interpret, and do so in the caller's mode
  static constexpr Bits standard = 0, flush_bits = 0, status_bits = 0;
  static Bits read() { return 0; }
  static void write(Bits) {}
#endif

  // Writing the register is slow, and seldom needed.
  explicit FloatMode(Bits wanted) : outer_(read()), is_changed_((outer_ & ~status_bits) != wanted) {
    if (is_changed_) write(wanted);
  }

  Bits outer_;
  bool is_changed_;
};

}  // namespace gyre::rt
