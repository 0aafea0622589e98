// For importers and bindings, whose users do not write the C++ that calls Gyre.
#pragma once

#include <gyre/export.h>

#include <cstdint>
#include <string_view>

namespace gyre {

/// While one exists, the ops that its thread runs or traces are said to come from the given place instead of from the
/// C++ line that called them: in errors, now or when the compiled function runs, and in printed graphs. The innermost
/// scope counts. Each distinct place is kept for the life of the process, up to 1 KiB of text and 32 MiB in all.
class GYRE_API LocationScope {
 public:
  /// A line of a file, as in `LocationScope("filter.py", 12)`. Without a line, the text names the place by itself, as
  /// in `LocationScope("node 'Gather_3'")`. An empty text brings the C++ lines back.
  explicit LocationScope(std::string_view file, uint32_t line = 0);
  ~LocationScope();
  LocationScope(const LocationScope&) = delete;
  LocationScope& operator=(const LocationScope&) = delete;

 private:
  const void* outer_;
};

namespace detail {

// While one exists, its thread traces each loop's body once, and does not watch for state in captured tensors. It is
// for a caller that follows its programs' state by other means.
class GYRE_API SingleTrace {
 public:
  SingleTrace();
  ~SingleTrace();
  SingleTrace(const SingleTrace&) = delete;
  SingleTrace& operator=(const SingleTrace&) = delete;
};

}  // namespace detail
}  // namespace gyre
