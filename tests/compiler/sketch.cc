#include "tests/compiler/sketch.h"

#include <doctest/doctest.h>

#include "runtime/graph/print.h"

namespace gyre::test {

rt::Value Sketch::input(const rt::Array& array) {
  inputs_.push_back(array);
  return parameter(array.type());
}

void Sketch::expect_agreement(rt::Values outputs, Match match, const compiler::CompileOptions& options) {
  const Call call{std::move(*this).finish(std::move(outputs)), inputs_};
  INFO(rt::to_string(call.graph));
  static int calls = 0;
  const Outcome expected = run_interpreted(call);
  const Outcome got = run_compiled(call, options, ++calls % 3 == 0 ? Placement::against_start : Placement::against_end);
  REQUIRE(got.error == expected.error);
  for (size_t i = 0; i < got.outputs.size(); ++i) REQUIRE(difference(expected.outputs[i], got.outputs[i], match) == "");
}

}  // namespace gyre::test
