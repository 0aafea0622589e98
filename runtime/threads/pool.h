// The one place that uses oneTBB.
#pragma once

namespace gyre::rt {

// How many threads the pool can put to work: one for each CPU that the process may run on, within its quota.
int pool_size();

// Calls work(context) up to `copies` times, on the calling thread and on whichever of the pool's are free, in the
// caller's floating-point mode, and waits for those calls. It makes fewer only if the pool cannot start.
void run_on_pool(int copies, void (*work)(void*), void* context) noexcept;

}  // namespace gyre::rt
