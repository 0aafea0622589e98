// The schedule and the buffer plan can be read, and their verifiers catch a plan that is wrong.
#include <doctest/doctest.h>

#include <string>
#include <utility>

#include "jit/buffers/plan.h"
#include "tests/compiler/explained.h"
#include "tests/compiler/sketch.h"
#include "tests/error_text.h"

namespace gyre::test {
namespace {

// y = -x; z = y with one element set; the result is y * z.
rt::Graph old_times_new() {
  Sketch s;
  const rt::Value y = s.add(rt::Op::neg, {s.parameter({{100}, f32})});
  const rt::Value z =
      s.add(rt::Op::scatter, {y, s.number(f32, 1), s.number(i32, 7)}, rt::Indexing{0, rt::Bounds::proven});
  const rt::Value product = s.add(rt::Op::mul, {y, z});
  return std::move(s).finish({product});
}

struct Planned {
  const compiler::CompileOptions options{*compiler::Target::host()};
  const rt::Graph graph = old_times_new();
  compiler::Schedule schedule = make_schedule(graph, options);
  compiler::BufferPlan plan = assign_buffers(graph, schedule, options);

  std::vector<compiler::Step>& steps() { return schedule.regions.at(&graph.body).steps; }
};

TEST_CASE_FIXTURE(Planned, "the listing shows each kernel, buffer and copy") {
  const Explanation listing{to_string(graph, schedule, plan)};
  CHECK(listing.says("%0: f32[100] in input0"));
  CHECK(listing.says("kernel over [100], reads %0 last"));
  CHECK(listing.says("COPY %1 from b"));
  CHECK(listing.says("in output0 = mul(%1, %4)"));
}

TEST_CASE_FIXTURE(Planned, "a schedule that reads a value too early or too late is refused") {
  verify(graph, schedule);
  SUBCASE("early") {
    std::swap(steps()[0], steps()[1]);
    CHECK_ERROR(InternalError, "is read before it is complete", verify(graph, schedule));
  }
  SUBCASE("late") {
    steps()[1].reads.front().last = true;
    CHECK_ERROR(InternalError, "is read after its last read", verify(graph, schedule));
  }
}

TEST_CASE_FIXTURE(Planned, "a buffer plan that loses a value or writes to an input is refused") {
  verify(graph, schedule, plan);
  compiler::Move& copy = plan.steps[1].moves.front();
  SUBCASE("the update is made in place") {
    copy.kind = compiler::Move::Kind::stay;
    plan.buffer_of[copy.node->result()] = copy.to = copy.from;
    CHECK_ERROR(InternalError, "%1 is not in the buffer where it is wanted", verify(graph, schedule, plan));
  }
  SUBCASE("a buffer is freed early") {
    plan.steps[0].freed.push_back(copy.from);
    CHECK_ERROR(InternalError, "%1 is not in the buffer where it is wanted", verify(graph, schedule, plan));
  }
  SUBCASE("an argument is overwritten") {
    plan.buffer_of[copy.value] = plan.buffer_of[graph.body.parameters[0]];
    CHECK_ERROR(InternalError, "must not change", verify(graph, schedule, plan));
  }
}

TEST_CASE("explain() names what a kernel fuses") {
  const auto energy = [](const Tensor& x, const Tensor& at) { return sum(exp(take(x, at)) * 2); };
  CHECK(explained(energy, zeros({100}), arange(50)).says("is fused with exp, indexing, mul"));
}

}  // namespace
}  // namespace gyre::test
