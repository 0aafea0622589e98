#include <cmath>
#include <map>
#include <memory>
#include <stop_token>

#include "tests/frontend/support.h"

namespace {

// Collects the warnings of its lifetime.
struct Warnings {
  Warnings() : outer(set_log_handler([this](std::string_view message) { messages.emplace_back(message); })) {}
  ~Warnings() { set_log_handler(outer); }
  std::vector<std::string> messages;
  LogHandler outer;
};

const Unary total = [](Tensor x) { return sum(x); };

}  // namespace

TEST_CASE("host arguments are part of the key, by type and by bits") {
  const auto lift = jit([](auto value) { return Tensor(value); });
  CHECK(lift(false).dtype() == boolean);
  CHECK(lift(0).dtype() == i32);
  CHECK(lift(int64_t{0}).dtype() == i64);
  CHECK(lift.explain_last_miss() == "the C++ types of the arguments differed");
  CHECK(lift(0.0).dtype() == f64);
  CHECK(text_of(lift(-0.0)) == "f64[]: -0");
  lift(std::nan(""));
  lift(std::nan(""));
  CHECK(lift.stats().traces == 6);

  const auto first_length = jit([](const std::vector<std::string>& words) { return Tensor(words[0].size()); });
  CHECK(text_of(first_length(std::vector<std::string>{"ab", "c"})) == "i64[]: 2");
  CHECK(text_of(first_length(std::vector<std::string>{"a", "bc"})) == "i64[]: 1");
}

TEST_CASE("arguments and results are trees, and a number passed for a Tensor is one") {
  struct Summary {
    std::map<std::string, Tensor> parts;
    int count;
  };
  const auto summarise = jit([](const std::vector<Tensor>& xs, Tensor scale, DType dtype) {
    return Summary{{{"all", astype(stack(xs), dtype) * scale}, {"first", xs[0]}}, static_cast<int>(xs.size())};
  });
  summarise(std::vector<Tensor>{1, 2}, 3, i64);
  const Summary summary = summarise(std::vector<Tensor>{4, 5}, 10, i64);
  CHECK(text_of(summary.parts.at("all")) == "i64[2]: 40 50");
  CHECK(text_of(summary.parts.at("first")) == "i32[]: 4");
  CHECK(summary.count == 2);
  CHECK(summarise.stats().hits == 1);
  summarise(std::vector<Tensor>{4, 5, 6}, 1.5F, i64);
  CHECK(summarise.explain_last_miss() ==
        "args[0]: length 2, then length 3; args[0][2]: absent, then i32[]; args[1]: i32[], then f32[]");
  CHECK_ERROR(TraceError, "args[0][1]", summarise(std::vector<Tensor>{1, {}}, 1, i64));

  const auto concrete = summarise.concrete(std::vector<Spec>(2, {{}, i32}), Spec{{}, i32}, i64);
  CHECK(concrete({7, 8}, 1, i64).count == 2);
  CHECK_ERROR(ValueError, "host arguments", concrete({7, 8}, 1, f32));
}

TEST_CASE("a failed trace leaves no entry, and the function usable") {
  bool fails = true;
  const auto fragile = jit<Unary>([&](Tensor x) {
    for_(0, x,
         [&](Tensor i) { break_if(i > 1), if_(i > 0, [&] { x = fails ? throw std::logic_error("mine") : x + 1; }); });
    return x;
  });
  CHECK_THROWS_AS(fragile(5), std::logic_error);
  CHECK(fragile.stats().entries == 0);
  fails = false;
  CHECK(text_of(fragile(5)) == "i32[]: 6");
}

TEST_CASE("the least recently used entry goes, with what it holds") {
  const auto sums = jit(total, {.cache_capacity = 2});
  const auto first = sums.concrete(Spec{{1}});
  for (const int size : {2, 1, 3, 1}) sums(ones({size}));
  CHECK(sums.stats().traces == 3);
  sums(ones({2}));
  sums(ones({3}));
  CHECK(sums.stats().traces == 5);
  CHECK(text_of(first(ones({1}))) == "f32[]: 1");
  CHECK_THROWS_AS(jit(total, {.cache_capacity = 0}), ValueError);
}

TEST_CASE("a function that keeps retracing warns once, and says what changes") {
  const auto sums = jit(total, {.name = "sums"});
  sums(ones({0}));
  const Warnings warnings;
  for (int size = 1; size < 30; ++size) sums(ones({size}));
  REQUIRE(warnings.messages.size() == 1);
  CHECK(occurrences(warnings.messages[0],
                    "sums has been traced 10 times. The last change was args[0]: f32[8], then f32[9]") == 1);
}

TEST_CASE("a concrete function describes itself, and may keep sizes open") {
  const Tensor weights = ints({1, 2});
  const auto scaled =
      jit<Unary>([&](Tensor x) { return x * weights + astype(dim(x, 0), i32) + 1; }, {.name = "scaled"});
  const auto open = scaled.concrete(Spec{{any_dim, 2}, i32});
  CHECK(open.name() == "scaled");
  CHECK(open.input_specs() == std::vector<Spec>{{{any_dim, 2}, i32}});
  CHECK(open.output_specs() == open.input_specs());
  REQUIRE(open.captures().size() == 1);
  CHECK(text_of(open.captures()[0]) == text_of(weights));
  CHECK(text_of(open(ones({1, 2}, i32))) == "i32[1, 2]: 3 4");
  CHECK(text_of(open(ones({2, 2}, i32))) == "i32[2, 2]: 4 5 4 5");
  CHECK(scaled.stats().traces == 1);
  CHECK_THROWS_AS(open(ones({2, 1}, i32)), ShapeError);
  CHECK_THROWS_AS(open(ones({2, 2})), DTypeError);
  CHECK_THROWS_AS(open.assembly(), ValueError);
  CHECK_ERROR(TraceError, "placeholder", scaled(placeholder({{1, 2}, i32})));
}

TEST_CASE("assembly is given for either instruction set") {
  const auto root = jit<Unary>([](Tensor x) { return sqrt(x); }).concrete(Spec{{8}});
  CHECK(occurrences(root.assembly(Architecture::x86_64), "vsqrtps") > 0);
  CHECK(occurrences(root.assembly(Architecture::aarch64), "fsqrt") > 0);
}

TEST_CASE("a drawing shows loops and branches as named clusters") {
  const Unary program = [](Tensor x) {
    while_([&] { return x < 9; }, [&] { if_(x > 2, [&] { x += 2; }, [&] { x += 1; }, {.name = "far"}); },
           {.name = "walk"});
    return x;
  };
  const std::string dot = jit(program).concrete(Spec{{}, i32}).graph().to_dot();
  CHECK(occurrences(dot, "subgraph cluster_") == 6);
  CHECK(occurrences(dot, "walk") == 1);
  CHECK(occurrences(dot, "far") == 1);
}

TEST_CASE("functions and concrete functions are called inside a trace") {
  const Variable calls(0);
  const auto inner = jit<Unary>([&](Tensor x) { return calls.assign(calls.value() + 1), x * 2; });
  const Unary outer = [&](Tensor x) {
    for_(0, 2, [&](Tensor) { x = inner(x) + inner.concrete(Spec{{}, i32})(x); });
    return x;
  };
  CHECK(text_of(call_compiled(outer, 1)) == "i32[]: 16");
  CHECK(text_of(calls.value()) == "i32[]: 4");
}

TEST_CASE("endless recursion and nesting are refused") {
  Unary self;
  self = jit<Unary>([&](Tensor x) { return self(x); });
  CHECK_ERROR(LimitError, "more than 200 deep", self(1));
  self = jit<Unary>([&](Tensor n) { return cond(n > 0, [&] { return self(n - 1); }, [&] { return n; }); });
  CHECK_ERROR(LimitError, "as a loop", self(3));
  const EagerScope eager;
  CHECK(text_of(self(3)) == "i32[]: 0");
}

TEST_CASE("run refuses buffers that cannot work") {
  const auto negate = jit<Unary>([](Tensor x) { return -x; }).concrete(Spec{{2}});
  float memory[4] = {1, 2};
  const auto run = [&](const void* input, void* output) { negate.run({&input, 1}, {&output, 1}); };
  run(memory, memory + 2);
  CHECK(memory[3] == -2);
  CHECK_ERROR(ValueError, "output 0 overlaps input 0", run(memory, memory + 1));
  CHECK_ERROR(ValueError, "null", run(nullptr, memory));
  CHECK_ERROR(ValueError, "1 inputs", negate.run({}, {}));
}

TEST_CASE("every loop obeys every enclosing StopScope") {
  std::stop_source source;
  const StopScope outer(source.get_token());
  const StopScope inner{std::stop_token()};
  source.request_stop();
  const Unary loops[] = {
      [](Tensor x) { return while_([&] { return x > 0; }, [] {}), x; },
      [](Tensor x) { return while_([] { return true; }, [] {}), x; },
      [](Tensor x) { return for_loop(0, INT64_MAX, [](Tensor, Tensor s) { return s * s + 1; }, x); },
  };
  for (const Unary& loop : loops) check_error_everywhere<Cancelled>("", loop, Tensor(1));
}

TEST_CASE("benchmark gives variables their values back, and prints a table") {
  const Variable state(1.0F);
  const BenchmarkReport report =
      benchmark(jit<Unary>([&](Tensor x) { return state.assign(state.value() + x), state.value(); }), 1.0F);
  CHECK(text_of(state.value()) == "f32[]: 1");
  CHECK(report.max_abs_difference == 0);
  CHECK(occurrences(to_string(report), "\ncompiled") == 1);
}
