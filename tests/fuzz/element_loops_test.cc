#include "tests/fuzz/element_loops.h"

#include <doctest/doctest.h>

#include <map>
#include <string>

#include "jit/report/remarks.h"

namespace gyre::test {
namespace {

TEST_CASE("random loops over elements meet every tactic") {
  std::map<std::string, int> met;
  for (const char* words : {"one operation on tensors", "in blocks", "in parts", "tests its indices once", "trips meet",
                            "goes on in scalar order", "trips apart", "to its next trip", "the one element",
                            "an earlier trip", "an extreme in each lane", "in earlier lanes"}) {
    met[words] = 0;
  }
  for (uint64_t seed = 0; seed < 250; ++seed) {
    Program program = generate_element_loops(seed, INT64_MAX);
    compiler::Remarks remarks;
    compiler::CompileOptions options{*compiler::Target::host()};
    options.thresholds.vector_gain = 0;
    options.remarks = &remarks;
    compiler::compile(program.call.graph, options);
    const std::string text = remarks.to_string();
    for (auto& [words, count] : met) count += text.find(words) != std::string::npos ? 1 : 0;
  }
  for (const auto& tactic : met) {
    INFO(tactic.first);
    CHECK(tactic.second > 0);
  }
}

}  // namespace
}  // namespace gyre::test
