// The place in the user's program that an op comes from: a line of C++ or of Python, or a node of a model.
#pragma once

#include <cstdint>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>

namespace gyre::rt {

// A file and a line in it. With line 0, the text names something that has no lines.
using NamedPlace = std::pair<std::string, uint32_t>;

// Keeps one copy of each distinct place for good. Memory is bounded: a long text is cut, and once the table is full a
// new place gives null.
const NamedPlace* intern_place(std::string_view file, uint32_t line);

// Sets the place of the thread's innermost LocationScope, and gives the one before.
const NamedPlace* exchange_scope_place(const NamedPlace* place);

// Two words, which own nothing.
class Location {
 public:
  // Unknown.
  constexpr Location() = default;
  // The line that called the public API. Inside a LocationScope that line is an importer's or a binding's, and the
  // scope's place counts instead.
  Location(std::source_location caller);
  // That of the thread's innermost LocationScope, if any.
  static Location of_scope() { return std::source_location(); }

  // For a call of the public API on behalf of the same caller, and so within the same scope.
  operator std::source_location() const { return caller_; }

  bool is_known() const { return named_ != nullptr || caller_.line() != 0; }
  const char* file_name() const { return named_ != nullptr ? named_->first.c_str() : caller_.file_name(); }
  uint32_t line() const { return named_ != nullptr ? named_->second : caller_.line(); }

  // Compares the texts and the lines.
  bool operator==(const Location& other) const {
    return line() == other.line() && std::string_view(file_name()) == other.file_name();
  }

 private:
  std::source_location caller_;
  const NamedPlace* named_ = nullptr;
};

// "file:line", a name alone, or nothing if the place is unknown.
std::string to_string(Location where);

}  // namespace gyre::rt
