// What makes compiled code fast, as far as it shows without a clock: the memory that it needs, and the calls it makes.
#include <doctest/doctest.h>

#include "tests/compiler/sketch.h"

namespace gyre::test {
namespace {

using rt::Op;
using rt::Value;
using rt::Values;

constexpr int64_t large = 4096;
const Spec large_row{{large}, f32};
constexpr size_t row_bytes = large * sizeof(float);

// On one thread, whose arena is then the only one.
compiler::CompileOptions serial_options() {
  compiler::CompileOptions options{*compiler::Target::host()};
  options.disabled.set(static_cast<size_t>(compiler::Optimization::threads));
  return options;
}

size_t scratch_of(const rt::Graph& graph) { return compiler::compile(graph, serial_options())->scratch_bytes(); }

// Runs a body on a large carry.
rt::Graph loop_of(int64_t trips, absl::FunctionRef<Values(Sketch&, Value index, Value carry)> body) {
  Sketch s;
  const Value initial = s.parameter(large_row);
  const Values results = s.loop(trips, {initial}, [&](const Values& in) { return body(s, in[0], in[1]); });
  return std::move(s).finish(results);
}

Values reverse_and_sum(Sketch& s, Value /*index*/, Value x) {
  const Value next = s.add(Op::add, {x, s.add(Op::slice, {x}, rt::Window{{{.step = -1}}})});
  return {next, s.add(Op::reduce_sum, {next}, rt::Reduction{1})};
}

TEST_CASE("arithmetic, views and gathers fuse into a reduction") {
  Sketch s;
  const Value x = s.parameter({{64, large}, f32}), at = s.parameter({{64}, i32});
  const Value rows = s.add(Op::gather, {x, at}, rt::Indexing{0, rt::Bounds::clamp});
  const Value terms = s.add(Op::exp, {s.add(Op::transpose, {s.add(Op::mul, {rows, x})}, rt::Permutation{{1, 0}})});
  const Value total = s.add(Op::reduce_sum, {terms}, rt::Reduction{1});
  const rt::Graph graph = std::move(s).finish({total});
  CHECK(scratch_of(graph) < row_bytes);

  compiler::CompileOptions unfused = serial_options();
  unfused.disabled.set(static_cast<size_t>(compiler::Optimization::fusion));
  CHECK(compiler::compile(graph, unfused)->scratch_bytes() >= 64 * row_bytes);
}

TEST_CASE("a product's bias and activation need no temporary") {
  Sketch s;
  const Value x = s.parameter({{large, 8}, f32}), weights = s.parameter({{8, 16}, f32}),
              bias = s.parameter({{16}, f32});
  const Value y = s.add(Op::tanh, {s.add(Op::add, {s.add(Op::matmul, {x, weights}), bias})});
  CHECK(scratch_of(std::move(s).finish({y})) < row_bytes);
}

TEST_CASE("the rolls of a periodic stencil share one copy") {
  Sketch s;
  const Value x = s.parameter(large_row);
  Value total = x;
  for (const int64_t cut : {1, -1, 2, -2}) {
    const Values parts = {s.add(Op::slice, {x}, rt::Window{{{.start = cut}}}),
                          s.add(Op::slice, {x}, rt::Window{{{.stop = cut}}})};
    total = s.add(Op::add, {total, s.add(Op::concatenate, parts, rt::Axis{0})});
  }
  CHECK(scratch_of(std::move(s).finish({total})) < 2 * row_bytes);
}

TEST_CASE("a carry lives in the output, whether it is recomputed or updated in part") {
  CHECK(scratch_of(loop_of(100, [](Sketch& s, Value, Value x) { return Values{s.add(Op::mul, {x, x})}; })) < row_bytes);
  CHECK(scratch_of(loop_of(100, [](Sketch& s, Value i, Value x) {
          const Value element = s.add(Op::gather, {x, i}, rt::Indexing{});
          return Values{s.add(Op::scatter, {x, s.add(Op::neg, {element}), s.add(Op::add, {i, i})}, rt::Indexing{})};
        })) < row_bytes);
}

TEST_CASE("a swap of two elements in a loop copies nothing") {
  CHECK(scratch_of(loop_of(100, [](Sketch& s, Value i, Value x) {
          const Value j = s.add(Op::mul, {i, s.number(i64, 7)});
          const auto at = [&](Value index) { return s.add(Op::gather, {x, index}, rt::Indexing{}); };
          const Value half = s.add(Op::scatter, {x, at(j), i}, rt::Indexing{});
          return Values{s.add(Op::scatter, {half, at(i), j}, rt::Indexing{})};
        })) < row_bytes);
}

TEST_CASE("neither scratch nor code grows with the number of trips") {
  const auto few = compiler::compile(loop_of(1000, reverse_and_sum), serial_options());
  const auto many = compiler::compile(loop_of(1'000'000, reverse_and_sum), serial_options());
  CHECK(few->scratch_bytes() <= 2 * row_bytes);
  CHECK(many->scratch_bytes() == few->scratch_bytes());
  CHECK(many->code_bytes() <= few->code_bytes() + 64);
}

TEST_CASE("a loop of fixed shapes calls nothing, and so allocates nothing") {
  const auto calls_out = [](const rt::Graph& graph, compiler::Isa isa) {
    const std::string text = compiler::assembly(graph, {compiler::Target::of(isa)});
    return text.find(isa == compiler::Isa::avx2 ? "call " : "blr ") != std::string::npos;
  };
  const rt::Graph growing = loop_of(100, [](Sketch& s, Value, Value x) {
    s.add(Op::list_push, {x}, s.add_list(large_row));
    return Values{x};
  });
  for (const compiler::Isa isa : {compiler::Isa::avx2, compiler::Isa::neon}) {
    CHECK(!calls_out(loop_of(100, reverse_and_sum), isa));
    CHECK(calls_out(growing, isa));
  }
}

TEST_CASE("an update of part of a variable copies none of it") {
  Sketch s;
  const rt::Slot slot = s.add_variable(large_row);
  const Value at = s.parameter({{}, i32});
  const Value before = s.add(Op::read_variable, {}, slot);
  const Value element = s.add(Op::gather, {before, at}, rt::Indexing{});
  s.add(Op::assign_variable, {s.add(Op::scatter, {before, s.add(Op::neg, {element}), at}, rt::Indexing{})}, slot);
  CHECK(scratch_of(std::move(s).finish({element})) < row_bytes);
}

}  // namespace
}  // namespace gyre::test
