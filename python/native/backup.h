// A call works in the memory of the arguments that it writes. One that fails must be run again with its faults in
// order, and that needs their first contents.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace gyre::python {

class Backup {
 public:
  using Inputs = std::span<const void* const>;
  struct Part {
    int input;
    size_t bytes;
  };

  // What one call saves. One with no room does nothing.
  class Copy {
   public:
    void take(Inputs inputs);
    void restore(Inputs inputs) const;

   private:
    friend class Backup;
    const Backup* owner_ = nullptr;
    std::unique_ptr<std::byte[]> bytes_;
  };

  Backup() = default;
  // Whether a call fails depends on the `deciding` inputs alone.
  Backup(std::vector<Part> written, std::vector<Part> deciding);

  size_t bytes() const { return written_bytes_; }
  bool can_fail() const { return !deciding_.empty(); }

  // These need the GIL.
  // Whether the last call to succeed had the same deciding inputs, so that this one needs no copy.
  bool is_needless(Inputs inputs) const;
  Copy make_room();
  // Takes back the copy of a call that has succeeded.
  void succeed(Copy copy);

 private:
  std::vector<Part> written_;
  std::vector<Part> deciding_;
  size_t written_bytes_ = 0;
  size_t deciding_bytes_ = 0;
  bool compares_ = false;  // which is worth it only if that costs far less than a copy
  bool has_succeeded_ = false;
  std::vector<std::byte> succeeded_with_;
  std::unique_ptr<std::byte[]> spare_;
};

}  // namespace gyre::python
