// Compiled functions on a system whose policy limits executable memory. This program's own mprotect plays the policy.
#include <doctest/doctest.h>
#include <gyre/gyre.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <string>
#include <vector>

namespace {

std::atomic<int> forbidden_protection = PROT_WRITE | PROT_EXEC;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
extern "C" int mprotect(void* address, size_t bytes, int protection) noexcept {
  const int forbidden = forbidden_protection;
  if ((protection & forbidden) != forbidden) return static_cast<int>(syscall(SYS_mprotect, address, bytes, protection));
  errno = EACCES;
  return -1;
}

namespace gyre::test {

TEST_CASE("without executable memory, functions run in the interpreter after one warning") {
  std::vector<std::string> warnings;
  const LogHandler outer = set_log_handler([&](std::string_view message) { warnings.emplace_back(message); });
  auto cubes = jit(
      [](const Tensor& x) { return sum(for_loop(0, 2, [&](const Tensor&, const Tensor& p) { return p * x; }, x)); });
  auto runs_natively = [&](int size) {
    const Tensor twos = full({size}, 2.0F);
    CHECK(cubes(twos).item<float>() == 8 * size);
    return cubes.concrete(twos).is_native();
  };

  const int usual = forbidden_protection.exchange(PROT_EXEC);
  CHECK_FALSE(runs_natively(3));
  CHECK_FALSE(runs_natively(4));
  forbidden_protection = usual;
  CHECK(runs_natively(5));

  set_log_handler(outer);
  REQUIRE(warnings.size() == 1);
  CHECK(warnings[0].find("refuses executable memory") != std::string::npos);
}

}  // namespace gyre::test
