// What the functions that read and write files throw.
#pragma once

#include <gyre/error.h>
#include <gyre/export.h>

namespace gyre {

/// A file that cannot be read or written, or whose contents are damaged.
struct GYRE_API FileError : Error {
  using Error::Error;
};

}  // namespace gyre
