// Reading and replacing files. Both libraries hold a copy, so that neither exports it. Failures are FileErrors.
#pragma once

#include <gyre/error.h>

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

namespace gyre::frontend {

// Refuses anything but a regular file, since a pipe or a device may never end.
uint64_t size_of_file(const std::filesystem::path& path);

std::string read_file(const std::filesystem::path& path, uint64_t offset, uint64_t bytes);
inline std::string read_file(const std::filesystem::path& path) { return read_file(path, 0, size_of_file(path)); }

// Readers see the old contents or the new, even after a crash. A symbolic link is replaced, not followed.
void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

// Untrusted text, made fit for one line of a message, in quotes.
std::string quoted_text(std::string_view text);

}  // namespace gyre::frontend
