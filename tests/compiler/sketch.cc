#include "tests/compiler/sketch.h"

#include <doctest/doctest.h>

#include "runtime/graph/print.h"

namespace gyre::test {

rt::Value Sketch::input(const rt::Array& array) {
  inputs_.push_back(array);
  return parameter(array.type());
}

rt::Region Sketch::region(const std::vector<Spec>& types, Body body) {
  open_region();
  rt::Values parameters;
  for (const Spec& each : types) parameters.push_back(parameter(each));
  return close_region(body(parameters));
}

rt::Values Sketch::loop(rt::Value limit, const rt::Values& initial, Body body) {
  rt::Values operands = initial;
  operands.insert(operands.begin(), limit);
  std::vector<Spec> types;
  for (const rt::Value operand : operands) types.push_back(type(operand));
  return add({rt::Op::while_loop, operands, rt::Loop{}, {}, {region(types, body)}});
}

rt::Values Sketch::branch(rt::Value selector, std::initializer_list<Body> bodies) {
  rt::Node node{rt::Op::switch_case, {selector}, rt::Label{}};
  for (const Body body : bodies) node.regions.push_back(region({}, body));
  return add(std::move(node));
}

rt::Values Sketch::map(const rt::Values& operands, Body body) {
  std::vector<Spec> types;
  for (const rt::Value operand : operands) types.push_back({type(operand).shape.slice(1), type(operand).dtype});
  return add({rt::Op::map, operands, rt::Label{}, {}, {region(types, body)}});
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
