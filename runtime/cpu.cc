#include "runtime/cpu.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "runtime/log.h"

namespace gyre::rt {
namespace {

constexpr std::array<std::string_view, 3> isa_names = {"neon", "avx2", "avx512"};

std::optional<Isa> isa_named(std::string_view name) {
  const auto* found = std::ranges::find(isa_names, name);
  return found == isa_names.end() ? std::nullopt : std::optional(static_cast<Isa>(found - isa_names.begin()));
}

// The compiler's tests include whether the system saves the wider registers.
bool cpu_has(Isa isa) {
#if defined(__x86_64__)
  __builtin_cpu_init();
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return has_avx2 && (isa == Isa::avx2 || (isa == Isa::avx512 && has_avx512));
#elif defined(__aarch64__)
  return isa == Isa::neon;
#else
  return false;
#endif
}

std::optional<Isa> best_isa() {
  for (const Isa isa : {Isa::avx512, Isa::avx2, Isa::neon}) {
    if (cpu_has(isa)) return isa;
  }
  return std::nullopt;
}

std::optional<Isa> choose_isa() {
  const char* setting = std::getenv("GYRE_TARGET");
  if (setting == nullptr || *setting == '\0') return best_isa();
  const std::optional<Isa> named = isa_named(setting);
  if (named && cpu_has(*named)) return named;
  warn(fmt::format("GYRE_TARGET is \"{}\", which {}; ignoring it", setting,
                   named ? "this CPU does not have" : "is not avx512, avx2 or neon"));
  return best_isa();
}

}  // namespace

std::optional<Isa> chosen_isa() {
  static const std::optional<Isa> chosen = choose_isa();
  return chosen;
}

}  // namespace gyre::rt
