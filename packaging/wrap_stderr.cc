// Debian's libasmjit.a is not position-independent, and its reference to `stderr` cannot go into a shared library.
// The linker's --wrap points that reference at this hidden copy.
#include <cstdio>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker chooses these names
extern "C" {
[[gnu::visibility("default")]] extern std::FILE* __real_stderr;
std::FILE* __wrap_stderr = __real_stderr;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
