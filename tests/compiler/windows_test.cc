// An update of a window is written as it is computed wherever that is right, and a join of short rows is not stored.
#include <array>
#include <functional>

#include "tests/compiler/explained.h"
#include "tests/frontend/support.h"

namespace gyre::test {
namespace {

constexpr std::string_view no_temporary = "with no temporary";

// Whole numbers, so that no order of a sum rounds.
Tensor grid_of(const Shape& shape) { return reshape(astype(arange(shape.elements()) * 7 % 11, f64), shape); }

Explanation checked_and_explained(const Unary& program, const Tensor& x) {
  CHECK(text_of(jit(program)(x)) == text_of(program(x)));
  return explained(program, x);
}

// Some trips over a grid whose rows fill no whole number of vectors.
Explanation explained_sweeps(const std::function<void(Tensor& x, Tensor& y, Tensor i)>& trip) {
  const Unary program = [&](Tensor x) {
    Tensor y = 2 * x;
    for_(0, 12, [&](Tensor i) { trip(x, y, i); });
    return concatenate({x, y});
  };
  return checked_and_explained(program, grid_of({14, 19}));
}

TEST_CASE("a window that is read only where it is written needs no temporary") {
  const Slice inner{1, -1}, low{0, -2}, high{2};
  const Explanation stencils = explained_sweeps([&](Tensor& x, Tensor& y, Tensor) {
    const Tensor change = y(high, inner) - y(inner, low);
    x = x.at(inner, inner).set(x(inner, inner) + change * abs(change) % 5);
    y = y.at(inner, inner).set(x(low, inner) - x(inner, high));
  });
  CHECK(stencils.says(no_temporary));
  CHECK(stencils.omits("two buffers"));
  CHECK(stencils.omits("on each trip"));
}

TEST_CASE("nor does one whose values come from outside it") {
  const auto eliminates = [](Tensor& x, Tensor&, Tensor i) {
    const Slice rest{i + 1};
    x = x.at(rest, rest).set((x(rest, rest) - x(rest, i, new_axis) * x(i, rest)) % 7);
  };
  const auto adds_product = [](Tensor& x, Tensor& y, Tensor) {
    const Slice top{0, 6}, bottom{6};
    x = x.at(top).add(matmul(y(top, Slice{0, 8}), x[bottom]) % 5);
  };
  CHECK(explained_sweeps(eliminates).says(no_temporary));
  CHECK(explained_sweeps(adds_product).says(no_temporary));
}

TEST_CASE("every overlap of two windows gives what the interpreter gives") {
  const std::array<Slice, 5> rows = {Slice{0, 6}, Slice{5, 11}, Slice{6, 12}, Slice{5, {}, -1}, Slice{0, 12, 2}};
  for (const Slice& written : {rows[0], rows[4]}) {
    for (const Slice& read : rows) {
      const Explanation explanation = explained_sweeps(
          [&](Tensor& x, Tensor&, Tensor i) { x = x.at(written).set((x[written] + x[read] * i) % 13); });
      const bool is_harmless = written.step == 2 ? &read == &rows[4] : &read == rows.data() || &read == &rows[2];
      CHECK(explanation.says(no_temporary).holds == is_harmless);
    }
  }
  const auto reads_first_row = [](Tensor& x, Tensor&, Tensor i) { x = x.at(Slice{i}).set(x[Slice{i}] + x[i]); };
  const auto transposes = [](Tensor& x, Tensor&, Tensor) {
    x = x.at(Slice{0, 9}, Slice{0, 9}).set(transpose(x(Slice{0, 9}, Slice{0, 9})) + 1);
  };
  CHECK(explained_sweeps(reads_first_row).omits(no_temporary));
  CHECK(explained_sweeps(transposes).omits(no_temporary));
}

TEST_CASE("rolls and stacks along a short last axis fuse with their readers") {
  const Unary cross = [](Tensor a) {
    const Tensor b = flip(a, 0);
    return roll(a, -1, 1) * roll(b, 1, 1) - roll(a, 1, 1) * roll(b, -1, 1);
  };
  const Unary norms = [](Tensor a) {
    const Tensor pairs = stack({a(Slice{}, 0) + 1, -a(Slice{}, 2)}, 1);
    return sum(pairs * pairs, 1) + concatenate({a, pairs}, 1)(Slice{}, 3);
  };
  for (const Unary& program : {cross, norms}) {
    const Explanation explanation = checked_and_explained(program, grid_of({37, 3}));
    CHECK(explanation.says("take its columns one by one"));
    CHECK(explanation.omits("copies"));
  }
}

TEST_CASE("the columns of short rows are stored as whole vectors") {
  for (const int64_t width : {2, 3, 4}) {
    const Unary stacked = [&](Tensor a) {
      std::vector<Tensor> columns;
      for (int64_t i = 0; i < width; ++i) columns.push_back(abs(a - i) * a);
      return stack(columns, 1);
    };
    for (const DType dtype : {f32, i64, i16}) {
      const Explanation explanation = checked_and_explained(stacked, astype(grid_of({77}), dtype));
      if (dtype == f32) CHECK(explanation.says("interleaves its columns"));
    }
  }
}

}  // namespace
}  // namespace gyre::test
