#include "jit/emission/call.h"

#include <cstring>
#include <exception>
#include <utility>

#include "runtime/faults.h"
#include "runtime/format.h"
#include "runtime/log.h"

namespace gyre::compiler {
namespace {

// An exception cannot unwind through emitted code, so it waits here.
thread_local std::exception_ptr failed_print;

template <class T>
int64_t payload_lane(const Frame& frame, int lane) {
  T index = 0;
  std::memcpy(&index, frame.payload.data() + static_cast<size_t>(lane) * sizeof(T), sizeof(T));
  return index;
}

}  // namespace

void throw_fault(const FaultSite& site, const Frame& frame) {
  const rt::Site at{site.op, site.where, site.loop};
  switch (site.kind) {
    case FaultSite::Kind::index:
      for (int lane = 0; lane < site.payload.lanes; ++lane) {
        const bool wide = site.payload.elem == kir::Elem::i64;
        rt::checked_index(at, wide ? payload_lane<int64_t>(frame, lane) : payload_lane<int32_t>(frame, lane), site.size,
                          site.axis);
      }
      break;
    case FaultSite::Kind::list_index:
      rt::throw_index_error(at, payload_lane<int64_t>(frame, 0), frame.buffers.lists[site.size]->size, 0);
    case FaultSite::Kind::zero_division:
      rt::throw_zero_division(at);
    case FaultSite::Kind::check:
      rt::throw_check_failed(at, site.message);
    case FaultSite::Kind::cancelled:
      rt::throw_cancelled(at);
    case FaultSite::Kind::list_full:
      rt::throw_list_out_of_memory(at);
    case FaultSite::Kind::print:
      std::rethrow_exception(std::exchange(failed_print, nullptr));
  }
  rt::internal_error("emitted code refused an index that is in range");
}

int64_t grow_list_from_code(int64_t list, int64_t /*unused*/, int64_t /*unused*/) noexcept {
  return rt::grow(reinterpret_cast<rt::List*>(list)) ? 0 : 1;
}

int64_t print_from_code(int64_t site, int64_t operands, int64_t /*unused*/) noexcept try {
  const auto& [text, types] = *reinterpret_cast<const PrintSite*>(site);
  rt::Arrays arrays;
  for (size_t i = 0; i < types.size(); ++i) {
    arrays.push_back(rt::Array::copy_of(reinterpret_cast<const void* const*>(operands)[i], types[i]));
  }
  rt::print(text, arrays);
  return 0;
} catch (...) {
  failed_print = std::current_exception();
  return 1;
}

}  // namespace gyre::compiler
