// The CPU time that Linux's control groups allow, as a container's limit sets it. oneTBB 2021.8 does not look.
#pragma once

#include <filesystem>
#include <optional>

namespace gyre::rt {

// In CPUs, rounded up: the tightest quota of the process's group and of those above it. `root` holds proc and sys.
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace gyre::rt
