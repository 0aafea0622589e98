#include "tests/compiler/differential.h"

#include <gyre/error.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>
#include <list>

#include "runtime/format.h"
#include "runtime/interpreter/evaluate.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/log.h"

namespace gyre::test {
namespace {

class Lists {
 public:
  explicit Lists(const rt::Graph& graph) : types_(graph.lists) {
    for (const rt::Type& element : types_) pointers.push_back(&lists_.emplace_back(element));
  }

  void append_stacks(std::vector<rt::Array>& arrays) const {
    for (size_t i = 0; i < types_.size(); ++i) arrays.push_back(rt::list_stack(*pointers[i], types_[i]));
  }

  std::vector<rt::List*> pointers;

 private:
  std::vector<rt::Type> types_;
  std::list<rt::List> lists_;
};

// Runs `work`, and records the errors that a program may raise.
void record_error(Outcome& outcome, const auto& work) {
  const auto record = [&](const char* type, const Error& error) {
    outcome.error_type = type;
    outcome.error = error.what();
  };
  try {
    work();
  } catch (const IndexError& error) {
    record("IndexError", error);
  } catch (const ZeroDivisionError& error) {
    record("ZeroDivisionError", error);
  } catch (const CheckError& error) {
    record("CheckError", error);
  }
}

bool floats_match(double expected, double got, DType dtype, Match match) {
  if (std::isnan(expected) || std::isnan(got)) return std::isnan(expected) && std::isnan(got);
  if (expected == got) return match != Match::bits || std::signbit(expected) == std::signbit(got);
  if (match != Match::elementary || std::isinf(expected)) return false;
  const int exponent = std::max(std::ilogb(expected), dtype == f32 ? -126 : -1022);
  return std::abs(expected - got) <= (dtype == f32 ? std::ldexp(5, exponent - 23) : std::ldexp(7, exponent - 52));
}

// As many outputs as can be are the buffers of inputs.
std::vector<compiler::SharedBuffer> possible_pairs(const rt::Graph& graph) {
  std::vector<compiler::SharedBuffer> pairs;
  for (int output = 0; output < std::ssize(graph.body.results); ++output) {
    for (int input = 0; input < std::ssize(graph.body.parameters); ++input) {
      const rt::Type &from = graph.type(graph.body.parameters[input]), &to = graph.type(graph.body.results[output]);
      const bool fits = from.dtype == to.dtype && from.shape.elements() == to.shape.elements();
      if (!fits || std::ranges::count(pairs, input, &compiler::SharedBuffer::input) != 0) continue;
      pairs.push_back({input, output});
      break;
    }
  }
  return pairs;
}

}  // namespace

Outcome run_interpreted(const Call& call) {
  std::deque<rt::VariableCell> cells;
  std::vector<rt::VariableCell*> variables;
  variables.reserve(call.variables.size());
  for (const rt::Array& initial : call.variables) variables.push_back(&cells.emplace_back(rt::VariableCell{initial}));
  const Lists lists(call.graph);

  Outcome outcome;
  record_error(outcome, [&] {
    const rt::Arrays outputs = rt::interpret(call.graph, call.inputs, {variables, lists.pointers});
    outcome.outputs.assign(outputs.begin(), outputs.end());
  });
  for (const rt::VariableCell& cell : cells) outcome.state.push_back(cell.value);
  lists.append_stacks(outcome.state);
  return outcome;
}

Outcome run_compiled(const Call& call, const compiler::CompileOptions& options, Placement placement) {
  compiler::CompileOptions sharing = options;
  if (placement == Placement::misaligned) sharing.shared_buffers = possible_pairs(call.graph);
  const std::unique_ptr<compiler::NativeCode> code = compiler::compile(call.graph, sharing);

  std::list<GuardedMemory> memory;
  const auto allocate = [&](const rt::Type& type) {
    return memory.emplace_back(rt::byte_size(type), size_of(type.dtype), placement).data();
  };
  const auto copy = [&](const rt::Array& array) {
    return std::memcpy(allocate(array.type()), array.data(), array.bytes());
  };
  std::vector<void*> inputs, outputs, variables;
  for (const rt::Array& input : call.inputs) {
    inputs.push_back(copy(input));
    memory.back().make_read_only();
  }
  std::ranges::transform(call.variables, std::back_inserter(variables), copy);
  for (const rt::Value result : call.graph.body.results) outputs.push_back(allocate(call.graph.type(result)));
  for (const auto [input, output] : sharing.shared_buffers) {
    inputs[input] = std::memcpy(outputs[output], inputs[input], call.inputs[input].bytes());
  }
  const Lists lists(call.graph);

  Outcome outcome;
  GuardedArenas arenas(placement);
  record_error(outcome, [&] {
    code->run({inputs.data(), outputs.data(), variables.data(), lists.pointers.data()});
    for (size_t i = 0; i < outputs.size(); ++i) {
      outcome.outputs.push_back(rt::Array::copy_of(outputs[i], call.graph.type(call.graph.body.results[i])));
    }
  });
  rt::ensure(arenas.have_clean_margins(), "compiled code wrote beside its arena");
  rt::ensure(std::ranges::all_of(memory, &GuardedMemory::has_clean_margins), "compiled code wrote beside a buffer");
  for (size_t i = 0; i < variables.size(); ++i) {
    outcome.state.push_back(rt::Array::copy_of(variables[i], call.graph.variables[i]));
  }
  lists.append_stacks(outcome.state);
  return outcome;
}

std::string difference(const rt::Array& expected, const rt::Array& got, Match match) {
  if (expected.type() != got.type()) return fmt::format("is {}, not {}", got.type(), expected.type());
  if (std::memcmp(expected.data(), got.data(), got.bytes()) == 0) return "";
  const auto mismatch = [&](int64_t i, auto is, auto should_be) {
    return fmt::format("{} has {} at element {}, not {}", got.type(), is, i, should_be);
  };
  const DType dtype = got.dtype();
  const auto widen = [&](const rt::Array& array) {
    // A boolean is compared as its byte, which must be 0 or 1.
    const rt::Array stored = dtype == boolean ? rt::Array::borrow(array.data(), {array.shape(), u8}) : array;
    return rt::evaluate(rt::Op::cast, {stored}, rt::NewType::of(is_float(dtype) ? f64 : i64, {}));
  };
  const rt::Array want = widen(expected), have = widen(got);
  for (int64_t i = 0; i < got.size(); ++i) {
    if (is_float(dtype)) {
      const double a = want.data<double>()[i], b = have.data<double>()[i];
      if (!floats_match(a, b, dtype, match)) return mismatch(i, b, a);
    } else if (want.data<int64_t>()[i] != have.data<int64_t>()[i]) {
      return mismatch(i, have.data<int64_t>()[i], want.data<int64_t>()[i]);
    }
  }
  return "";
}

}  // namespace gyre::test
