// What a Tensor holds: nothing, an array, or a symbol. The frontend keeps values as Content wherever it must not be
// mistaken for the user's program, since the copying and assigning of Tensors is watched (trace/watcher.h).
#pragma once

#include <gyre/tensor.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "runtime/graph/graph.h"
#include "runtime/location.h"
#include "runtime/memory/array.h"

namespace gyre::frontend {

struct Symbol;

// One counted pointer, whose low bit tells a symbol from an array's header.
class Content {
 public:
  Content() = default;
  explicit Content(rt::Array array) noexcept : bits_(array.release()) {}
  explicit Content(Symbol symbol);

  // No value, for a reason that whoever reads it is told.
  static Content undefined(std::string reason);
  // The same, where the eager program may have a value. Asking whether it has is then an error too.
  static Content untraceable(std::string reason);

  Content(const Content& other) noexcept : bits_(retain(other.bits_)) {}
  Content(Content&& other) noexcept : bits_(other.release()) {}
  Content& operator=(Content other) noexcept {
    std::swap(bits_, other.bits_);
    return *this;
  }
  ~Content() {
    if (bits_ != nullptr) drop(bits_);
  }

  // Null unless it is of that kind.
  rt::Array::Header* header() const { return header_in(bits_); }
  Symbol* symbol() const { return symbol_in(bits_); }

  bool is_concrete() const { return header() != nullptr; }
  bool is_defined() const;
  // Only of concrete content.
  rt::Array array() const { return share(header()); }
  // Throws TraceError unless it is defined.
  const Spec& type(rt::Location where = {}) const;

  bool operator==(const Content&) const = default;

  // One more handle to the array.
  static rt::Array share(rt::Array::Header* header) { return rt::Array::adopt(header_in(retain(header))); }

 private:
  friend struct detail::Access;
  struct Counted;

  static bool is_symbol(const void* bits) { return (reinterpret_cast<uintptr_t>(bits) & 1U) != 0; }
  static rt::Array::Header* header_in(void* bits) {
    return is_symbol(bits) ? nullptr : static_cast<rt::Array::Header*>(bits);
  }
  static Counted* counted_in(void* bits) { return reinterpret_cast<Counted*>(static_cast<char*>(bits) - 1); }
  static Symbol* symbol_in(void* bits);
  static void* retain(void* bits) noexcept;
  static void drop(void* bits) noexcept;
  void* release() noexcept { return std::exchange(bits_, nullptr); }

  void* bits_ = nullptr;
};

// One opening of a region. Its values may be used for as long as it is the one open at its depth.
struct Scope {
  uint64_t id = 0;  // unique in the process; 0 for a symbol that belongs to no trace
  int depth = 0;
};

struct Symbol {
  Spec type;
  rt::Value value = rt::Value::none;
  Scope scope;
  rt::Location where;         // that made it
  std::string why_undefined;  // if not empty, the symbol has neither type nor value
  bool may_be_defined = false;

  // Of a stand-in (trace/watcher.h): what its tensor held before the loop, and where the host read those elements.
  Content stands_for;
  std::optional<rt::Location> host_read;

  Shape guarded_shape;  // what Tensor::shape() refers to
};

struct Content::Counted {
  std::atomic<int64_t> references;
  Symbol symbol;
};

inline Symbol* Content::symbol_in(void* bits) { return is_symbol(bits) ? &counted_in(bits)->symbol : nullptr; }

inline void* Content::retain(void* bits) noexcept {
  if (bits == nullptr) return nullptr;
  (is_symbol(bits) ? counted_in(bits)->references : header_in(bits)->references)
      .fetch_add(1, std::memory_order_relaxed);
  return bits;
}

// ", made at file:line," or nothing, to follow a noun in a message.
std::string made_at(const Content& content);
// Names a variable in a message, by the line that computed its value if that is known.
std::string variable_holding(const Content& content);

}  // namespace gyre::frontend

namespace gyre::detail {

// A Tensor's insides, unseen by the watcher.
struct Access {
  using Content = frontend::Content;

  static rt::Array::Header* header(const Tensor& tensor) { return Content::header_in(tensor.content_); }

  static Content get(const Tensor& tensor) {
    Content content;
    content.bits_ = Content::retain(tensor.content_);
    return content;
  }

  static Content exchange(Tensor& tensor, Content content) {
    std::swap(tensor.content_, content.bits_);
    return content;
  }

  static Tensor make(Content content) {
    Tensor tensor;
    tensor.content_ = content.release();
    return tensor;
  }
};

}  // namespace gyre::detail
