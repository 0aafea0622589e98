// Names come from models and paths from anywhere, so neither reaches a terminal as it is.
#pragma once

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <string>
#include <string_view>

namespace gyre::cli {

// One line, with each control character spelled out.
inline std::string printable(std::string_view text) {
  std::string line;
  for (const char c : text) line += absl::ascii_iscntrl(c) ? fmt::format("\\x{:02x}", c) : std::string(1, c);
  return line;
}

}  // namespace gyre::cli
