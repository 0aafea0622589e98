// The recording of one function on one thread.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>
#include <vector>

#include "frontend/effects/state.h"
#include "frontend/tensor/content.h"
#include "frontend/thread_state.h"
#include "frontend/trace/watcher.h"
#include "jit/target/demands.h"
#include "runtime/graph/builder.h"
#include "runtime/location.h"

namespace gyre::frontend {

// A finished graph, with what it refers to.
struct Recording {
  rt::Graph graph;
  Externals externals;
  std::vector<rt::Array> captures;
  compiler::Demands demands;
};

// It is the thread's current trace from its construction to its destruction.
class Trace {
 public:
  explicit Trace(std::string name, bool may_create_variables = false);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  // The trace that this one interrupted, if any.
  Trace* outer() const { return outer_; }
  uint64_t id() const { return scopes_.front(); }
  // That of the innermost open region.
  Scope scope() const { return {scopes_.back(), static_cast<int>(scopes_.size()) - 1}; }

  rt::GraphBuilder& builder() { return builder_; }
  Watcher& watcher() { return watcher_; }

  // Whether the content is concrete, or a value that the innermost open region can see.
  bool can_use(const Content& content) const;
  // Throws TraceError unless can_use(content).
  rt::Value value_of(const Content& content, rt::Location where);
  rt::Value value_of(const Tensor& tensor, rt::Location where);
  // For content whose region may have closed since can_use() passed it.
  rt::Value unchecked_value_of(const Content& content);

  // A value of the innermost open region. A constant comes back concrete.
  Content content_of(rt::Value value, rt::Location where);
  Tensor tensor_of(rt::Value value, rt::Location where);

  // Always the same two constants, so that they can be compared as values.
  rt::Value truth(bool which);

  // A value that nothing defines yet: a region's parameter to be, or a stand-in.
  rt::Value fresh_value(const Spec& type);
  Content stand_in(Content original, const Spec& type, Scope scope);

  // Notes that the traced function made this array, which is therefore no capture.
  void note_made(const rt::Array& array);
  // Notes the captures of a function that is inlined.
  void note_captures(const std::vector<rt::Array>& arrays);

  rt::Slot slot_of(const std::shared_ptr<VariableState>& variable, bool writes);
  rt::Slot slot_of(const std::shared_ptr<ListState>& list);
  // A list that each call makes for itself.
  rt::Slot add_local_list(const Spec& element);

  bool may_create_variables() const { return may_create_variables_; }
  // The variables that this trace created, with their initial values: none if that was concrete.
  std::vector<NewVariable>& new_variables() { return new_variables_; }

  compiler::Demands& demands() { return demands_; }

  Recording finish(rt::Values results);

 private:
  friend class OpenRegion;

  struct Constant {
    rt::Array original;  // held so that its address stays its own
    rt::Value value = rt::Value::none;
  };

  rt::Value constant(const rt::Array& array);
  rt::Value add_constant(rt::Array array);

  Trace* outer_;
  ExitScope no_exits_;
  bool may_create_variables_;
  rt::GraphBuilder builder_;
  Watcher watcher_{*this};
  std::vector<uint64_t> scopes_;
  absl::flat_hash_map<const rt::Array::Header*, Constant> constants_;
  rt::Value truths_[2] = {rt::Value::none, rt::Value::none};
  Externals externals_;
  absl::flat_hash_map<const void*, rt::Slot> slots_;
  std::vector<rt::Array> captures_;
  std::vector<NewVariable> new_variables_;
  compiler::Demands demands_;
};

// The innermost open region, which is discarded if an exception passes through.
class OpenRegion {
 public:
  explicit OpenRegion(Trace& trace);
  ~OpenRegion();
  OpenRegion(const OpenRegion&) = delete;
  OpenRegion& operator=(const OpenRegion&) = delete;

  // Takes the nodes so far, whose values stay in scope.
  rt::Region cut(rt::Values results);
  rt::Region close(rt::Values results);

 private:
  Trace& trace_;
  bool is_open_ = true;
};

// What the tensor means here: inside an imperative loop that may be a stand-in.
Content read(const Tensor& tensor);

// Rebinds the tensor as the user's assignment would.
void assign(Tensor& tensor, Content content);

// Explains why content that is not concrete cannot be used here.
[[noreturn]] void throw_unusable(const Content& content, rt::Location where);

}  // namespace gyre::frontend
