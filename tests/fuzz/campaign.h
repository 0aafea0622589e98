// Which seeds the fuzzers run.
#pragma once

#include <cstdint>

#include "tests/compiler/effort.h"

namespace gyre::test {

struct Campaign {
  uint64_t first;
  uint64_t programs;

  static Campaign from_environment() {
    return {setting("GYRE_FUZZ_SEED", 0), setting("GYRE_FUZZ_PROGRAMS", 3000 / slowdown())};
  }
};

}  // namespace gyre::test
