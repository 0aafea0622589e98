// Warnings, debug output and internal assertions.
#pragma once

#include <functional>
#include <source_location>
#include <string_view>

namespace gyre::rt {

using WarningHandler = std::function<void(std::string_view)>;

// Replaces the process's handler and returns the one before. An empty handler writes to standard error.
WarningHandler set_warning_handler(WarningHandler handler);
void warn(std::string_view message);

// GYRE_DEBUG, read once. docs/explain.md says what each level prints.
int debug_level();
// Writes the text and a newline to standard error.
void debug_print(std::string_view text);

// Throws InternalError.
[[noreturn]] void internal_error(std::string_view what, std::source_location where = std::source_location::current());

// An invariant of Gyre's own, checked in every build. Never for a user's mistake.
inline void ensure(bool holds, std::string_view what, std::source_location where = std::source_location::current()) {
  if (!holds) internal_error(what, where);
}

}  // namespace gyre::rt
