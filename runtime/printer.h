// Lets a binding receive what print ops would write.
#pragma once

#include <functional>
#include <string_view>

#include "runtime/memory/array.h"

namespace gyre::rt {

using Printer = std::function<void(std::string_view text, ArraySpan arrays)>;

// Unless it is null, this takes the thread's print ops.
inline constinit thread_local const Printer* thread_printer = nullptr;

}  // namespace gyre::rt
