// The readers take paths, so a fuzzer's input becomes a file, in a folder of its own.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>

inline const std::filesystem::path& file_holding(const uint8_t* data, size_t size) {
  namespace fs = std::filesystem;
  static const struct Folder {
    fs::path file = fs::temp_directory_path() / ("gyre-fuzz-" + std::to_string(getpid())) / "input";
    Folder() { create_directory(file.parent_path()); }
    ~Folder() { remove_all(file.parent_path()); }
  } folder;
  remove(folder.file);  // truncating a file would wait for the disk
  std::ofstream(folder.file, std::ios::binary).write(reinterpret_cast<const char*>(data), static_cast<long>(size));
  return folder.file;
}
