// One copy in the process of each large constant that tracing and compiling make.
#pragma once

#include "runtime/memory/array.h"

namespace gyre::rt {

// An equal array that is not borrowed. Its elements are those of an earlier call, if anyone still holds them.
Array share_constant(Array array);

}  // namespace gyre::rt
