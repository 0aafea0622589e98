#include <gyre/error.h>

#include "runtime/graph/print.h"
#include "runtime/graph/specialise.h"
#include "runtime/graph/verify.h"
#include "tests/runtime/support.h"

namespace gyre::rt {
namespace {

// Adds each row's index to a carry, and stacks the carries.
Graph counting_graph(const std::string& name) {
  GraphBuilder b("counting");
  const Value x = b.parameter({{any_dim, 3}, f32});
  const Value start =
      b.add(Op::broadcast, {b.constant(Array::scalar(0.0F)), x}, NewType{f32, {{.operand = 1, .axis = 1}}});
  const Values results = add_loop(b, b.add(Op::dim, {x}, Axis{0}), {start}, {name}, [&](const Values& in) {
    const Value next = b.add(Op::add, {in[1], b.add(Op::gather, {x, in[0]}, Indexing{})});
    return Values{next, next};
  });
  return std::move(b).finish(results);
}

}  // namespace

TEST_CASE("ranges resolve as Python's do") {
  CHECK(Range{}.resolve(5) == Run{0, 5, 1});
  CHECK(Range{{}, {}, -2}.resolve(5) == Run{4, 3, -2});
  CHECK(Range{-99, 99, 3}.resolve(7) == Run{0, 3, 3});
  CHECK(Range{3, 1}.resolve(5).count == 0);
  CHECK(Range{INT64_MAX, INT64_MIN, INT64_MIN}.resolve(5) == Run{4, 1, 1});
  CHECK(Range::of({4, 3, -2}).resolve(5) == Run{4, 3, -2});
}

TEST_CASE("the builder folds small constants, but not large ones or faults") {
  GraphBuilder b("folding");
  const Value two = count(b, 2), zero = count(b, 0), x = b.parameter({{any_dim, 7}, f32});
  CHECK(to_integer(*b.constant_of(b.add(Op::mul, {two, b.add(Op::dim, {x}, Axis{1})}))) == 14);
  CHECK(b.constant_of(b.add(Op::dim, {x}, Axis{0})) == nullptr);
  CHECK(b.constant_of(b.add(Op::broadcast, {two}, NewType::of(i64, {1000, 1000}))) == nullptr);
  CHECK(b.constant_of(b.add(Op::mod, {two, zero})) == nullptr);
}

TEST_CASE("type rules work on partial shapes, and say what is wrong and where") {
  GraphBuilder b("rules");
  const Value x = b.parameter({{any_dim, 1}, f32}), y = b.parameter({{4, 5}, f32}), n = b.parameter({{}, i32});
  CHECK(b.type(b.add(Op::add, {x, y})).shape == Shape{4, 5});
  CHECK(b.type(b.add(Op::concatenate, {x, y}, Axis{1})).shape == Shape{4, 6});
  CHECK(b.type(b.add(Op::reshape, {x}, NewType::of(f32, {2, -1}))).shape == Shape{2, any_dim});
  CHECK_ERROR(ShapeError, "graph_test.cc:", b.add(Op::matmul, {y, y}, {}, std::source_location::current()));
  CHECK_ERROR(ShapeError, "[4, 5] has 20 elements", b.add(Op::reshape, {y}, NewType::of(f32, {3, -1})));
  CHECK_ERROR(DTypeError, "exp: takes f32 or f64, not i32", b.add(Op::exp, {n}));
  CHECK_ERROR(LimitError, "past the limit", b.add(Op::broadcast, {n}, NewType::of(i32, {INT64_MAX, 4})));
  CHECK_ERROR(ShapeError, "shape_invariants (in loop 'grow')",
              add_loop(b, count(b, 2), {y}, {"grow"},
                       [&](const Values& in) { return Values{b.add(Op::concatenate, {in[1], in[1]}, Axis{0})}; }));
}

TEST_CASE("nesting has a limit") {
  GraphBuilder b("deep");
  for (int depth = 0; depth < max_region_depth; ++depth) b.open_region();
  CHECK_THROWS_AS(b.open_region(), LimitError);
}

TEST_CASE("specialising makes every size known") {
  const Graph traced = counting_graph(""), graph = specialise(traced, {Type{{5, 3}, f32}});
  verify(traced);
  verify(graph);
  CHECK(!has_known_shapes(traced));
  CHECK(has_known_shapes(graph));
  CHECK(graph.shape(graph.body.results[1]) == Shape{5, 3});
  CHECK(captures(graph.body.nodes.back()) == graph.body.parameters);
}

TEST_CASE("a branch that shapes rule out is not typed") {
  GraphBuilder b("choice");
  const Value x = b.parameter({{any_dim}, f32});
  const Value is_pair = b.add(Op::equal, {b.add(Op::dim, {x}, Axis{0}), count(b, 2)});
  const Value y =
      add_branch(b, is_pair, [&] { return x; }, [&] { return b.add(Op::reshape, {x}, NewType::of(f32, {2})); });
  const Graph graph = specialise(std::move(b).finish({y}), {Type{{3}, f32}});
  CHECK(graph.shape(graph.body.results[0]) == Shape{3});
}

TEST_CASE("the verifier finds broken graphs") {
  Graph leaks = counting_graph(""), mistyped = leaks;
  leaks.body.results[0] = leaks.body.nodes.back().regions[0].results[0];
  CHECK_ERROR(InternalError, "not visible", verify(leaks));
  mistyped.types.back().dtype = f64;
  CHECK_ERROR(InternalError, "but while_loop gives", verify(mistyped));
}

TEST_CASE("printers show loops, and keep a user's text as text") {
  const Graph graph = counting_graph("a\"]; {} \\N &lt;\n");
  CHECK(to_string(graph).find("f32[?, 3] = while_loop") != std::string::npos);
  CHECK(to_dot(graph).find(R"(label="while_loop \"a\\\"]; {} \\\\N &amp;lt;\\n\"")") != std::string::npos);
}

}  // namespace gyre::rt
