#include "runtime/threads/cpu_quota.h"

#include <doctest/doctest.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <string>

namespace gyre::rt {
namespace {

// On a system with these groups, and these files under /sys/fs/cgroup. Zero for none.
int quota_among(const std::string& groups, std::map<std::string, std::string> files) {
  const auto root = std::filesystem::temp_directory_path() / ("gyre-quota-" + std::to_string(getpid()));
  files["../../../proc/self/cgroup"] = groups;
  for (const auto& [name, text] : files) {
    const std::filesystem::path path = (root / "sys/fs/cgroup" / name).lexically_normal();
    create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }
  const int cpus = cpu_quota(root).value_or(0);
  remove_all(root);
  return cpus;
}

TEST_CASE("a container's CPU quota is the tightest of its groups, rounded up") {
  CHECK(quota_among("0::/", {}) == 0);
  CHECK(quota_among("0::/", {{"cpu.max", "max 100000"}}) == 0);
  CHECK(quota_among("0::/", {{"cpu.max", "150000 100000"}}) == 2);
  CHECK(quota_among("0::/a/b", {{"a/cpu.max", "300000 100000"}, {"a/b/cpu.max", "800000 100000"}}) == 3);
  CHECK(quota_among("0::/a", {{"other/cpu.max", "100000 100000"}}) == 0);
  const auto version_1 = [](const char* quota) {
    return quota_among("5:cpuset:/\n4:cpu,cpuacct:/docker/unseen",
                       {{"cpu,cpuacct/cpu.cfs_quota_us", quota}, {"cpu,cpuacct/cpu.cfs_period_us", "100000"}});
  };
  CHECK(version_1("50000") == 1);
  CHECK(version_1("-1") == 0);
}

}  // namespace
}  // namespace gyre::rt
