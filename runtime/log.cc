#include "runtime/log.h"

#include <fmt/format.h>
#include <gyre/error.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>

namespace gyre::rt {
namespace {

std::mutex handler_mutex;

WarningHandler& warning_handler() {
  static auto* const handler = new WarningHandler;  // outlives static objects that warn as they go
  return *handler;
}

}  // namespace

WarningHandler set_warning_handler(WarningHandler handler) {
  const std::lock_guard lock(handler_mutex);
  return std::exchange(warning_handler(), std::move(handler));
}

void warn(std::string_view message) {
  std::unique_lock lock(handler_mutex);
  const WarningHandler handler = warning_handler();
  lock.unlock();  // the handler may call back into Gyre
  if (handler) return handler(message);
  debug_print(fmt::format("gyre: warning: {}", message));
}

int debug_level() {
  static const int level = [] {
    const char* text = std::getenv("GYRE_DEBUG");
    return text == nullptr ? 0 : std::atoi(text);
  }();
  return level;
}

void debug_print(std::string_view text) {
  const std::string line = fmt::format("{}\n", text);
  std::fwrite(line.data(), 1, line.size(), stderr);
}

void internal_error(std::string_view what, std::source_location where) {
  throw InternalError(
      fmt::format("internal error in Gyre at {}:{}: {}; please report it", where.file_name(), where.line(), what));
}

}  // namespace gyre::rt
