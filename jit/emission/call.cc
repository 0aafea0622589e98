#include "jit/emission/call.h"

#include <absl/cleanup/cleanup.h>

#include <cstring>
#include <exception>
#include <utility>

#include "runtime/faults.h"
#include "runtime/format.h"
#include "runtime/kernels/kernels.h"
#include "runtime/log.h"

namespace gyre::compiler {
namespace {

// An exception cannot unwind through emitted code, so it waits here.
thread_local std::exception_ptr failed_print;
constinit thread_local PrintReplay* print_replay = nullptr;

template <class T>
int64_t payload_lane(const Frame& frame, int lane) {
  T index = 0;
  std::memcpy(&index, frame.payload.data() + static_cast<size_t>(lane) * sizeof(T), sizeof(T));
  return index;
}

[[noreturn]] void throw_unmet(const FaultSite& site, int64_t a, int64_t b) {
  if (site.requirement == rt::Requirement::Kind::guess) throw LengthOutgrown{site.axis, a};
  if (site.requirement == rt::Requirement::Kind::index)
    rt::throw_index_error({site.op, site.where, site.loop}, a, b, site.axis);
  const std::string problem = fmt::format(fmt::runtime(site.message), a, b);
  throw ShapeError(rt::error_message(rt::info(site.op).name, problem, site.where, site.loop));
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
    case FaultSite::Kind::requirement:
      throw_unmet(site, payload_lane<int64_t>(frame, 0), payload_lane<int64_t>(frame, 1));
    case FaultSite::Kind::print:
      std::rethrow_exception(std::exchange(failed_print, nullptr));
  }
  rt::internal_error("emitted code refused an index that is in range");
}

PrintReplay::PrintReplay() { print_replay = this; }

PrintReplay::~PrintReplay() { print_replay = nullptr; }

rt::Window corner_window(const Shape& lengths) {
  rt::Window window;
  for (const int64_t length : lengths) window.ranges.push_back({0, length});
  return window;
}

rt::Array cropped(const rt::Array& bounded, const Shape& lengths) {
  return bounded.shape() == lengths ? bounded : rt::slice(bounded, corner_window(lengths), {lengths, bounded.dtype()});
}

int64_t grow_list_from_code(int64_t list, int64_t size, int64_t /*unused*/) noexcept {
  auto* growing = reinterpret_cast<rt::List*>(list);
  while (growing->capacity < size) {
    if (!rt::grow(growing)) return 1;
  }
  return 0;
}

int64_t print_from_code(int64_t site, int64_t operands, int64_t /*unused*/) noexcept try {
  const auto& [text, types] = *reinterpret_cast<const PrintSite*>(site);
  if (print_replay != nullptr && !print_replay->is_new()) return 0;
  const auto* elements = reinterpret_cast<const void* const*>(operands);
  const size_t count = rt::count_placeholders(text);
  const auto* length = static_cast<const int64_t*>(count < types.size() ? elements[count] : nullptr);
  rt::Arrays arrays;
  for (size_t i = 0; i < count; ++i) {
    Shape shape = types[i].shape;
    for (int axis = 0; length != nullptr && axis < shape.rank(); ++axis) shape[axis] = *length++;
    arrays.push_back(cropped(rt::Array::borrow(elements[i], types[i]), shape));
  }
  // A binding's printer may call other compiled code, whose prints are not this call's.
  const absl::Cleanup resume = [own = std::exchange(print_replay, nullptr)] { print_replay = own; };
  rt::print(text, arrays);
  return 0;
} catch (...) {
  failed_print = std::current_exception();
  return 1;
}

}  // namespace gyre::compiler
