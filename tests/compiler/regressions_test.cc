// Small programs that each need one easily forgotten case of the compiler.
#include <doctest/doctest.h>

#include <cmath>

#include "tests/compiler/sketch.h"

namespace gyre::test {
namespace {

using rt::Op;
using rt::Value;
using rt::Values;

TEST_CASE("a map over one element may have effects") {
  Sketch s;
  s.expect_agreement(s.map({s.whole({{1, 3}, f32}, 1, 9)}, [&](const Values& in) {
    const Value least = s.add(Op::reduce_min, {in[0]}, rt::Reduction{1});
    s.add(Op::check, {s.add(Op::less, {s.number(f32, 0), least})}, rt::Label{"positive"});
    return Values{least, in[0]};
  }));
}

TEST_CASE("an index is checked even where every position holds the same") {
  for (const Shape& shape : {Shape{}, Shape{4}, Shape{70}}) {
    for (const bool is_constant : {false, true}) {
      Sketch s;
      const Value fill = is_constant ? s.number(f32, 7) : s.whole({{}, f32});
      const Value table = s.add(Op::broadcast, {fill}, rt::NewType::of(f32, {4}));
      s.expect_agreement({s.add(Op::gather, {table, s.whole({shape, i32}, 4, 4)}, rt::Indexing{})});
    }
  }
}

TEST_CASE("an operand is packed ahead of its loop from inside a branch") {
  Sketch s;
  const Value x = s.whole({{40, 24}, f32}), is_taken = s.input(rt::Array::scalar(true));
  const Value turned = s.add(Op::transpose, {x}, rt::Permutation{{1, 0}});
  s.expect_agreement(s.loop(20, {s.whole({{24, 40}, f32})}, [&](const Values& in) {
    return s.branch(is_taken, {[&](const Values&) { return Values{in[1]}; },
                               [&](const Values&) { return Values{s.add(Op::add, {in[1], turned})}; }});
  }));
}

TEST_CASE("an index whose ramp cancels out is checked before it is used") {
  for (const int64_t offset : {-1, 1 << 30}) {
    Sketch s;
    const Value flat = s.add(Op::mul, {s.add(Op::iota, {}, rt::NewType::of(i64, {42})), s.number(i64, 0)});
    const Value index = s.add(Op::add, {s.input(rt::Array::scalar(offset)), flat});
    s.expect_agreement({s.add(Op::gather, {s.whole({{11}, f64}), index}, rt::Indexing{})});
  }
}

TEST_CASE("a strided window is not packed ahead of its check") {
  Sketch s;
  const Value rows = s.add(Op::reshape, {s.add(Op::iota, {}, rt::NewType::of(i32, {6}))}, rt::NewType::of(i32, {6, 1}));
  const Value start = s.add(Op::add, {s.input(rt::Array::scalar(1 << 30)), s.add(Op::mul, {rows, s.number(i32, 0)})});
  const Value steps = s.add(Op::mul, {s.add(Op::iota, {}, rt::NewType::of(i32, {6})), s.number(i32, 3)});
  s.expect_agreement({s.add(Op::gather, {s.whole({{20}, f32}), s.add(Op::add, {start, steps})}, rt::Indexing{})});
}

TEST_CASE("a remainder is right on both sides of one turn") {
  for (const auto& [first, count] : {std::pair{0, 10}, {0, 11}, {-5, 10}, {-6, 10}, {-5, 11}}) {
    Sketch s;
    const Value x = s.add(Op::iota, {}, rt::NewType::of(i32, {40}));
    const Value few = s.add(Op::min, {x, s.number(i32, count - 1)});
    s.expect_agreement({s.add(Op::mod, {s.add(Op::add, {few, s.number(i32, first)}), s.number(i32, 5)})});
  }
}

TEST_CASE("transposes agree at every size around the squares of registers") {
  for (const DType dtype : {f32, i64}) {
    for (const int64_t rows : {2, 4, 7, 8, 13, 33}) {
      for (const int64_t columns : {2, 4, 5, 8, 11, 19}) {
        Sketch s;
        s.expect_agreement({s.add(Op::transpose, {s.any({{rows, columns}, dtype})}, rt::Permutation{{1, 0}})});
      }
    }
  }
}

TEST_CASE("windows of a scatter add up in order, whether or not they overlap") {
  for (const int hop : {0, 1, 12, 13, -13}) {
    for (const Op op : {Op::scatter, Op::scatter_add}) {
      Sketch s;
      const Value frames =
          s.add(Op::reshape, {s.add(Op::iota, {}, rt::NewType::of(i32, {3}))}, rt::NewType::of(i32, {3, 1}));
      const Value starts = s.add(Op::add, {s.add(Op::mul, {frames, s.number(i32, hop)}), s.number(i32, 30)});
      const Value at = s.add(Op::add, {starts, s.add(Op::iota, {}, rt::NewType::of(i32, {13}))});
      s.expect_agreement({s.add(op, {s.whole({{70}, f32}), s.whole({{3, 13}, f32}), at}, rt::Indexing{})});
    }
  }
}

TEST_CASE("a large float quotient rounds down") {
  Sketch s;
  const Value quotient = s.add(Op::floor_div, {s.input(rt::Array::scalar(-16777258.0F)), s.whole({{}, f32}, 3, 3)});
  s.add(Op::check, {s.add(Op::equal, {quotient, s.number(f32, -5592420)})}, rt::Label{"floor"});
  s.expect_agreement({quotient});
}

TEST_CASE("a wide index may be the same in all lanes of narrow data") {
  Sketch s;
  const Value table = s.whole({{4}, f32});
  s.expect_agreement(s.map({s.add(Op::iota, {}, rt::NewType::of(i32, {8}))}, [&](const Values& in) {
    const Value spread = s.add(Op::broadcast, {in[0]}, rt::NewType::of(i32, {3, 2, 2}));
    const Value wide = s.add(Op::cast, {spread}, rt::NewType::of(i64, {}));
    const Value index = s.add(Op::add, {s.add(Op::mod, {wide, s.number(i64, 8)}), s.number(i64, -4)});
    return Values{s.add(Op::min, {s.add(Op::gather, {table, index}, rt::Indexing{}), s.number(f32, 8)})};
  }));
}

TEST_CASE("the largest magnitude keeps a NaN that one thread's chunk met") {
  std::vector<float> numbers(177, 1);
  numbers[5] = std::nanf("");
  Sketch s;
  const Value x = s.input(rt::Array::copy_of(numbers.data(), {{177}, f32}));
  compiler::CompileOptions options{*compiler::Target::host()};
  options.thresholds.parallel_cost = 10;
  s.expect_agreement({s.add(Op::reduce_max, {s.add(Op::abs, {x})}, rt::Reduction{1})}, Match::value, options);
}

TEST_CASE("the index into a broadcast is not packed for a kernel that never reads it") {
  for (const int64_t rows : {17, 50}) {
    Sketch s;
    const Value masked = s.add(Op::bit_and, {s.whole({{4, rows}, i64}), s.number(i64, 3)});
    const Value at = s.add(Op::transpose, {masked}, rt::Permutation{{1, 0}});
    s.expect_agreement(s.loop(s.whole({{}, i64}, 2, 2), {s.whole({{rows, 4}, f64})}, [&](const Values& in) {
      const Value same =
          s.add(Op::broadcast, {s.add(Op::cast, {in[0]}, rt::NewType::of(f64, {}))}, rt::NewType::of(f64, {4}));
      return Values{s.add(Op::add, {in[1], s.add(Op::gather, {same, at}, rt::Indexing{})})};
    }));
  }
}

TEST_CASE("a scatter may take its indices from its own base") {
  Sketch s;
  const Value x = s.whole({{9, 9}, i64});
  const rt::Indexing columns{1, rt::Bounds::zero};
  const Value values = s.add(Op::sub, {s.add(Op::gather, {x, x}, columns), s.number(i64, 3)});
  s.expect_agreement({s.add(Op::scatter, {x, values, x}, columns)});
}

TEST_CASE("a branch that never runs may prove a constant index that is out of range") {
  for (const int64_t columns : {2, 40}) {
    Sketch s;
    const Value otherwise = s.whole({{columns}, i32});
    const Value table = s.constant(rt::Array::copy_of(std::vector<int32_t>(columns, 7).data(), {{1, columns}, i32}));
    const Value one = s.number(i32, 1);
    const auto beyond = [&](const Values&) {
      return Values{s.add(Op::gather, {table, one}, rt::Indexing{0, rt::Bounds::proven})};
    };
    const auto same = [&](const Values&) { return Values{otherwise}; };
    s.expect_agreement(s.branch(s.add(Op::less, {s.whole({{}, i32}, 1, 1), one}), {same, beyond}));
  }
}

}  // namespace
}  // namespace gyre::test
