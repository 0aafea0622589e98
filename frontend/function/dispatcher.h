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
    if (has_open_sizes_ && run_on_shared_or_known_code(call, arguments, make_result)) return;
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
  bool run_on_shared_or_known_code(const detail::Call& call, const Arguments& arguments,
                                   detail::MakeResult make_result);
  std::shared_ptr<const OpenFunction> trace_for_signature(const detail::Call& call);
  TracedPtr trace(const detail::Call& call, const std::vector<Spec>& types);
  void explain_miss(const Arguments& arguments);
  void warn_if_thrashing();

  FunctionOptions options_;
  Cache<Program> cache_;
  Cache<OpenFunction> signature_traces_;  // by C++ types and host values
  bool has_open_sizes_ = false;           // in the signature

  std::atomic<int64_t> traces_ = 0;
  compiler::CompileCount compiles_ = std::make_shared<std::atomic<int64_t>>(0);
  std::atomic<int64_t> shared_hits_ = 0;  // calls that code for many shapes served
  std::atomic<bool> has_warned_ = false;

  std::recursive_mutex first_trace_mutex_;
  std::atomic<bool> has_traced_ = false;

  std::mutex miss_mutex_;
  std::string last_miss_ = "no call has missed the cache";
};

}  // namespace gyre::frontend
