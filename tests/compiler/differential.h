// Runs a graph in the interpreter and as machine code, and says how the two differ.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "jit/driver/compile.h"
#include "runtime/graph/graph.h"
#include "runtime/memory/array.h"
#include "tests/compiler/guarded_memory.h"

namespace gyre::test {

// How closely floats must agree. Any NaN is as good as another.
enum class Match : uint8_t {
  bits,
  value,       // zeros may differ in sign, as after a maximum or a reordered sum
  elementary,  // the compiler's 4 ULP, and the interpreter's 1 in f32 or 3 in f64
};

// A graph with the arguments of one call. Its lists start empty.
struct Call {
  rt::Graph graph;
  std::vector<rt::Array> inputs;
  std::vector<rt::Array> variables = {};
};

// What a call leaves behind.
struct Outcome {
  std::vector<rt::Array> outputs;  // none after an error
  std::vector<rt::Array> state;    // the variables, then each list's stack
  std::string error_type;          // empty if it raised none
  std::string error;
};

Outcome run_interpreted(const Call& call);

// The inputs, outputs, variables and arena lie in guarded memory, and the inputs are read-only. A write beside a
// buffer is reported as an InternalError.
Outcome run_compiled(const Call& call, const compiler::CompileOptions& options, Placement placement);

// Describes the first element that does not match. Empty if there is none.
std::string difference(const rt::Array& expected, const rt::Array& got, Match match);

}  // namespace gyre::test
