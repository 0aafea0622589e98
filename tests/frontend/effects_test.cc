#include <unistd.h>

#include <cstdio>
#include <optional>

#include "tests/frontend/support.h"

namespace {

std::string standard_output_of(const std::function<void()>& action) {
  std::FILE* file = std::tmpfile();
  std::fflush(stdout);
  const int saved = dup(STDOUT_FILENO);
  dup2(fileno(file), STDOUT_FILENO);
  action();
  std::fflush(stdout);
  dup2(saved, STDOUT_FILENO);
  close(saved);
  std::string text(1000, '\0');
  std::fseek(file, 0, SEEK_SET);
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  return text;
}

}  // namespace

TEST_CASE("print acts on every trip, in order, and its text stays text") {
  const Unary program = [](Tensor n) {
    for_(0, n, [&](Tensor i) { if_(i != 1, [&] { print("%s {0} {} of {}", i, n); }); });
    print("done");
    return n;
  };
  const std::string expected = "%s {0} 0 of 3\n%s {0} 2 of 3\ndone\n";
  CHECK(standard_output_of([&] { program(3); }) == expected);
  CHECK(standard_output_of([&] { call_compiled(program, 3); }) == expected);
  CHECK_ERROR(ValueError, "2 places", print("{} {}", 1));
}

TEST_CASE("after a failed call a variable holds its last completed assignment") {
  const Variable total(0);
  const Unary program = [&](Tensor xs) {
    total.assign(0);
    for_each(xs, [&](Tensor x) {
      check(x > 0, "positive {}");
      total.assign(total.value() + x);
    });
    return total.value();
  };
  check_unary("i32[]: 6", program, ints({1, 2, 3}));
  check_error_everywhere<CheckError>("positive {}", program, ints({4, 5, -1, 7}));
  CHECK(text_of(total.value()) == "i32[]: 9");
}

TEST_CASE("writing a variable changes no tensor that was read from it or given to it") {
  const Tensor initial = ints({1, 2, 3});
  const Variable table(initial, "table");
  const auto poke = jit<Unary>([&](Tensor i) {
    Tensor old = table.value();
    table.assign(old.at(i).set(0));
    return old;
  });
  CHECK(text_of(poke(0)) == "i32[3]: 1 2 3");
  const Tensor between = table.value();
  poke(1);
  CHECK(text_of(initial) == "i32[3]: 1 2 3");
  CHECK(text_of(between) == "i32[3]: 0 2 3");
  CHECK(text_of(table.value()) == "i32[3]: 0 0 3");
  CHECK(poke.concrete(Tensor(0)).variables() == std::vector{table});
  CHECK_ERROR(ShapeError, "i32[3], then i32[2]", table.assign(ints({1, 2})));
  CHECK_THROWS_AS(Variable(1).assign(0.5), DTypeError);
}

TEST_CASE("a variable that the first trace creates is initialised once") {
  std::optional<Variable> from_argument;
  std::optional<Variable> large;
  const auto count = jit<Unary>([&](Tensor x) {
    if (!large) {
      from_argument.emplace(x * 10);
      large.emplace(ones({100}, i32) + from_argument->value());
    }
    large->assign(large->value() + 1);
    return large->value()[99];
  });
  CHECK(text_of(count(4)) == "i32[]: 42");
  CHECK(text_of(count(7)) == "i32[]: 43");
  large.reset();
  CHECK_ERROR(TraceError, "first trace only", count(ints({1})));
}

TEST_CASE("a TensorArray is read and written in a loop, and starts empty each time") {
  const Unary program = [](Tensor n) {
    Tensor sizes = int64_t{0};
    const TensorArray fibonacci(Spec{{}, i32});
    fibonacci.push_back(1);
    fibonacci.push_back(1);
    for_(2, n, [&](Tensor i) {
      fibonacci.push_back(fibonacci.read(-1) + fibonacci.read(i - 2));
      const TensorArray inner(Spec{{2}, f32});
      inner.push_back(ones({2}));
      sizes += inner.size();
    });
    fibonacci.write(0, astype(sizes, i32));
    return fibonacci.stack();
  };
  check_unary("i32[7]: 5 1 2 3 5 8 13", program, 7);
  check_error_everywhere<IndexError, Unary>("index 0", [](Tensor i) { return TensorArray(Spec{}).read(i); }, Tensor(0));
}

TEST_CASE("a captured TensorArray stays live, and a traced one ends with its call") {
  const TensorArray log(Spec{{}, i32});
  check_unary("i32[]: 5", [&](Tensor x) { return log.push_back(x), x; }, 5);
  CHECK(text_of(log.stack()) == "i32[3]: 5 5 5");
  CHECK_THROWS_AS(log.push_back(ones({})), DTypeError);

  std::optional<TensorArray> leaked;
  call_compiled([&](Tensor x) { return leaked.emplace(Spec{}), x; }, 1);
  CHECK_ERROR(TraceError, "only for the call", leaked->size());
}
