#include "jit/driver/stages.h"

#include <gyre/error.h>

#include "runtime/log.h"
#include "tests/runtime/support.h"

namespace gyre::rt {
namespace {

using compiler::max_stage_variants;
using compiler::Stages;

// Collects 0, 1, ... n - 1 in list 0, and stacks it.
Value collected(GraphBuilder& b, Value n) {
  const Slot list = b.add_list({{}, i64});
  add_loop(b, n, {}, {}, [&](const Values& in) {
    b.add(Op::list_push, {in[0]}, list);
    return Values{};
  });
  return b.add(Op::list_stack, {}, list);
}

Numbers run_with_list(const Stages& stages, int64_t n) {
  List list({{}, i64});
  return numbers_in(stages.run({Array::scalar(n)}, {{}, {&list}})[0]);
}

}  // namespace

TEST_CASE("a stack that is only returned leaves its loop one stage") {
  GraphBuilder b("collect");
  const Value stack = collected(b, b.parameter({{}, i64}));
  const Graph graph = std::move(b).finish({stack});
  const Stages stages(graph);
  CHECK(run_with_list(stages, 3) == Numbers{0, 1, 2});
  CHECK(run_with_list(stages, 0).empty());
  CHECK(stages.count() == 1);
  CHECK(stages.compilations() == 1);
}

TEST_CASE("a later stage is compiled for each shape, and forgets the oldest") {
  GraphBuilder b("scan of a stack");
  const Value first = collected(b, b.parameter({{}, i64})), length = b.add(Op::dim, {first}, Axis{0});
  const Value second = b.add(Op::list_stack, {}, Slot{0});  // puts the length and its loop in different stages
  const Values sums = add_loop(b, length, {count(b, 0)}, {}, [&](const Values& in) {
    const Value total = b.add(Op::add, {in[1], b.add(Op::gather, {second, in[0]}, Indexing{})});
    return Values{total, total};
  });
  const Graph graph = std::move(b).finish({sums[1]});
  const Stages stages(graph);
  CHECK(run_with_list(stages, 4) == Numbers{0, 1, 3, 6});
  CHECK(run_with_list(stages, 0).empty());
  const size_t warm = stages.compilations();
  CHECK(run_with_list(stages, 4) == Numbers{0, 1, 3, 6});
  CHECK(stages.compilations() == warm);

  for (size_t n = 5; n < 5 + max_stage_variants; ++n) run_with_list(stages, static_cast<int64_t>(n));
  const size_t full = stages.compilations();
  CHECK(run_with_list(stages, 4) == Numbers{0, 1, 3, 6});
  CHECK(stages.compilations() > full);
}

TEST_CASE("a growing carry costs bounded compile work, and says when it runs uncompiled") {
  GraphBuilder b("grow");
  const Value trips = b.parameter({{}, i64}), seven = b.constant(vector_of({7}, i64));
  const Values grown = add_loop(b, trips, {seven}, {.invariants = {Shape{any_dim}}}, [&](const Values& in) {
    const Value next = b.add(Op::add, {b.add(Op::slice, {in[1]}, Window{{{.start = -1}}}), count(b, 1)});
    return Values{b.add(Op::concatenate, {in[1], next}, Axis{0})};
  });
  const Graph graph = std::move(b).finish(grown);
  const Stages stages(graph);
  for (int call = 0; call < 2; ++call) {
    CHECK(numbers_in(stages.run({Array::scalar(int64_t{3})}, {})[0]) == Numbers{7, 8, 9, 10});
    CHECK(stages.compilations() == 3);
  }

  int warnings = 0;
  const WarningHandler before = set_warning_handler([&](std::string_view) { ++warnings; });
  CHECK(numbers_in(stages.run({Array::scalar(int64_t{1000})}, {})[0]).back() == 1007);
  set_warning_handler(before);
  CHECK(stages.compilations() == max_stage_variants);
  CHECK(warnings == 1);
  CHECK(!stages.is_native());
}

TEST_CASE("branches may differ in shape, and what follows is checked for the one taken") {
  GraphBuilder b("choice");
  const Value which = b.parameter({{}, boolean}), pair = b.constant(vector_of({1, 2}));
  const Value chosen = add_branch(b, which, [&] { return pair; }, [&] { return b.constant(vector_of({1, 2, 3})); });
  const Value sum = b.add(Op::add, {chosen, pair});
  const Graph graph = std::move(b).finish({sum});
  const Stages stages(graph);
  CHECK_ERROR(ShapeError, "[3] and [2]", stages.run({Array::scalar(true)}, {}));
  CHECK(numbers_in(stages.run({Array::scalar(false)}, {})[0]) == Numbers{2, 4});
}

}  // namespace gyre::rt
