#include "runtime/threads/cpu_quota.h"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>
#include <string>

namespace gyre::rt {
namespace {

// Version 2 of control groups has both numbers in one file, with "max" for no limit. Version 1 has two files, and -1.
int64_t quota_of_group(const std::filesystem::path& group) {
  int64_t quota = 0, period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : INT_MAX;
}

}  // namespace

std::optional<int> cpu_quota(const std::filesystem::path& root) {
  int64_t cpus = INT_MAX;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string number, controllers, path;
  while (getline(groups, number, ':') && getline(groups, controllers, ':') && getline(groups, path)) {
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    // A container may see its own group at the top, and nothing at the path.
    std::filesystem::path group = root / "sys/fs/cgroup" / controllers;
    cpus = std::min(cpus, quota_of_group(group));
    for (const auto& name : std::filesystem::path(path).relative_path())
      cpus = std::min(cpus, quota_of_group(group /= name));
  }
  return cpus == INT_MAX ? std::nullopt : std::optional(static_cast<int>(cpus));
}

}  // namespace gyre::rt
