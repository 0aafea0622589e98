// A small graph, written by hand together with its arguments, to be run both ways.
#pragma once

#include <absl/functional/function_ref.h>

#include "runtime/graph/builder.h"
#include "tests/compiler/differential.h"
#include "tests/compiler/random_data.h"

namespace gyre::test {

class Sketch : public rt::GraphBuilder {
 public:
  Sketch() : GraphBuilder("test") {}

  // Inputs are added outside every region.
  rt::Value input(const rt::Array& array);
  rt::Value any(const Spec& type) { return input(any_numbers(random_, type)); }
  rt::Value whole(const Spec& type, int64_t low = -9, int64_t high = 9) {
    return input(whole_numbers(random_, type, low, high));
  }
  rt::Value number(DType dtype, double number) { return constant(converted(rt::Array::scalar(number), dtype)); }

  // Each body takes its region's parameters, and gives its results.
  using Body = absl::FunctionRef<rt::Values(const rt::Values&)>;
  rt::Values loop(rt::Value limit, const rt::Values& initial, Body body);
  rt::Values loop(int64_t trips, const rt::Values& initial, Body body) {
    return loop(constant(rt::Array::scalar(trips)), initial, body);
  }
  rt::Values branch(rt::Value selector, std::initializer_list<Body> bodies);
  rt::Values map(const rt::Values& operands, Body body);

  // Checks that compiled code gives the interpreter's outputs, or raises its very error.
  void expect_agreement(rt::Values outputs, Match match = Match::value,
                        const compiler::CompileOptions& options = {*compiler::Target::host()});

 private:
  rt::Region region(const std::vector<Spec>& types, Body body);

  Random random_{1};
  std::vector<rt::Array> inputs_;
};

}  // namespace gyre::test
