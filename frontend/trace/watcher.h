// Finds the variables of imperative loops and branches, in the one run of their bodies that also records them.
//
// A variable is a Tensor object, known by its address. While a construct is being traced it has a Watch, and Tensor's
// constructors, assignments and destructor report here. A tensor born after a watch opened is local to it. Any other
// gets a Binding there when it is first touched:
//
//  - Assigning keeps what the tensor held, so that the watch can hand over the new value and put the old one back.
//    The construct then assigns its own result, which the enclosing watch sees as one more assignment.
//  - Reading, in a loop, cannot know whether an assignment will follow. It yields a stand-in: a fresh value of the
//    same type. When the loop closes, the stand-in of an assigned tensor becomes the parameter of a carry, and any
//    other is replaced by the value that it stood for. Reading never writes to the tensor, which threads may share.
//
// So finding the variables takes no run of its own, and a nest costs time in proportion to its depth times its size.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <optional>
#include <string_view>
#include <vector>

#include "frontend/tensor/content.h"
#include "runtime/location.h"

namespace gyre::frontend {

class Trace;

// How many watches are open in the process. While none is, Tensor does not even look at its thread's state.
inline constinit std::atomic<int> open_watches = 0;

struct Binding {
  Tensor* tensor;                // null once it is destroyed
  std::optional<Content> saved;  // what it held, from its first assignment until the watch is rewound
  Content stand_in;
  bool was_asked = false;  // whether it is defined; noted in a function's watch
};

// For each of a watch's bindings in turn, what it was assigned. Bindings past the end were not assigned.
using Assignments = std::vector<std::optional<Content>>;

class Watch {
 public:
  enum class Kind : uint8_t {
    loop,      // whose body is the innermost open region
    branch,    // all the arms of one
    guard,     // the rest of a block after a possible exit, where the block's earlier locals end
    sealed,    // a functional construct's body (control/sealed.h), where a tensor that is read stands in for itself
    function,  // all of a jitted function (function/captured_tensors.h)
  };

  Watch(Trace& trace, Kind kind);
  ~Watch() { close(); }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  // Puts back what the assigned tensors held, and returns what they had been given.
  Assignments rewind();
  // Rewinds and stops watching. The bindings remain.
  void close() noexcept;

  std::vector<Binding>& bindings() { return bindings_; }
  Binding* find(const Tensor& tensor);
  Binding& bind(const Tensor& tensor);

  int64_t assignments() const { return assignments_; }
  // Whether a tensor that was born during the watch is still alive.
  bool has_survivors() const;
  // Those of them that hold a value that the trace can use, in the order of those values.
  std::vector<const Tensor*> traced_survivors() const;
  // Throws TraceError if the body has put new tensors in the place of old ones, which is not an assignment and so
  // cannot be followed. `excused` old ones are accounted for.
  void check_replacements(std::string_view construct, rt::Location where, int64_t excused = 0) const;

 private:
  friend class Watcher;

  Trace& trace_;
  Kind kind_;
  Scope scope_;
  uint64_t opened_;
  bool is_open_ = true;
  int64_t assignments_ = 0;
  int64_t losses_ = 0;             // tensors from before the watch that were destroyed during it
  std::vector<Binding> bindings_;  // in order of first touch, so that graphs do not depend on addresses
  absl::flat_hash_map<const Tensor*, size_t> positions_;
};

class Watcher {
 public:
  explicit Watcher(Trace& trace) : trace_(trace) {}

  bool is_active() const { return !watches_.empty(); }

  // A time after every birth so far, and before every later one.
  uint64_t tick() { return ++clock_; }
  bool was_born_since(const Tensor& tensor, uint64_t time) const { return birth_of(tensor) >= time; }
  // Has a living tensor count as born at `time`, and as just assigned, so that the watches opened since hand it on.
  void backdate(const Tensor& tensor, uint64_t time);

  // Tensor's reports. They cannot throw, so one that fails, as for lack of memory, leaves that for check_complete() to
  // raise.
  void note_birth(const Tensor& tensor) noexcept;
  void note_death(const Tensor& tensor) noexcept;
  void note_assignment(const Tensor& tensor) noexcept;
  void note_question(const Tensor& tensor) noexcept;  // is_defined()
  Content read(const Tensor& tensor) noexcept;

  void check_complete() const;

  // Where the traced function's part of the stack begins, if its locals are watched.
  const void* stack_top() const { return stack_top_; }
  void set_stack_top(const void* top) { stack_top_ = top; }
  // Whether the address is that of a tensor born during a watch, or of the trace's own records.
  bool follows(const void* address) const;

 private:
  friend class Watch;

  uint64_t birth_of(const Tensor& tensor) const;
  Content read_through(const Tensor& tensor, uint64_t birth, size_t depth);

  Trace& trace_;
  std::vector<Watch*> watches_;
  absl::flat_hash_map<const Tensor*, uint64_t> births_;  // of the living tensors that were born during a watch
  uint64_t clock_ = 0;
  const void* stack_top_ = nullptr;
  std::exception_ptr failure_;
};

}  // namespace gyre::frontend
