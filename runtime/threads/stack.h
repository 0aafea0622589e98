// Work that needs more stack than its caller's thread may have, as an audio thread or a fibre has little.
#pragma once

#include <gyre/callback.h>

#include <cstddef>

namespace gyre::rt {

// Runs `work` here if this thread has so much stack left. Otherwise waits while a thread that has runs it, with the
// caller's floating-point mode and none of its other thread-local state. Exceptions pass through.
void with_stack(size_t bytes, Callback<void()> work);

// Whether two frames of this thread, the first of them the newer, lie on one stack.
bool share_stack(const void* newer, const void* older);

}  // namespace gyre::rt
