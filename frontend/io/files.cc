#include "frontend/io/files.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>

namespace gyre::frontend {
namespace {

namespace fs = std::filesystem;

using File = std::unique_ptr<std::FILE, decltype([](std::FILE* file) { std::fclose(file); })>;

[[noreturn]] void throw_file_error(std::string_view verb, const fs::path& path,
                                   const std::string& cause = std::generic_category().message(errno)) {
  throw FileError(fmt::format("cannot {} {}: {}", verb, path.string(), cause));
}

std::string why_not_regular(fs::file_status status) {
  return fs::is_directory(status) ? "it is a folder" : "it is not a regular file";
}

}  // namespace

uint64_t size_of_file(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!error && !fs::is_regular_file(status)) throw_file_error("read", path, why_not_regular(status));
  const uint64_t size = fs::file_size(path, error);
  if (error) throw_file_error("read", path, error.message());
  return size;
}

std::string read_file(const fs::path& path, uint64_t offset, uint64_t bytes) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file || std::fseek(file.get(), static_cast<long>(offset), SEEK_SET) != 0) throw_file_error("read", path);
  std::string contents;
  try {
    contents.resize(bytes);
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(fmt::format("cannot read {}: there is no memory for {} bytes", path.string(), bytes));
  }
  if (std::fread(contents.data(), 1, bytes, file.get()) != bytes) throw_file_error("read", path, "it ends early");
  return contents;
}

void replace_file(const fs::path& path, std::initializer_list<std::string_view> parts) {
  std::error_code ignored;
  const fs::file_status old = fs::status(path, ignored);
  if (fs::exists(old) && !fs::is_regular_file(old)) throw_file_error("write", path, why_not_regular(old));

  const fs::path draft = path.parent_path() / fmt::format(".gyre-{:08x}.tmp", std::random_device()());
  const File file(std::fopen(draft.c_str(), "wbxe"));
  if (!file) throw_file_error("write", path);
  absl::Cleanup discard = [&] { fs::remove(draft, ignored); };
  if (fs::exists(old)) fs::permissions(draft, old.permissions(), ignored);
  for (const std::string_view part : parts) {
    if (!part.empty() && std::fwrite(part.data(), part.size(), 1, file.get()) != 1) throw_file_error("write", path);
  }
  if (std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0 || std::rename(draft.c_str(), path.c_str()) != 0) {
    throw_file_error("write", path);
  }
  std::move(discard).Cancel();
}

std::string quoted_text(std::string_view text) {
  constexpr size_t longest = 200;
  return fmt::format("'{}{}'", absl::Utf8SafeCHexEscape(std::string(text.substr(0, longest))),
                     text.size() > longest ? "..." : "");
}

}  // namespace gyre::frontend
