// Every operation of the builder at every type, beside what it should compute, written in scalar C++.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "jit/kernel/builder.h"

namespace gyre::kir::testing {

// Integers are sign-extended, f32 bits are zero-extended, and masks are 0 or 1.
struct Lanes {
  Type type;
  std::array<int64_t, max_lanes> bits = {};
};

Lanes map_lanes(Type type, const std::function<int64_t(int lane)>& lane_bits);
double real_in(const Lanes& lanes, int lane);
int64_t bits_of_real(Elem elem, double number);

// The argument of a test function. There is an array for each number type, so NaNs are never read as integers.
struct Memory {
  static constexpr int array_bytes = 512;
  std::array<int64_t, 8> payload;
  std::array<std::array<uint8_t, array_bytes>, 4> arrays;
};

struct Failure {
  int32_t status;
  int64_t payload;
};

// Each takes any operands: it brings them into its domain itself, and hides what the ISAs may do differently.
struct Operation {
  std::string name;
  Type result;
  std::vector<Type> operands;
  std::function<Value(Builder&, const std::vector<Value>&)> build;
  std::function<Lanes(Memory&, const std::vector<Lanes>&)> evaluate;  // may throw Failure
  bool may_fail = false;
};

std::vector<Type> all_types(const compiler::Target& target);
const std::vector<Operation>& all_operations();

}  // namespace gyre::kir::testing
