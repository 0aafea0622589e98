#include <map>
#include <memory>

#include "frontend/function/program.h"
#include "tests/frontend/support.h"

namespace {

// Of the only loop at the top of a function's graph.
struct LoopForm {
  size_t carries = 0;
  bool has_condition = false;
  int branches = 0;
  bool operator==(const LoopForm&) const = default;
};

LoopForm loop_form(const Unary& fn) {
  const GraphView graph = jit(fn).concrete(Spec{{}, i32}).graph();
  const auto loop = std::ranges::find(internal_graph(graph).body.nodes, rt::Op::while_loop, &rt::Node::op);
  const auto branches = std::ranges::count(loop->regions[0].nodes, rt::Op::switch_case, &rt::Node::op);
  return {loop->results.size(), loop->regions.size() == 2, static_cast<int>(branches)};
}

}  // namespace

TEST_CASE("variables are found wherever they live") {
  const Unary program = [](Tensor n) {
    struct {
      Tensor member = 0;
    } object;
    std::vector<Tensor> list = {1, 2};
    std::map<int, Tensor> table = {{5, 0}};
    const auto heap = std::make_unique<Tensor>(0);
    for_(0, n, [&](Tensor i) {
      object.member += i;
      std::swap(list[0], list[1]);
      if_(i == 1, [&] { table[5] = list[0] * 10; });
      Tensor moved = std::move(*heap);
      *heap = moved + 2;
    });
    return stack({object.member, list[0], list[1], table[5], *heap});
  };
  check_unary("i32[5]: 3 2 1 10 6", program, 3);
  check_unary("i32[5]: 0 1 2 0 0", program, 0);
}

TEST_CASE("a copy made before an assignment keeps the old value") {
  const Unary fibonacci = [](Tensor n) {
    Tensor a = 0;
    Tensor b = a;
    const Tensor unchanged = a;
    b += 1;
    for_(0, n, [&](Tensor) {
      const Tensor old = a;
      a = b + unchanged;
      b = old + b;
    });
    return a;
  };
  check_unary("i32[]: 55", fibonacci, 10);
}

TEST_CASE("a deep nest is not traced exponentially often") {
  int runs = 0;
  const Unary program = [&](Tensor x) {
    const std::function<void(int)> nest = [&](int depth) {
      ++runs;
      if (depth > 0) for_(0, minimum(x, 1), [&](Tensor) { if_(x > 0, [&] { nest(depth - 1); }); });
      x += 1;
    };
    nest(20);
    return x;
  };
  CHECK(text_of(call_compiled(program, 1)) == "i32[]: 22");
  CHECK(runs == 21 * 22 / 2);
}

TEST_CASE("a break leaves only the inner loop") {
  const Unary program = [](Tensor n) {
    Tensor total = 0;
    for_(0, n, [&](Tensor i) {
      Tensor j = 0;
      while_([] { return Tensor(true); },
             [&] {
               break_if(j > i);
               total += 10 * i + j;
               j += 1;
             });
    });
    return total;
  };
  check_unary("i32[]: 84", program, 3);
}

TEST_CASE("after a break the condition is not evaluated again") {
  const Unary program = [](Tensor xs) {
    Tensor i = 0;
    while_([&] { return xs[i] > 0; }, [&] { break_if((i += 1) == 2); });
    return i;
  };
  check_unary("i32[]: 2", program, ints({1, 1}));
}

TEST_CASE("a condition may assign") {
  const Unary program = [](Tensor x) {
    Tensor tests = 0;
    while_([&] { return tests += 1, x < 5; }, [&] { x += 2; });
    return stack({x, tests});
  };
  check_unary("i32[2]: 6 4", program, 0);
}

TEST_CASE("a loop pays only for the exits that it has") {
  const auto counted = [](const std::function<void(Tensor&, Tensor)>& body) {
    return loop_form([&](Tensor x) {
      const Tensor limit = x;
      for_(0, limit, [&](Tensor i) { body(x, i + limit); });
      return x;
    });
  };
  CHECK(counted([](Tensor& x, Tensor i) { x += i; }) == LoopForm{1, false, 0});
  CHECK(counted([](Tensor& x, Tensor i) { if_(i > 2, [] { continue_(); }), x += i; }) == LoopForm{1, false, 1});
  CHECK(counted([](Tensor& x, Tensor i) { x += i, break_if(x > 9); }) == LoopForm{2, true, 0});
  CHECK(counted([](Tensor& x, Tensor i) { break_if(x > 9), x += i; }) == LoopForm{2, true, 1});
}

TEST_CASE("for_ counts as Python's range") {
  const auto digits = [](int start, int64_t step) -> Unary {
    return [=](Tensor stop) {
      Tensor number = 0;
      for_(start, stop, step, [&](Tensor i) { number = 10 * number + i; });
      return number;
    };
  };
  check_unary("i32[]: 147", digits(1, 3), 8);
  check_unary("i32[]: 14", digits(1, 3), 7);
  check_unary("i32[]: 753", digits(7, -2), 1);
  check_unary("i32[]: 0", digits(0, -2), 1);
  check_error_everywhere<ValueError>("step", digits(0, 0), Tensor(1));
}

TEST_CASE("a C++ condition unrolls, even past a break that a tensor decides") {
  const auto doubling = [](int trips) -> Unary {
    return [=](Tensor x) {
      while_([=, trip = 0]() mutable { return trip++ < trips; }, [&] { break_if(x > 10), x *= 2; });
      return x;
    };
  };
  check_unary("i32[]: 12", doubling(5), 3);
  check_unary("i32[]: 8", doubling(3), 1);
  CHECK(occurrences(jit(doubling(5)).concrete(Tensor(1)).graph().to_string(), "while") == 0);
  CHECK_ERROR(LimitError, "Tensor(true)", call_compiled(doubling(INT32_MAX), 1));
}

TEST_CASE("switch_ and case_ run one branch") {
  const Unary by_index = [](Tensor k) {
    Tensor y = 0;
    switch_(k, {[&] { y = 10; }, [&] { y = k + 20; }}, [&] { y = -1; });
    return y;
  };
  check_unary("i32[4]: -1 10 21 -1", vmap(by_index), ints({-1, 0, 1, 2}));
  const Unary by_predicate = [](Tensor k) {
    Tensor y = 0;
    case_({{k > 5, [&] { y = 1; }}, {k > 2, [&] { y = 2; }}});
    return y;
  };
  check_unary("i32[3]: 1 2 0", vmap(by_predicate), ints({9, 3, 0}));
}

TEST_CASE("a tensor is defined only if every path defines it") {
  const auto branchy = [](bool both) -> Unary {
    return [=](Tensor x) {
      Tensor y;
      if_(x > 0, [&] { y = x; }, [&] { y = both ? -x : Tensor(); });
      return y + 1;
    };
  };
  check_unary("i32[]: 4", branchy(true), -3);
  CHECK_ERROR(TraceError, "only some paths through the if_", call_compiled(branchy(false), 1));

  const Unary local_to_trip = [](Tensor x) {
    for_(0, 5, [&](Tensor i) {
      Tensor step;
      if_(i == 3, [] { break_(); }, [&] { step = i + 1; });
      x += step;
    });
    return x;
  };
  check_unary("i32[]: 6", local_to_trip, 0);
}

TEST_CASE("options choose the variables") {
  using Options = std::function<LoopOptions(Tensor & x, Tensor & y)>;
  const auto with = [](const Options& options, bool reads_y = true) -> Unary {
    return [=](Tensor x) {
      Tensor y = 1;
      for_(0, 3, [&](Tensor) { x += (y *= 2); }, options(x, y));
      return reads_y ? stack({x, y}) : x;
    };
  };
  check_unary("i32[2]: 14 8", with([](Tensor&, Tensor& y) { return LoopOptions{.include = {y}}; }), 0);
  check_unary("i32[2]: 6 4",
              with([](Tensor& x, Tensor& y) { return LoopOptions{.max_iterations = 2, .vars = {x, y}}; }), 0);
  check_unary("i32[2]: 6 1", with([](Tensor&, Tensor& y) { return LoopOptions{.exclude = {y}}; }), 0);
  const Options undef = [](Tensor&, Tensor& y) { return LoopOptions{.undef = {y}}; };
  check_unary("i32[]: 6", with(undef, false), 0);
  check_error_everywhere<TraceError>("`undef` names it", with(undef), Tensor(0));
  CHECK_ERROR(TraceError, "not in `vars`",
              call_compiled(with([](Tensor& x, Tensor&) { return LoopOptions{.vars = {x}}; }), 0));
  check_error_everywhere<ValueError>(
      "and also", with([](Tensor& x, Tensor&) { return LoopOptions{.vars = {x}, .exclude = {x}}; }), Tensor(0));
}

TEST_CASE("a container that the body replaces must be named") {
  const auto program = [](bool is_named) -> Unary {
    return [=](Tensor n) {
      std::vector<Tensor> pair = {0, 1};
      LoopOptions options;
      if (is_named) options.include = {pair};
      for_(0, n, [&](Tensor) { pair = std::vector<Tensor>{pair[1], pair[0] + pair[1]}; }, options);
      return pair[0];
    };
  };
  check_unary("i32[]: 13", program(true), 7);
  CHECK_ERROR(TraceError, "`include`", call_compiled(program(false), 7));
}

TEST_CASE("a carry grows within its invariant, also under a condition") {
  const auto growing = [](const Shape& invariant) -> Unary {
    return [=](Tensor v) {
      for_(0, 5, [&](Tensor) { if_(dim(v, 0) < 4, [&] { v = concatenate({v, v[Slice{-1}] + 1}); }); },
           {.shape_invariants = {{v, invariant}}});
      return v;
    };
  };
  check_unary("i32[4]: 7 8 9 10", growing({any_dim}), ints({7}));
  check_error_everywhere<ShapeError>("shape invariant [2]", growing({2}), ints({7}));
}

TEST_CASE("mistakes in a body are named, and leave the variables as they were") {
  Tensor outside = 1;
  const Unary retypes = [&](Tensor x) { return for_(0, x, [&](Tensor) { outside = outside * 0.5; }), x; };
  CHECK_ERROR(DTypeError, "imperative_test.cc", call_compiled(retypes, 2));
  CHECK(text_of(outside) == "i32[]: 1");

  const Unary peeks = [](Tensor x) {
    Tensor i = 0;
    const Tensor three = 3;
    for_(0, x, [&](Tensor) { i = i.item<int32_t>() + three.item<int32_t>(); });
    return i;
  };
  CHECK_ERROR(TraceError, "the host read its elements", call_compiled(peeks, 2));
  const Unary crosses = [](Tensor x) { return for_(0, x, [&](Tensor) { cond(x > 0, [] { break_(); }, [] {}); }), x; };
  check_error_everywhere<TraceError>("no loop to leave", crosses, Tensor(1));
  CHECK_ERROR(TraceError, "no loop to leave", continue_());
}

TEST_CASE("a step may be a tensor") {
  const auto collect = [](Tensor range) {
    TensorArray seen(Spec{{}, i32});
    for_(range[0], range[1], range[2], [&](Tensor i) { seen.push_back(i); });
    return seen.stack();
  };
  check_unary("i32[3]: 4 7 10", collect, ints({4, 11, 3}));
  check_unary("i32[2]: 4 7", collect, ints({4, 10, 3}));
  check_unary("i32[3]: 3 1 -1", collect, ints({3, -2, -2}));
  check_unary("i32[0]:", collect, ints({3, 5, -1}));
  check_unary("i32[0]:", collect, ints({5, 3, 2}));
  check_error_everywhere<Error>("the step must not be zero", Unary(collect), ints({0, 3, 0}));
}

TEST_CASE("a number that is assigned takes the variable's dtype") {
  check_unary(
      "f32[]: 3.5",
      [](Tensor xs) {
        Tensor level = 0.0F, resets = int64_t{0};
        for_each(xs, [&](Tensor x) {
          if_(x < 0, [&] { level = 0, resets = 1; }, [&] { level += x; });
          if_(level > 9, [&] { level = 0.5; });
        });
        return level + resets;
      },
      ints({4, -1, 10, 2}));
}

TEST_CASE("increments and decrements are assignments") {
  check_unary(
      "i32[4]: 8 7 0 2",
      [](Tensor xs) {
        Tensor kept = zeros_like(xs), count = 0, left = 3;
        for_each(xs, [&](Tensor x) { if_(x > 0, [&] { kept = kept.at(count++).set(xs[--left]); }); });
        return concatenate({kept, stack({count})});
      },
      ints({-1, 7, 8}));
}

TEST_CASE("containers that the body swaps are followed if the loop names them") {
  check_unary(
      "i32[2]: 11 17",
      [](Tensor x) {
        std::vector<Tensor> now = {x[0], x[1]}, next = now;
        const auto advance = [&](Tensor) {
          next[0] = now[1];
          next[1] = now[0] + now[1];
          now.swap(next);
        };
        for_(0, 3, advance, {.include = {now, next}});
        return stack(now);
      },
      ints({1, 5}));
}
