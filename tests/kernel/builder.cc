// What the builder folds, where it places things, and what it refuses.
#include <doctest/doctest.h>
#include <gyre/error.h>

#include <array>
#include <numeric>
#include <string>

#include "tests/kernel/harness.h"

namespace gyre::kir::testing {

TEST_CASE("integer identities and equal instructions give the same value") {
  Builder b(host());
  const Value x = b.load(i64, {b.argument()}), y = b.load(i64, {b.argument(), 8});
  auto number = [&](int64_t value) { return b.integer(i64, value); };
  CHECK(b.binary(Binary::add, x, number(0)) == x);
  CHECK(b.binary(Binary::mul, number(1), x) == x);
  CHECK(b.binary(Binary::sub, b.binary(Binary::add, x, number(3)), number(3)) == x);
  CHECK(b.binary(Binary::mul, x, number(8)) == b.binary(Binary::shift_left, x, number(3)));
  CHECK(b.binary(Binary::add, x, y) == b.binary(Binary::add, y, x));
  CHECK(b.select(b.compare(Compare::less, number(1), number(2)), x, y) == x);
  CHECK(b.extract(b.insert(b.splat(x, 2), 1, y), 0) == x);
}

TEST_CASE("invariants leave loops but not branches, and dead carries and loads go") {
  Builder b(host());
  const Value x = b.load(f32, {b.argument()});
  repeat(b, 10, [&](Value i) {
    const Value unused = b.carry(x);
    b.set_next(unused, b.binary(Binary::div, unused, b.load(f32, {b.argument(), 444})));
    b.store({b.argument(), 0, i, 4}, b.unary(Unary::sqrt, x));
    b.begin_if(b.compare(Compare::less, i, b.integer(i64, 3)));
    b.store({b.argument()}, b.unary(Unary::floor, x));
    b.end_if({});
    b.at_depth(0, [&] { b.store({b.argument(), 888}, x); });
  });
  const std::string text = ir_text(std::move(b).finish());
  INFO(text);
  CHECK(text.find("sqrt") < text.find("loop"));
  CHECK(text.find("888") < text.find("loop"));
  CHECK(text.find("floor") > text.find(" if"));
  CHECK(text.find("div") == std::string::npos);
  CHECK(text.find("444") == std::string::npos);
}

TEST_CASE("a gather of pairs gives each element and the next") {
  const Type type = widest(Elem::i32);
  struct {
    std::array<int32_t, 16> indices = {9, 0, 30, 3, 3, 17, 8, 11, 1, 29, 5, 22, 14, 2, 7, 26};
    std::array<int32_t, 32> table;
    std::array<int32_t, 16> elements, successors;
  } memory;
  std::iota(memory.table.begin(), memory.table.end(), 100);
  Builder b(host());
  const auto [elements, successors] = b.gather_pairs(Elem::i32, {b.argument(), 64}, b.load(type, {b.argument()}));
  b.store({b.argument(), 192}, elements);
  b.store({b.argument(), 256}, successors);
  CHECK(generate(std::move(b).finish())(&memory) == 0);
  for (int lane = 0; lane < type.lanes; ++lane) {
    CHECK(memory.elements[lane] == 100 + memory.indices[lane]);
    CHECK(memory.successors[lane] == 101 + memory.indices[lane]);
  }
}

TEST_CASE("an invariant division stays behind the check of its divisor") {
  Builder b(host());
  const Value divisor = b.load(i64, {b.argument()});
  repeat(b, 2, [&](Value) {
    b.fail_if(b.compare(Compare::equal, divisor, b.integer(i64, 0)), 3);
    b.store({b.argument()}, b.binary(Binary::div, b.integer(i64, 7), divisor));
  });
  std::array<int64_t, 4> memory = {};
  CHECK(run(b, memory.data()) == 3);
}

TEST_CASE("misuse is an internal error") {
  Builder b(host());
  const Value x = b.load(i64, {b.argument()});
  CHECK_THROWS_AS(b.binary(Binary::add, x, b.real(f64, 1)), InternalError);
  CHECK_THROWS_AS(b.splat(x, 16), InternalError);

  b.begin_if(b.compare(Compare::less, x, b.integer(i64, 0)));
  const Value inside = b.unary(Unary::neg, x);
  b.end_if({});
  CHECK_THROWS_AS(b.store({b.argument()}, inside), InternalError);

  b.begin_loop();
  b.exit_if(b.compare(Compare::less, b.load(i64, {x}), x));
  const Value behind_the_exit = b.load(i64, {x});
  b.end_loop();
  CHECK_THROWS_AS(b.store({b.argument()}, behind_the_exit), InternalError);
}

}  // namespace gyre::kir::testing
