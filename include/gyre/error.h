// What Gyre throws. The library stays usable after any of these.
#pragma once

#include <gyre/export.h>

#include <stdexcept>

namespace gyre {

/// The base of every exception that Gyre throws.
struct GYRE_API Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Shapes that do not fit an op, a loop or a signature, or an axis that does not exist.
struct GYRE_API ShapeError : Error {
  using Error::Error;
};

/// A dtype that an op, a loop or a signature does not take.
struct GYRE_API DTypeError : Error {
  using Error::Error;
};

/// An index that is out of range.
struct GYRE_API IndexError : Error {
  using Error::Error;
};

/// An argument that makes no sense, such as a step of zero.
struct GYRE_API ValueError : Error {
  using Error::Error;
};

/// Something that a trace cannot record, such as reading a traced tensor's value or using it after its trace.
struct GYRE_API TraceError : Error {
  using Error::Error;
};

/// A `check` whose condition was false.
struct GYRE_API CheckError : Error {
  using Error::Error;
};

/// An integer division or remainder by zero.
struct GYRE_API ZeroDivisionError : Error {
  using Error::Error;
};

/// A loop that was stopped through a `StopScope`.
struct GYRE_API Cancelled : Error {
  using Error::Error;
};

/// A tensor, a graph or a nesting that is past its stated limit.
struct GYRE_API LimitError : Error {
  using Error::Error;
};

/// An allocation that the system refused.
struct GYRE_API OutOfMemory : Error {
  using Error::Error;
};

/// A file that cannot be read or written, or whose contents are damaged.
struct GYRE_API FileError : Error {
  using Error::Error;
};

/// A fault in Gyre itself.
struct GYRE_API InternalError : Error {
  using Error::Error;
};

}  // namespace gyre
