// Arrays and graphs, briefly.
#pragma once

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "runtime/graph/builder.h"
#include "runtime/interpreter/evaluate.h"
#include "tests/error_text.h"

namespace gyre::rt {

using Numbers = std::vector<double>;

inline Array converted(const Array& x, DType dtype) { return evaluate(Op::cast, {x}, NewType::of(dtype, {})); }

inline Array array_of(const Shape& shape, const Numbers& values, DType dtype = f32) {
  REQUIRE(shape.elements() == std::ssize(values));
  return converted(Array::copy_of(values.data(), {shape, f64}), dtype);
}

inline Array vector_of(const Numbers& values, DType dtype = f32) {
  return array_of({std::ssize(values)}, values, dtype);
}

inline Numbers numbers_in(const Array& x) {
  const Array wide = converted(x, f64);
  return {wide.data<double>(), wide.data<double>() + wide.size()};
}

// Adds a loop. Each function takes (index, carries...).
template <class Body>
Values add_loop(GraphBuilder& b, Value limit, const Values& carries, const Loop& loop, Body body) {
  Node node{Op::while_loop, {limit}, loop};
  b.open_region();
  Values parameters = {b.parameter({{}, i64})};
  for (size_t i = 0; i < carries.size(); ++i) {
    Type type = b.type(carries[i]);
    if (!loop.invariants.empty()) type.shape = loop.invariants[i].value_or(type.shape);
    parameters.push_back(b.parameter(type));
    node.operands.push_back(carries[i]);
  }
  node.regions.push_back(b.close_region(body(parameters)));
  return b.add(std::move(node));
}

template <class IfFalse, class IfTrue>
Value add_branch(GraphBuilder& b, Value selector, IfFalse if_false, IfTrue if_true) {
  Node node{Op::switch_case, {selector}, Label{}};
  b.open_region();
  node.regions.push_back(b.close_region({if_false()}));
  b.open_region();
  node.regions.push_back(b.close_region({if_true()}));
  return b.add(std::move(node))[0];
}

inline Value count(GraphBuilder& b, int64_t value) { return b.constant(Array::scalar(value)); }

}  // namespace gyre::rt
