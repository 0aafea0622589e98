#include "runtime/faults.h"

#include "runtime/format.h"

namespace gyre::rt {
namespace {

constinit thread_local std::string_view innermost_loop;

std::string fault_message(const Site& site, std::string_view problem) {
  return error_message(info(site.op).name, problem, site.where, site.loop);
}

}  // namespace

LoopScope::LoopScope(std::string_view name) : outer_(innermost_loop) {
  if (!name.empty()) innermost_loop = name;
}

LoopScope::~LoopScope() { innermost_loop = outer_; }

std::string error_message(std::string_view op, std::string_view problem, Location where, std::string_view loop) {
  if (loop.empty()) loop = innermost_loop;
  std::string context = loop.empty() ? "" : fmt::format("in loop '{}'", loop);
  if (where.is_known()) context += fmt::format("{}at {}", context.empty() ? "" : ", ", to_string(where));
  return context.empty() ? fmt::format("{}: {}", op, problem) : fmt::format("{}: {} ({})", op, problem, context);
}

void throw_index_error(const Site& site, int64_t index, int64_t size, int axis) {
  const std::string remedy = size == 0 ? "nothing can be indexed there" : fmt::format("use {} to {}", -size, size - 1);
  throw IndexError(fault_message(
      site, fmt::format("index {} is out of range for axis {} of size {}; {}", index, axis, size, remedy)));
}

void throw_zero_division(const Site& site) {
  throw ZeroDivisionError(fault_message(site, "integer division by zero; guard the divisor with where or cond"));
}

void throw_check_failed(const Site& site, std::string_view message) {
  throw CheckError(error_message("check failed", message, site.where, site.loop));
}

void throw_cancelled(const Site& site) { throw Cancelled(fault_message(site, "stopped on request")); }

void throw_list_out_of_memory(const Site& site) {
  throw OutOfMemory(fault_message(site, "out of memory while growing a TensorArray"));
}

}  // namespace gyre::rt
