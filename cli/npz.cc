#include "cli/npz.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>
#include <gyre/npy.h>
#include <zip.h>

#include <algorithm>
#include <array>
#include <list>
#include <memory>
#include <string>
#include <tuple>

namespace gyre::cli {
namespace {

constexpr std::string_view npy_suffix = ".npy";

class Archive {
 public:
  Archive(const std::filesystem::path& path, int flags) {
    // A pipe or a device may never end.
    if (exists(path) && !is_regular_file(path)) throw FileError("it is not a regular file");
    int code = 0;
    zip_.reset(zip_open(path.c_str(), flags, &code));
    if (zip_ != nullptr) return;
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    throw FileError(cause);
  }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (zip_int64_t i = 0; i < zip_get_num_entries(zip_.get(), 0); ++i) {
      const char* text = zip_get_name(zip_.get(), i, 0);
      require(text != nullptr);
      std::string& name = all.emplace_back(text);
      if (name.ends_with(npy_suffix)) name.resize(name.size() - npy_suffix.size());
    }
    return all;
  }

  Tensor read(const std::string& name) const {
    const std::vector<std::string> all = names();
    if (all.empty()) throw FileError("the archive is empty");
    const auto count = std::ranges::count(all, name);
    if (count > 1) throw FileError("the archive holds it twice");
    if (count == 0) throw FileError(fmt::format("the archive holds only '{}'", absl::StrJoin(all, "', '")));
    return from_npy_bytes(entry(std::ranges::find(all, name) - all.begin()));
  }

  void write(const onnx::NamedTensors& arrays) {
    std::list<std::string> contents;  // which the library reads when it closes the archive
    for (const auto& [name, array] : arrays) {
      const std::string& bytes = contents.emplace_back(to_npy_bytes(array));
      zip_source_t* source = zip_source_buffer(zip_.get(), bytes.data(), bytes.size(), 0);
      require(source != nullptr);
      const zip_int64_t index = zip_file_add(zip_.get(), (name + std::string(npy_suffix)).c_str(), source, 0);
      if (index < 0) zip_source_free(source);
      require(index >= 0 && zip_set_file_compression(zip_.get(), index, ZIP_CM_STORE, 0) == 0);
    }
    require(zip_close(zip_.get()) == 0);
    std::ignore = zip_.release();
  }

 private:
  void require(bool succeeded) const {
    if (!succeeded) throw FileError(zip_strerror(zip_.get()));
  }

  // The size that the archive declares is not trusted.
  std::string entry(zip_int64_t index) const {
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(zip_.get(), index, 0), zip_fclose);
    require(file != nullptr);
    std::string bytes;
    std::array<char, 1 << 16> piece{};
    while (const zip_int64_t count = zip_fread(file.get(), piece.data(), piece.size())) {
      if (count < 0) throw FileError(zip_file_strerror(file.get()));
      bytes.append(piece.data(), count);
    }
    return bytes;
  }

  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_{nullptr, zip_discard};
};

}  // namespace

std::vector<std::string> names_in_npz(const std::filesystem::path& path) {
  try {
    return Archive(path, ZIP_RDONLY).names();
  } catch (const FileError& error) {
    throw FileError(fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
}

Tensor load_npz(const std::filesystem::path& path, const std::string& name) {
  try {
    return Archive(path, ZIP_RDONLY).read(name);
  } catch (const FileError& error) {
    throw FileError(fmt::format("cannot read '{}' from {}: {}", name, path.string(), error.what()));
  }
}

void save_npz(const onnx::NamedTensors& arrays, const std::filesystem::path& path) {
  try {
    Archive(path, ZIP_CREATE | ZIP_TRUNCATE).write(arrays);
  } catch (const FileError& error) {
    throw FileError(fmt::format("cannot write {}: {}", path.string(), error.what()));
  }
}

}  // namespace gyre::cli
