#include "runtime/interpreter/interpreter.h"

#include <gyre/error.h>

#include "runtime/threads/stop.h"
#include "tests/runtime/support.h"

namespace gyre::rt {

TEST_CASE("loops carry, stack, reverse and run no trips") {
  for (const bool reverse : {false, true}) {
    GraphBuilder b("tripling");
    const Value trips = b.parameter({{}, i64});
    const Values results = add_loop(b, trips, {count(b, 1)}, {"", reverse}, [&](const Values& in) {
      return Values{b.add(Op::mul, {in[1], count(b, 3)}), in[1]};
    });
    const Graph graph = std::move(b).finish(results);
    const Arrays three = interpret(graph, {Array::scalar(int64_t{3})}),
                 none = interpret(graph, {Array::scalar(int64_t{-1})});
    CHECK(to_integer(three[0]) == 27);
    CHECK(numbers_in(three[1]) == (reverse ? Numbers{9, 3, 1} : Numbers{1, 3, 9}));
    CHECK(to_integer(none[0]) == 1);
    CHECK(none[1].shape() == Shape{0});
  }
}

TEST_CASE("carries change places all at once") {
  GraphBuilder b("rotation");
  const Values results = add_loop(b, count(b, 2), {count(b, 1), count(b, 2), count(b, 3)}, {},
                                  [](const Values& in) { return Values{in[2], in[3], in[1]}; });
  const Arrays end = interpret(std::move(b).finish(results), {});
  CHECK(Numbers{numbers_in(end[0])[0], numbers_in(end[1])[0], numbers_in(end[2])[0]} == Numbers{3, 1, 2});
}

TEST_CASE("a carry is updated in place, under a condition too, and the caller's array is not") {
  GraphBuilder b("rows");
  const Value table = b.parameter({{4}, i64});
  const Values results = add_loop(b, count(b, 4), {table}, {}, [&](const Values& in) {
    const Value next = add_branch(
        b, b.add(Op::not_equal, {in[0], count(b, 2)}), [&] { return in[1]; },
        [&] { return b.add(Op::scatter, {in[1], in[0], in[0]}, Indexing{}); });
    return Values{next};
  });
  const Graph graph = std::move(b).finish(results);
  const RegionPlan plan = make_plan(graph.body);
  const Array input = vector_of({9, 9, 9, 9}, i64), output = interpret(graph, plan, {input}, {})[0];
  CHECK(numbers_in(output) == Numbers{0, 1, 9, 3});
  CHECK(numbers_in(input) == Numbers{9, 9, 9, 9});
  // The scatter is handed the carry, and so finds it unique.
  const RegionPlan& body = plan.steps.back().regions.front();
  const auto takes_carry = [&](const RegionPlan& arm) {
    return !arm.steps.empty() && std::ranges::count(arm.steps.back().consumed, body.region->parameters[1]) == 1;
  };
  CHECK(std::ranges::any_of(body.steps.back().regions, takes_carry));
}

TEST_CASE("effects happen in order, up to a fault that names its loop") {
  GraphBuilder b("effects");
  const Slot last = b.add_variable({{}, i64}), seen = b.add_list({{}, i64});
  add_loop(b, count(b, INT64_MAX), {}, {"watch"}, [&](const Values& in) {
    b.add(Op::list_push, {b.add(Op::read_variable, {}, last)}, seen);
    b.add(Op::check, {b.add(Op::less, {in[0], count(b, 2)})}, Label{"too {} far"});
    b.add(Op::assign_variable, {in[0]}, last);
    return Values{};
  });
  const Graph graph = std::move(b).finish({});
  VariableCell cell{Array::scalar(int64_t{7})};
  List list(graph.lists[0]);
  CHECK_ERROR(CheckError, "too {} far (in loop 'watch')", interpret(graph, {}, {{&cell}, {&list}}));
  CHECK(to_integer(cell.value) == 1);
  CHECK(numbers_in(list_stack(list, graph.lists[0])) == Numbers{7, 0, 1});

  const StopFlag stopped = 1;
  const StopFlag* before = exchange_stop_flag(&stopped);
  CHECK_THROWS_AS(interpret(graph, {}, {{&cell}, {&list}}), Cancelled);
  exchange_stop_flag(before);
}

TEST_CASE("a map runs its region on each row") {
  GraphBuilder b("row sums");
  Node map{Op::map, {b.parameter({{any_dim, 2}, f32})}, Label{}};
  b.open_region();
  map.regions.push_back(b.close_region({b.add(Op::reduce_sum, {b.parameter({{2}, f32})}, Reduction{1})}));
  const Values sums = b.add(std::move(map));
  const Graph graph = std::move(b).finish(sums);
  CHECK(numbers_in(interpret(graph, {array_of({2, 2}, {1, 2, 3, 4})})[0]) == Numbers{3, 7});
  CHECK(interpret(graph, {array_of({0, 2}, {})})[0].shape() == Shape{0});
}

}  // namespace gyre::rt
