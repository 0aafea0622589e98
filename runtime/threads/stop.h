// Cancellation. Every loop, emitted, interpreted or eager, polls its thread's flag.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/location.h"

namespace gyre::rt {

// Non-zero once a stop is requested. Emitted code reads it as a plain byte.
using StopFlag = std::atomic<uint8_t>;
static_assert(sizeof(StopFlag) == 1 && StopFlag::is_always_lock_free);

// This thread's flag. Never null: by default it is one that no one sets.
const StopFlag* stop_flag() noexcept;

// Whether this thread's flag is one that may be set.
bool can_be_stopped() noexcept;

// Makes `flag` this thread's, and returns the one before, which the caller must restore.
const StopFlag* exchange_stop_flag(const StopFlag* flag) noexcept;

// Throws Cancelled if this thread's flag is set.
void poll_stop(Location where = {});

}  // namespace gyre::rt
