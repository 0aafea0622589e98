// Structured test programs, which are both evaluated here and compiled by the back end.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "tests/kernel/operations.h"

namespace gyre::kir::testing {

using Variable = int;

struct Statement {
  enum class Kind : uint8_t { constant, input, operation, output, loop, exit, branch, parallel };
  struct Merge {
    Variable result, first, second;  // a carry with its initial and next values, or a phi
  };

  Kind kind;
  Variable variable = -1;  // what it defines; or else the mask that it tests, or what it puts out
  Lanes lanes = {};
  const Operation* operation = nullptr;
  std::vector<Variable> operands;
  std::vector<Statement> body, second_arm;
  std::vector<Merge> merges;
  int trips = 0;  // an exit with trips is taken in that trip, and has no mask
  bool is_rare = false;
};

struct Program {
  std::vector<Type> types;  // of each variable
  std::vector<Statement> body;

  Variable add_variable(Type type);
};

// Mostly small numbers and edge cases.
Lanes random_lanes(Type type, std::mt19937_64& random);

// Empty if the compiled program does just what evaluating it does. Otherwise what differs, and the code.
std::string disagreement(const Program& program, const compiler::Target& target, std::mt19937_64& random);

}  // namespace gyre::kir::testing
