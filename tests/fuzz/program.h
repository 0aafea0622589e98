// Random programs, and what it means for compiled code to get one right.
//
// Compiled code may fuse multiply-adds, reorder sums and products, and be 4 ULP off in elementary functions. A loose
// tolerance would hide real faults, so the generator instead tracks Facts about every value, and builds only programs
// whose results those freedoms cannot change.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tests/compiler/differential.h"

namespace gyre::test {

struct Facts {
  // If finite: every element is a whole number of at most this size, or else NaN or infinite. Sums and products of
  // these are exact in any order for as long as the dtype holds the bound.
  double bound = INFINITY;
  // A sum or product that was rounded. Another sum or product could fuse with it, so none may use it.
  bool rounded = false;
  // The sign of a zero is open, so it may not be divided by.
  bool unsigned_zeros = false;
  // From an elementary function. It is an output, or is about to be rounded to a coarse grid.
  bool approximate = false;
};

struct Program {
  Call call;
  std::vector<Facts> facts;  // of every value
  compiler::CompileOptions options;
  Placement placement = Placement::against_end;
  bool uses_every_result = false;  // so that no fault may be dropped
};

// No axis that the generator chooses is longer than `longest_axis`. Lowering it mostly leaves the ops as they are.
Program generate(uint64_t seed, int64_t longest_axis = INT64_MAX);

// How the compiled program departs from the interpreter's outcome. Empty if it does not.
std::string judge(const Program& program, const Outcome& expected);

// A smaller program that `still_fails`.
Program shrink(Program program, const std::function<bool(const Program&)>& still_fails);

// The options, graph and arguments.
std::string to_string(const Program& program);

// Calls `visit` on each node, and then on those inside it.
template <class Region, class Visit>
void for_each_node(Region& region, const Visit& visit) {
  for (auto& node : region.nodes) {
    visit(node);
    for (auto& inner : node.regions) for_each_node(inner, visit);
  }
}

}  // namespace gyre::test
