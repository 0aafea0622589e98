#include <array>
#include <map>
#include <tuple>

#include "tests/frontend/support.h"

TEST_CASE("zero trips give the state, and stacks of the right type") {
  const auto doubling = [](Tensor xs) {
    const auto step = [](Tensor s, Tensor) { return std::pair{s * 2, astype(s, i32)}; };
    return scan(step, tensor<float>({2}, {1.5, 2.5}), xs);
  };
  check_unary("f32[2]: 1.5 2.5", [&](Tensor xs) { return doubling(xs).first; }, zeros({0}));
  check_unary("i32[0, 2]:", [&](Tensor xs) { return doubling(xs).second; }, zeros({0}));
  check_unary("boolean[0, 3]:", vmap([](Tensor row) { return row > 0; }), zeros({0, 3}));
  check_unary(
      "i32[]: 7", [](Tensor n) { return for_loop(3, n, [](Tensor i, Tensor) { return ints({1})[i]; }, 7); }, -2);
}

TEST_CASE("a counter from a literal is a loop variable") {
  const Unary twice = [](Tensor xs) {
    const auto body = [&](std::pair<Tensor, Tensor> s) {
      return std::pair{s.first + 1, s.second.at(s.first).set(2 * xs[s.first])};
    };
    return while_loop([](const auto& s) { return s.first < 3; }, body, std::pair{Tensor(0), zeros({3}, i32)}).second;
  };
  check_unary("i32[3]: 8 14 2", twice, ints({4, 7, 1}));
}

TEST_CASE("a scan emits the carry from before its step") {
  const Unary powers = [](Tensor xs) {
    const auto [last, all] = scan([](Tensor s, Tensor) { return std::pair{3 * s, s}; }, 1, xs);
    return concatenate({all, last[new_axis]});
  };
  check_unary("i32[4]: 1 3 9 27", powers, zeros({3}));
}

TEST_CASE("carries change places all at once") {
  using Three = std::array<Tensor, 3>;
  const Unary rotate = [](Tensor x) {
    const Three end = for_loop(0, 2, [](Tensor, Three s) { return Three{s[1], s[2], s[0]}; }, Three{x[0], x[1], x[2]});
    return stack({end[0], end[1], end[2]});
  };
  check_unary("i32[3]: 3 1 2", rotate, ints({1, 2, 3}));
  check_unary("i32[3, 2]: 3 6 1 4 2 5", rotate, tensor<int32_t>({3, 2}, {1, 4, 2, 5, 3, 6}));
}

// With a copy on each trip this would move terabytes, and the test would never end.
TEST_CASE("a loop that writes one row a trip copies no other") {
  constexpr int rows = 1'000'000;
  const Variable table(zeros({rows, 5}, i32));
  const Unary fill = [&](Tensor n) {
    Tensor always = zeros({rows, 5}, i32), sometimes = always;
    for_(0, n, [&](Tensor i) {
      always = always.at(i).set(always[i - 1] + 1);
      if_(i % 2 == 0, [&] { sometimes = sometimes.at(i).add(1); });
      table.assign(table.value().at(i).set(2));
    });
    return stack({always(-1, 0), sum(sometimes), sum(table.value())});
  };
  CHECK(call_compiled(fill, rows).to_vector<int32_t>() == std::vector{rows, rows / 2 * 5, rows * 10});
}

TEST_CASE("a loop's index has the type of its bounds") {
  const Unary last = [](Tensor n) { return for_loop(-2, n, [](Tensor i, Tensor) { return i; }, n); };
  check_unary("i32[]: 2", last, 3);
  check_unary("i64[]: 2", last, int64_t{3});
  check_unary(
      "i64[]: -9.22337e+18", [](Tensor n) { return for_loop(5, n, [](Tensor i, Tensor) { return i; }, n); }, INT64_MIN);
  check_error_everywhere<DTypeError>("the stop must be an integer", last, Tensor(3.0));
}

TEST_CASE("state is any tree, and an error lists each part that changes") {
  struct State {
    std::map<std::string, Tensor> named;
    std::vector<std::tuple<Tensor, int>> list;
    std::optional<Tensor> maybe;
  };
  const auto run = [](Tensor x, const std::function<void(State&)>& change) {
    const auto body = [&](Tensor, State s) { return change(s), s; };
    const State end = for_loop(0, 3, body, State{{{"a", x}, {"b", x}}, {{x, 4}}, x}, {.name = "trees"});
    return end.named.at("b") + std::get<0>(end.list[0]) + *end.maybe;
  };
  check_unary("i32[]: 13", [&](Tensor x) { return run(x, [](State& s) { s.named["b"] *= 2, *s.maybe += 1; }); }, 1);

  const Unary retypes = [&](Tensor x) { return run(x, [](State& s) { s.named["b"] = 0.5F, s.maybe = ints({1}); }); };
  check_error_everywhere<ShapeError>("state.field0.b: i32[], then f32[]; state.field2[0]: i32[], then i32[1]", retypes,
                                     Tensor(1));
  check_error_everywhere<ShapeError>("'trees'", retypes, Tensor(1));
  const Unary counts_on_host = [&](Tensor x) { return run(x, [](State& s) { ++std::get<1>(s.list[0]); }); };
  check_error_everywhere<ValueError>("state.field1[0][1]: 4, then 5", counts_on_host, Tensor(1));
}

TEST_CASE("functional loops take a limit and shape invariants") {
  const auto grow = [](Tensor v, Tensor most) {
    return while_loop([](Tensor s) { return dim(s, 0) < 4; },
                      [](Tensor s) { return concatenate({s, s[Slice{-1}] + 1}); }, v,
                      {.max_iterations = most, .shape_invariants = {Shape{any_dim}}});
  };
  check_everywhere("i32[4]: 7 8 9 10", grow, ints({7}), Tensor(9));
  check_everywhere("i32[2]: 7 8", grow, ints({7}), Tensor(1));
}

TEST_CASE("cond and vmap check what they are given") {
  const Unary unlike = [](Tensor x) { return cond(x > 0, [&] { return x; }, [] { return Tensor(0.5); }); };
  CHECK_ERROR(DTypeError, "result: i32[], then f64[]", call_compiled(unlike, 1));
  check_error_everywhere<DTypeError, Unary>(
      "must be boolean", [](Tensor x) { return cond(x, [] { return 1; }, [] { return 2; }); }, Tensor(1));
  const auto scaled = vmap([](Tensor a, Tensor b, int factor) { return sum(a) * b * factor; });
  check_unary(
      "i32[2]: 30 140", [&](Tensor a) { return scaled(a, ints({1, 2}), 10); }, tensor<int32_t>({2, 2}, {1, 2, 3, 4}));
  check_error_everywhere<ShapeError, Unary>(
      "args[0] is i32[3] and args[1] is i32[2]", [&](Tensor a) { return scaled(a, ints({1, 2}), 1); }, ints({1, 2, 3}));
}

TEST_CASE("a scan works on unknown lengths, which must agree") {
  const auto dot = jit(
      [](Tensor a, Tensor b) {
        const auto step = [](Tensor s, std::pair<Tensor, Tensor> x) { return std::pair{s + x.first * x.second, s}; };
        return scan(step, 0, std::pair{a, b}).second;
      },
      {.signature = {{{any_dim}, i32}, {{any_dim}, i32}}});
  CHECK(text_of(dot(ints({1, 2, 3}), ints({4, 5, 6}))) == "i32[3]: 0 4 14");
  CHECK_ERROR(Error, "must be equal", dot(ints({1, 2}), ints({4, 5, 6})));
}

TEST_CASE("a value that escapes its loop says where it was made") {
  std::vector<Tensor> kept;
  const auto keep = [&](Tensor x) {
    return for_loop(0, 2, [&](Tensor, Tensor s) { return kept.emplace_back(s + 1); }, x);
  };
  const std::string place = "made at " + std::string(__FILE__) + ":" + std::to_string(__LINE__ - 2);
  CHECK_ERROR(TraceError, place, call_compiled([&](Tensor x) { return keep(x), kept.back() + 1; }, 1));
  CHECK_ERROR(TraceError, place, call_compiled([&](Tensor x) { return kept.back() + x; }, 1));
  CHECK_ERROR(TraceError, place, call_compiled([](Tensor x) { return x; }, kept.back()));
}

TEST_CASE("a functional body's assignment to a tensor outside is refused, not traced as if it ran once") {
  using Construct = std::function<void(Tensor, const std::function<void()>&)>;
  const Construct constructs[] = {
      [](Tensor x, const auto& act) { cond(x[0] > 0, act, [] {}); },
      [](Tensor x, const auto& act) { for_loop(0, x[0], [&](Tensor, Tensor s) { return act(), s; }, x); },
      [](Tensor x, const auto& act) { scan([&](Tensor s, Tensor) { return act(), std::pair{s, s}; }, 0, x); },
      [](Tensor x, const auto& act) { vmap([&](Tensor row) { return act(), row; })(x); },
      [](Tensor x, const auto& act) {
        TensorIterator it([&](const std::vector<Tensor>& in) { return act(), in; });
        it.sliced_input(x);
        it.run();
      }};
  for (const Construct& construct : constructs) {
    const auto program = [&](bool counts, bool returns_it) -> Unary {
      return [=](Tensor x) {
        Tensor outside = 0;
        construct(x, [&] { outside = counts ? outside + 1 : Tensor(5); });
        return returns_it ? outside : x;
      };
    };
    CHECK_ERROR(TraceError, "or use while_, for_ or if_",
                call_compiled(program(true, &construct == constructs), ints({2})));
    CHECK_ERROR(TraceError, "was assigned in the body", call_compiled(program(false, true), ints({2})));
    check_unary("i32[1]: 2", program(false, false), ints({2}));  // a temporary does no harm
  }
}

TEST_CASE("TensorIterator's windows overlap, leave gaps and go backward") {
  const auto windows = [](Slicing slicing) -> Unary {
    return [=](Tensor xs) {
      TensorIterator it([](const std::vector<Tensor>& in) { return in; });
      it.sliced_input(xs, slicing);
      it.concatenated_output(0, {.part_size = slicing.part_size});
      return it.run()[0];
    };
  };
  const Tensor xs = arange(7);
  const std::pair<Slicing, const char*> cases[] = {
      {{.start = 3, .part_size = 2}, "i32[6]: 3 4 4 5 5 6"},
      {{.start = 1, .stride = 3, .part_size = 2}, "i32[4]: 1 2 4 5"},
      {{.start = -1, .end = 1, .stride = -3, .part_size = 2}, "i32[4]: 5 6 2 3"},
      {{.axis = -1, .start = 2, .end = 0, .stride = -1}, "i32[3]: 2 1 0"}};
  for (const auto& [slicing, expected] : cases) {
    check_unary(expected, windows(slicing), xs);
    CHECK(text_of(jit(windows(slicing), {.signature = {{{any_dim}, i32}}})(xs)) == expected);
  }
  check_unary("i32[0, 2]:", windows({}), zeros({0, 2}, i32));
  check_error_everywhere<ValueError>("stride of 0", windows({.stride = 0}), xs);
  check_error_everywhere<ValueError>("against its stride", windows({.stride = -1}), xs);
  check_error_everywhere<IndexError>("beyond its axis of size 7", windows({.end = 7}), xs);
  check_error_everywhere<ShapeError>("no axis 1", windows({.axis = 1}), xs);
}

TEST_CASE("TensorIterator counts its trips, and nests") {
  const auto doubler = [](Tensor start) {
    TensorIterator it([](const std::vector<Tensor>& in) { return std::vector{in[0] * 2, -in[0]}; });
    it.merged_input(start, 0);
    return it;
  };
  const Unary from_output = [&](Tensor x) {
    TensorIterator it = doubler(x);
    it.concatenated_output(0, {.start = 3, .end = 0, .stride = -1});
    it.iteration_output(1, -2);
    it.iteration_output(0);
    return concatenate(it.run());
  };
  check_unary("i32[6]: 16 8 4 2 -4 16", from_output, ints({1}));

  const Unary nested = [&](Tensor xs) {
    TensorIterator outer([&](const std::vector<Tensor>& in) {
      TensorIterator inner = doubler(in[0]);
      inner.set_num_iterations(3);
      inner.iteration_output(0);
      return inner.run();
    });
    outer.sliced_input(xs);
    outer.concatenated_output(0);
    return outer.run()[0];
  };
  check_unary("i32[2]: 8 24", nested, ints({1, 3}));

  TensorIterator it = doubler(1);
  CHECK_ERROR(ValueError, "nothing gives the number", it.run());
  it.set_num_iterations(2);
  it.iteration_output(0, 2);
  CHECK_ERROR(IndexError, "no iteration 2 in 2 trips", it.run());
  it.sliced_input(arange(3));
  CHECK_ERROR(ShapeError, "set_num_iterations gives 2 and input 1 gives 3", it.run());
}

TEST_CASE("numbers in a first state become tensors, unless the body takes them as numbers") {
  check_unary(
      "i32[4]: 8 3 11 12",
      [](Tensor x) {
        const auto fibonacci = [](Tensor, auto s) { return std::tuple{get<1>(s), get<0>(s) + get<1>(s)}; };
        const auto count = [](auto s) { return std::pair{s.first + 1, s.second}; };
        const auto add = [](std::pair<Tensor, Tensor> s, Tensor row) {
          return std::pair{std::pair{s.first + row, s.second}, row};
        };
        const auto scale = [](Tensor, std::pair<int, Tensor> s) { return std::pair{s.first, s.second * s.first}; };
        return stack({get<1>(for_loop(0, 5, fibonacci, std::tuple{0, 1})),
                      while_loop([](auto s) { return s.first < s.second; }, count, std::pair{0, x}).first,
                      scan(add, std::pair{8, 0}, arange(3)).first.first,
                      for_loop(0, 2, scale, std::pair{2, x}).second});
      },
      3);
}
