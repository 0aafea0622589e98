// Calls to another library's functions.
#include "frontend/bridge.h"
#include "tests/frontend/support.h"

namespace gyre::test {
namespace {

// The first of a pair times a setting, their sum, and their difference.
Tensor spread(const Tensor& pairs, int64_t factor) {
  const auto run = [](const int64_t* settings, const double* line, double* result) noexcept {
    result[0] = line[0] * static_cast<double>(settings[0]);
    result[1] = line[0] + line[1];
    result[2] = line[0] - line[1];
  };
  return bridge::call_routine(astype(pairs, f64), {"spread", run, {factor}, 3});
}

TEST_CASE("a routine runs on each line, in maps and loops too") {
  const Tensor pairs = reshape(arange(1, 5), {2, 2});
  check_unary("f64[2, 3]: 5 3 -1 15 7 -1", [](Tensor x) { return spread(x, 5); }, pairs);
  check_unary("f64[2, 3]: 1 0 0 3 0 0", vmap([](Tensor x) { return spread(x, 5) - spread(x, 4); }), pairs);
  const auto repeated = [](Tensor x) {
    Tensor pair = astype(x[0], f64);
    for_(0, x(1, 1), [&](Tensor) { pair = spread(pair, 0)[Slice{1}]; });
    return pair;
  };
  check_unary("f64[2]: 4 8", repeated, pairs);
}

}  // namespace
}  // namespace gyre::test
