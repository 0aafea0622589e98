// Plans the offsets of a function's scratch memory, as the code is emitted.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

namespace gyre::compiler {

class Arena {
 public:
  // Its bytes are free again, for the code that follows, once it is destroyed.
  class Slot {
   public:
    Slot(Arena& arena, int64_t offset, int64_t bytes) : arena_(arena), offset_(offset), bytes_(bytes) {}
    ~Slot() { arena_.release(offset_, bytes_); }
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;

    int64_t offset() const { return offset_; }

   private:
    Arena& arena_;
    int64_t offset_;
    int64_t bytes_;
  };

  std::unique_ptr<Slot> allocate(int64_t bytes);
  // Bytes that no code so far has used, for a buffer that is filled ahead of code already emitted.
  std::unique_ptr<Slot> allocate_unused(int64_t bytes);

  int64_t size() const { return size_; }

 private:
  void release(int64_t offset, int64_t bytes);

  std::map<int64_t, int64_t> free_;  // offset to bytes, with no two adjacent
  int64_t size_ = 0;
};

}  // namespace gyre::compiler
