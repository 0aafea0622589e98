// Every op in every dtype, at every length up to five vectors, and on operands that are not dense.
#include <doctest/doctest.h>

#include "tests/compiler/effort.h"
#include "tests/compiler/sketch.h"

namespace gyre::test {
namespace {

using rt::Op;
using rt::Value;

constexpr int64_t longest = 40;

// Every length, or where the tests run slowly, a different few each time.
std::vector<int64_t> lengths() {
  static uint64_t calls = 0;
  std::vector<int64_t> all;
  for (uint64_t length = calls++ % slowdown(); length <= longest; length += slowdown()) {
    all.push_back(static_cast<int64_t>(length));
  }
  return all;
}

enum class Form : uint8_t { dense, strided, reversed, transposed, row, column, scalar };

// An operand that broadcasts to [rows, length], or has the shape [length] if it is dense.
Value operand_in(Form form, Sketch& s, int64_t length, absl::FunctionRef<Value(const Shape&)> input) {
  constexpr int64_t rows = 3;
  const auto every = [&](int64_t step) {
    return s.add(Op::slice, {input({rows, length * std::abs(step)})}, rt::Window{{{}, {.step = step}}});
  };
  switch (form) {
    case Form::dense:
      return input({length});
    case Form::strided:
      return every(3);
    case Form::reversed:
      return every(-1);
    case Form::transposed:
      return s.add(Op::transpose, {input({length, rows})}, rt::Permutation{{1, 0}});
    case Form::row:
      return input({1, length});
    case Form::column:
      return input({rows, 1});
    default:
      return input({});
  }
}

void check_elementwise(Op op, DType dtype, const rt::Attributes& attributes = {}) {
  const Match match = info(op).elementary              ? Match::elementary
                      : op == Op::min || op == Op::max ? Match::value
                                                       : Match::bits;
  const auto check = [&](int64_t length, Form first, Form rest) {
    Sketch s;
    rt::Values operands;
    for (int i = 0; i < info(op).operands; ++i) {
      const DType own = op == Op::select && i == 0 ? boolean : dtype;
      Value x = operand_in(i == 0 ? first : rest, s, length, [&](const Shape& shape) { return s.any({shape, own}); });
      const bool is_divisor = (op == Op::floor_div || op == Op::mod) && i == 1 && !is_float(dtype);
      operands.push_back(is_divisor ? s.add(Op::bit_or, {x, s.number(dtype, 1)}) : x);
    }
    s.expect_agreement({s.add(op, operands, attributes)}, match);
  };
  for (const int64_t length : lengths()) check(length, Form::dense, Form::dense);
  for (const int64_t length : {5, 19}) {
    using enum Form;
    for (const auto& [first, rest] :
         {std::pair{strided, row}, {reversed, column}, {transposed, scalar}, {column, strided}}) {
      check(length, first, rest);
    }
  }
}

void for_each_dtype(Op op, absl::FunctionRef<void(DType)> check) {
  for (const DType dtype : all_dtypes) {
    if (in_domain(dtype, info(op).domain)) check(dtype);
  }
}

void for_each_length(Op op, absl::FunctionRef<void(Sketch&, DType, int64_t)> check) {
  for_each_dtype(op, [&](DType dtype) {
    for (const int64_t length : lengths()) {
      Sketch s;
      check(s, dtype, length);
    }
  });
}

TEST_CASE("every elementwise op") {
  for (auto op = Op::neg; op <= Op::select; op = static_cast<Op>(static_cast<int>(op) + 1)) {
    for_each_dtype(op, [&](DType dtype) { check_elementwise(op, dtype); });
  }
}

TEST_CASE("every cast") {
  for (const DType from : all_dtypes) {
    for (const DType to : all_dtypes) check_elementwise(Op::cast, from, rt::NewType::of(to, {}));
  }
}

TEST_CASE("every reduction, along and across memory") {
  for (const Op op :
       {Op::reduce_sum, Op::reduce_prod, Op::reduce_min, Op::reduce_max, Op::argmin, Op::argmax, Op::cumsum}) {
    const bool rounds = op == Op::reduce_sum || op == Op::reduce_prod || op == Op::cumsum;
    for_each_length(op, [&](Sketch& s, DType dtype, int64_t length) {
      // Sums and products of these are exact in any order.
      const auto input = [&](const Shape& shape) {
        return rounds ? s.whole({shape, dtype}, 1, 2) : s.any({shape, dtype});
      };
      rt::Values outputs;
      for (const Value x :
           {input({length}), input({3, length}), operand_in(static_cast<Form>(1 + length % 3), s, length, input)}) {
        for (int axis = 0; axis < s.type(x).shape.rank(); ++axis) {
          if (s.type(x).shape[axis] == 0 && !rounds) continue;
          outputs.push_back(op == Op::cumsum ? s.add(op, {x}, rt::Axis{axis})
                                             : s.add(op, {x}, rt::Reduction{1U << axis}));
        }
      }
      s.expect_agreement(outputs);
    });
  }
}

TEST_CASE("products with each of their three sizes at every length") {
  for_each_length(Op::matmul, [](Sketch& s, DType dtype, int64_t n) {
    rt::Values outputs;
    for (const Shape& size : {Shape{n, 5, 9}, Shape{7, n, 3}, Shape{5, 3, n}, Shape{1, n, n}, Shape{n, n, 1}}) {
      outputs.push_back(
          s.add(Op::matmul, {s.whole({{size[0], size[1]}, dtype}), s.whole({{size[1], size[2]}, dtype})}));
    }
    const auto input = [&](const Shape& shape) { return s.whole({shape, dtype}); };
    outputs.push_back(s.add(Op::matmul, {input({2, 4, 3}), operand_in(static_cast<Form>(1 + n % 3), s, n, input)}));
    s.expect_agreement(outputs);
  });
}

TEST_CASE("every rearrangement") {
  for_each_length(Op::reshape, [](Sketch& s, DType dtype, int64_t n) {
    const Value x = s.any({{n}, dtype}), rows = s.any({{3, n}, dtype});
    const Value columns = s.add(Op::transpose, {rows}, rt::Permutation{{1, 0}});
    s.expect_agreement({columns, s.add(Op::reshape, {columns}, rt::NewType::of(dtype, {3 * n})),
                        s.add(Op::broadcast, {x}, rt::NewType::of(dtype, {2, n})),
                        s.add(Op::slice, {x}, rt::Window{{{.start = 1, .step = 2}}}),
                        s.add(Op::update_slice, {rows, x}, rt::Window{{{.start = 1}, {.step = -1}}}),
                        s.add(Op::pad, {rows, s.any({{}, dtype})}, rt::Padding{{0, 2}, {1, 3}}),
                        s.add(Op::concatenate, {x, s.any({{3}, dtype}), x}, rt::Axis{0})},
                       Match::bits);
  });
}

TEST_CASE("iota") {
  for_each_length(Op::iota, [](Sketch& s, DType dtype, int64_t n) {
    s.expect_agreement({s.add(Op::iota, {}, rt::NewType::of(dtype, {n}))});
  });
}

TEST_CASE("gathers and scatters of elements and of rows, in every mode") {
  for (const Op op : {Op::gather, Op::scatter, Op::scatter_add}) {
    for_each_length(op, [&](Sketch& s, DType dtype, int64_t n) {
      const rt::Bounds modes[] = {rt::Bounds::raise, rt::Bounds::clamp, rt::Bounds::zero};
      const rt::Indexing indexing{0, modes[n % 3]};
      const int64_t reach = indexing.bounds == rt::Bounds::raise ? 7 : 12;
      const auto apply = [&](const Shape& indices, const Shape& row) {
        rt::Values operands = {s.whole({Shape{7} + row, dtype}),
                               s.whole({indices, n % 2 == 0 ? i32 : i64}, -reach, reach - 1)};
        if (op != Op::gather) operands.insert(operands.begin() + 1, s.whole({indices + row, dtype}));
        return s.add(op, operands, indexing);
      };
      s.expect_agreement({apply({n}, {}), apply({4}, {n})});
    });
  }
}

TEST_CASE("a fault at any position is worded as the interpreter words it") {
  for (int64_t bad = 0; bad < 19; ++bad) {
    for (const Op op : {Op::gather, Op::scatter, Op::floor_div}) {
      for (const DType dtype : {i32, i64}) {
        std::vector<int64_t> keys(19, 2);
        const int64_t far = dtype == i64 ? (int64_t{1} << 32) + 1 : INT32_MIN;
        keys[bad] = op == Op::floor_div ? 0 : bad % 3 == 0 ? far : bad % 3 == 1 ? 19 : -20;
        Sketch s;
        const Value x = s.whole({{19}, dtype});
        const Value key = s.input(converted(rt::Array::copy_of(keys.data(), {{19}, i64}), dtype));
        const rt::Attributes attributes = op == Op::floor_div ? rt::Attributes{} : rt::Indexing{};
        s.expect_agreement({s.add(op, op == Op::scatter ? rt::Values{x, x, key} : rt::Values{x, key}, attributes,
                                  std::source_location::current())});
      }
    }
  }
}

}  // namespace
}  // namespace gyre::test
