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
  enum class Kind : uint8_t { index, list_index, zero_division, check, cancelled, list_full, print };
  Kind kind;
  rt::Op op;
  rt::Location where;
  std::string loop;
  std::string message = {};  // of a check
  int64_t size = 0;          // that an index must be below; or the slot of its list
  int axis = 0;
  kir::Type payload = {kir::Elem::i64};  // indices, of which at least one is bad
};

struct PrintSite {
  std::string text;
  std::vector<rt::Type> types;
};

// What emitted code refers to, and so must outlive it.
struct CodeData {
  std::vector<FaultSite> faults;  // a status is a position here, plus one
  std::deque<PrintSite> prints;
  std::vector<rt::Array> constants;
  int64_t scratch_bytes = 0;
};

[[noreturn]] void throw_fault(const FaultSite& site, const Frame& frame);

// Called from emitted code, with pointers for integers. Each gives 0 on success.
int64_t grow_list_from_code(int64_t list, int64_t /*unused*/, int64_t /*unused*/) noexcept;
int64_t print_from_code(int64_t site, int64_t operands, int64_t /*unused*/) noexcept;

}  // namespace gyre::compiler
