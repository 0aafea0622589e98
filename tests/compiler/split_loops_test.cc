// Loops that run in phases over blocks of trips, at the lengths where blocks and leftover trips meet.
#include <doctest/doctest.h>

#include "jit/analysis/queries.h"
#include "jit/passes/passes.h"
#include "tests/compiler/sketch.h"

namespace gyre::test {
namespace {

using rt::Op;
using rt::Value;
using rt::Values;

// A map, a recurrence, a map and a second recurrence, all in exact arithmetic.
Values four_phases(Sketch& s, Value xs, const Values& in) {
  const Value x = s.add(Op::gather, {xs, in[0]}, rt::Indexing{});
  const Value third = s.add(Op::floor_div, {x, s.number(f32, 3)});
  const Value level = s.add(Op::sub, {third, in[1]});
  const Value rest = s.add(Op::mod, {level, s.number(f32, 7)});
  return {level, s.add(Op::sub, {rest, in[2]})};
}

bool is_split(rt::Graph graph) {
  return compiler::contains(compiler::split_loops(std::move(graph), {*compiler::Target::host()}).body, Op::map);
}

TEST_CASE("a split loop keeps its carries and rows") {
  for (const int64_t trips : {128, 129, 191, 1001}) {
    for (const Shape& row : {Shape{}, Shape{2}}) {
      Sketch s;
      const Value xs = s.whole({Shape{trips} + row, f32}), start = s.whole({row, f32});
      s.expect_agreement(s.loop(trips, {start, start}, [&](const Values& in) {
        const Values next = four_phases(s, xs, in);
        return Values{next[0], next[1], next[1], in[1], in[0]};
      }));
    }
  }
}

TEST_CASE("a split loop takes any limit, and finds a bad index in a block or after it") {
  for (const int64_t limit : {-70, 0, 5, 64, 200, 201, 400}) {
    Sketch s;
    const Value xs = s.whole({{200}, f32}), start = s.whole({{}, f32});
    const Value trips = s.input(rt::Array::scalar(limit));
    s.expect_agreement(s.loop(trips, {start, start}, [&](const Values& in) { return four_phases(s, xs, in); }));
  }
}

TEST_CASE("a loop is split for costly work on narrow values that no recurrence waits for") {
  const auto loop = [](int64_t width, bool recurs) {
    Sketch s;
    const Value xs = s.parameter({{1000, width}, f32}), start = s.parameter({{width}, f32});
    const Values results = s.loop(1000, {start}, [&](const Values& in) {
      const Value sum = s.add(Op::add, {in[1], s.add(Op::gather, {xs, in[0]}, rt::Indexing{0, rt::Bounds::proven})});
      const Value logarithm = s.add(Op::log, {sum});
      return Values{recurs ? logarithm : sum, logarithm};
    });
    return std::move(s).finish(results);
  };
  CHECK(is_split(loop(1, false)));
  CHECK_FALSE(is_split(loop(1, true)));
  CHECK_FALSE(is_split(loop(compiler::Target::host()->vector_bytes / 4, false)));
}

TEST_CASE("a split loop needs no more scratch memory for more trips") {
  const auto scratch = [](int64_t trips) {
    Sketch s;
    const Value xs = s.parameter({{trips}, f32}), start = s.parameter({{}, f32});
    const Values results = s.loop(trips, {start, start}, [&](const Values& in) {
      const Values next = four_phases(s, xs, in);
      return Values{next[0], next[1], next[1]};
    });
    const rt::Graph graph = std::move(s).finish(results);
    CHECK(is_split(graph));
    return compiler::compile(graph, {*compiler::Target::host()})->scratch_bytes();
  };
  CHECK(scratch(1001) == scratch(100'001));
}

}  // namespace
}  // namespace gyre::test
