// The loops that matter most come out without spills or needless moves, on both ISAs.
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "tests/kernel/harness.h"

namespace gyre::kir::testing {
namespace {

using compiler::Isa;
using compiler::Target;

// The mnemonics of the first aligned loop, up to its branch back.
std::vector<std::string> inner_loop(const std::string& assembly) {
  const std::vector<std::string> lines = absl::StrSplit(assembly, '\n');
  auto line = std::ranges::find_if(lines, [](const std::string& text) {
    return absl::StrContains(text, "align 32") || absl::StrContains(text, "align 16");
  });
  REQUIRE(lines.end() - line > 2);
  const std::string head = " " + line[1].substr(0, line[1].find(':'));
  std::vector<std::string> mnemonics;
  for (line += 2; line != lines.end(); ++line) {
    const std::vector<std::string> words = absl::StrSplit(*line, ' ', absl::SkipEmpty());
    if (words.size() > 1) mnemonics.push_back(words[words[0] == "short" ? 1 : 0]);
    if (line->ends_with(head)) break;
  }
  return mnemonics;
}

Value field(Builder& b, int index) { return b.load_fixed(i64, {b.argument(), 8 * index}); }

void product_tile(Builder& b, int rows, int columns) {
  const Type type = widest(Elem::f32, b.target());
  const int width = bytes_of(type);
  std::vector<Value> sums;
  repeat(b, 64, [&](Value k) {
    std::vector<Value> right(columns);
    for (int j = 0; j < columns; ++j) right[j] = b.load(type, {field(b, 1), j * width, k, columns * width});
    for (int i = 0; i < rows; ++i) {
      const Value left = b.load_splat(type, {field(b, 0), 256 * i, k, 4});
      for (Value factor : right) {
        const Value sum = b.carry(b.real(type, 0));
        b.set_next(sum, sums.emplace_back(b.fma(left, factor, sum)));
      }
    }
  });
  for (int i = 0; i < rows * columns; ++i) b.store({field(b, 2), i * width}, sums[i]);
}

}  // namespace

TEST_CASE("a counted loop is its work, an add, a compare and a branch") {
  Builder b(Target::of(Isa::avx2));
  Value total = Value::none;
  repeat(b, 100, [&](Value i) {
    const Value sum = b.carry(b.real(f32, 0));
    b.set_next(sum, total = b.binary(Binary::add, sum, b.load(f32, {field(b, 0), 0, i, 4})));
  });
  b.store({b.argument()}, total);
  const std::string text = assembly(std::move(b).finish());
  INFO(text);
  CHECK(inner_loop(text) == std::vector<std::string>{"vaddss", "add", "cmp", "jne"});
}

TEST_CASE("a product tile keeps its sums in registers") {
  Builder x86(Target::of(Isa::avx2)), neon(Target::of(Isa::neon));
  product_tile(x86, 6, 2);
  product_tile(neon, 6, 4);
  const std::string x86_text = assembly(std::move(x86).finish()), neon_text = assembly(std::move(neon).finish());
  INFO(x86_text, neon_text);
  const auto x86_loop = inner_loop(x86_text), neon_loop = inner_loop(neon_text);
  CHECK(std::ranges::count(x86_loop, "vfmadd231ps") == 12);
  CHECK(std::ranges::count(x86_loop, "vbroadcastss") == 6);
  CHECK(x86_loop.size() <= 12 + 6 + 2 + 5);
  CHECK(std::ranges::count(neon_loop, "fmla") == 24);
  CHECK(neon_loop.size() <= 24 + 6 + 4 + 5);
}

TEST_CASE("a product tile computes a product") {
  constexpr int rows = 3, depth = 64;
  const int columns = 2 * widest(Elem::f32).lanes;
  std::vector<float> left(rows * depth), right(depth * columns), product(rows * columns), expected(product);
  for (size_t i = 0; i < left.size(); ++i) left[i] = static_cast<float>(i % 7);
  for (size_t i = 0; i < right.size(); ++i) right[i] = static_cast<float>(i % 5);
  for (int i = 0; i < rows * columns; ++i) {
    for (int k = 0; k < depth; ++k) expected[i] += left[i / columns * depth + k] * right[k * columns + i % columns];
  }
  Builder b(host());
  product_tile(b, rows, 2);
  std::array<float*, 3> buffers = {left.data(), right.data(), product.data()};
  CHECK(run(b, buffers.data()) == 0);
  CHECK(product == expected);
}

}  // namespace gyre::kir::testing
