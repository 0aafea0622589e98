// What emitted code and the host agree on: the argument of a call, and the meaning of its status.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "jit/emission/buffers.h"
#include "jit/kernel/builder.h"
#include "runtime/graph/graph.h"
#include "runtime/location.h"
#include "runtime/threads/stop.h"

namespace gyre::compiler {

struct Frame {
  std::array<std::byte, kir::fault_payload_bytes> payload;
  Buffers buffers;
  void* scratch;
  const rt::StopFlag* stop;
};

// A point at which emitted code can fail.
struct FaultSite {
  enum class Kind : uint8_t { index, list_index, zero_division, check, cancelled, list_full, print, requirement };
  Kind kind;
  rt::Op op;
  rt::Location where;
  std::string loop;
  std::string message = {};  // of a check or a requirement
  int64_t size = 0;          // that an index must be below; or the slot of its list
  int axis = 0;
  kir::Type payload = {kir::Elem::i64};    // indices, of which at least one is bad
  rt::Requirement::Kind requirement = {};  // whose payload is two i64, and whose number is `axis`
};

struct PrintSite {
  std::string text;
  std::vector<rt::Type> types;  // one more than the text has places for, if the last lists the others' true sizes
};

// What emitted code refers to, and so must outlive it.
struct CodeData {
  std::vector<FaultSite> faults;  // a status is a position here, plus one
  std::deque<PrintSite> prints;
  std::vector<rt::Array> constants;
  int64_t scratch_bytes = 0;
};

[[noreturn]] void throw_fault(const FaultSite& site, const Frame& frame);

// What code throws when a length outgrows the bound that was guessed for it.
struct LengthOutgrown {
  int guess;
  int64_t length;
};

// While one exists, a call that this thread starts again does not repeat what it has printed.
class PrintReplay {
 public:
  PrintReplay();
  ~PrintReplay();
  PrintReplay(const PrintReplay&) = delete;
  PrintReplay& operator=(const PrintReplay&) = delete;

  void start_again() { reached_ = 0; }
  // Counts a print.
  bool is_new() {
    if (++reached_ <= printed_) return false;
    printed_ = reached_;
    return true;
  }

 private:
  int64_t printed_ = 0;
  int64_t reached_ = 0;
};

// The part of a bounded array that its lengths cover.
rt::Window corner_window(const Shape& lengths);
rt::Array cropped(const rt::Array& bounded, const Shape& lengths);

// Called from emitted code, with pointers for integers. Each gives 0 on success.
int64_t grow_list_from_code(int64_t list, int64_t size, int64_t /*unused*/) noexcept;
int64_t print_from_code(int64_t site, int64_t operands, int64_t /*unused*/) noexcept;

}  // namespace gyre::compiler
