// What lies behind a Function: from a call's arguments to the program for them.
#pragma once

#include <gyre/function.h>

#include <atomic>
#include <mutex>
#include <string>

#include "frontend/function/program.h"

namespace gyre::frontend {

// Whether this thread runs the host code of functions instead of compiling it.
bool is_eager();

class Dispatcher {
 public:
  explicit Dispatcher(FunctionOptions options);

  const std::string& name() const { return options_.name; }

  ProgramPtr program_for(const detail::Call& call, const Arguments& arguments) {
    return cache_.get(arguments.key(), [&] { return build(call, arguments); });
  }

  void run(const detail::Call& call, const Arguments& arguments, detail::MakeResult make_result) {
    cache_.with_item(
        arguments.key(), [&] { return build(call, arguments); },
        [&](const Program& program) { program.call(arguments, make_result); });
  }

  // Throws unless the arguments fit the signature, if there is one.
  void check_signature(Tree arguments) const;

  FunctionStats stats();
  std::string last_miss();

 private:
  using TracedPtr = std::shared_ptr<const TracedFunction>;

  ProgramPtr build(const detail::Call& call, const Arguments& arguments);
  TracedPtr trace_for_signature(const detail::Call& call);
  TracedPtr trace(const detail::Call& call, const std::vector<Spec>& types);
  void explain_miss(const Arguments& arguments);
  void warn_if_thrashing();

  FunctionOptions options_;
  Cache<Program> cache_;
  Cache<TracedFunction> signature_traces_;  // by C++ types and host values

  std::atomic<int64_t> traces_ = 0;
  std::atomic<int64_t> compiles_ = 0;
  std::atomic<bool> has_warned_ = false;

  std::recursive_mutex first_trace_mutex_;
  std::atomic<bool> has_traced_ = false;

  std::mutex miss_mutex_;
  std::string last_miss_ = "no call has missed the cache";
};

}  // namespace gyre::frontend
