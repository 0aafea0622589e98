// Random float programs whose results rounding does change. They are held to what any rounding allows: identities such
// as y - y, agreement among the values that they show, and error bounds against a reference in long double.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <gyre/gyre.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "tests/compiler/random_data.h"
#include "tests/fuzz/campaign.h"

namespace gyre::test {
namespace rounding {

using Tensors = std::vector<Tensor>;

// The first values are the inputs, of which the last two are copies of the first two.
constexpr int inputs = 5, twin = 3;
constexpr double factors[] = {0.3, 10, -0.7, 1.1};
constexpr double decay = 0.875;

// Every value is a matrix, and the last four of these work along its rows. `follow` is a recurrence down its columns.
enum class Does : uint8_t { add, sub, mul, scale, neg, root, follow, flip, max, sum, dot };
constexpr const char* texts[] = {"v{0} + v{1}", "v{0} - v{1}",     "v{0} * v{1}",    "v{0} * {2}",
                                 "-v{0}",       "sqrt(abs(v{0}))", "follow(v{0})",   "flip(v{0})",
                                 "max(v{0})",   "sum(v{0})",       "dot(v{0}, v{1})"};

struct Line {
  Does does;
  int a, b;
  double factor;
  bool is_shown;
};

// Each gives a tensor whose elements all lie in [0, most].
struct Identity {
  const char* text;
  Tensor (*run)(const Tensors& v, const Tensor& y, int axis);
  double most = 0;
};

using V = const Tensors&;
using Y = const Tensor&;
constexpr Identity identities[] = {
    {"y - y", [](V, Y y, int) { return y - flip(flip(y)); }},
    {"min(max(y) - y)", [](V, Y y, int axis) { return broadcast_like(min(max(y, axis, true) - y, axis, true), y); }},
    {"y - floor(y)", [](V, Y y, int) { return y - floor(y); }, 1},
    {"softmax(y * 3e20)", [](V, Y y, int axis) { return softmax(y * 3e20, axis); }, 1},
    {"v0 * y - v3 * y", [](V v, Y y, int) { return v[0] * y - v[twin] * y; }},
    {"v0 * v1 + -v3 * v4", [](V v, Y, int) { return v[0] * v[1] + -v[twin] * v[twin + 1]; }},
    {"y * v1 - max(y * v1, v1 * y)", [](V v, Y y, int) { return y * v[1] - maximum(v[1] * y, v[1] * y); }},
};

enum class Layout : uint8_t { rows, columns, mapped, scanned };

struct Recipe {
  DType dtype;
  Layout layout;
  int64_t rows, length;
  std::vector<Line> lines;
  std::vector<std::pair<const Identity*, int>> claims;
};

// A value in long double, and how far a right result may be from it.
struct Bounded {
  long double value, error;
};
using Reference = std::vector<Bounded>;

Reference reference_of(const Recipe& recipe, const Line& line, const Reference& a, const Reference& b) {
  const long double unit = recipe.dtype == f32 ? 0x1.01p-24 : 0x1.01p-53, tiny = 0x1p-126;
  const auto rounded = [&](Bounded x) {
    return Bounded{x.value, x.error + unit * (std::abs(x.value) + x.error) + tiny};
  };
  const auto times = [&](Bounded x, Bounded y) {
    return rounded({x.value * y.value, x.error * std::abs(y.value) + y.error * (std::abs(x.value) + x.error)});
  };
  const auto plus = [&](Bounded x, Bounded y) { return rounded({x.value + y.value, x.error + y.error}); };
  // However long a sum is, no term passes through more additions than this.
  const auto additions = static_cast<long double>(std::min<int64_t>(recipe.length + 1, 512));
  const auto n = static_cast<size_t>(recipe.length);
  const auto of_row = [&](size_t first) {
    Bounded all{line.does == Does::max ? a[first].value : 0, 0};
    for (size_t i = first; i < first + n; ++i) {
      const Bounded x = line.does == Does::dot ? times(a[i], b[i]) : a[i];
      all = line.does == Does::max
                ? Bounded{std::max(all.value, x.value), std::max(all.error, x.error)}
                : Bounded{all.value + x.value, all.error + x.error + additions * unit * (std::abs(x.value) + x.error)};
    }
    return all;
  };
  Reference result(a.size());
  for (size_t i = 0; i < a.size(); ++i) {
    const long double size = std::abs(a[i].value);
    // clang-format off
    switch (line.does) {
      case Does::add: result[i] = plus(a[i], b[i]); break;
      case Does::sub: result[i] = plus(a[i], {-b[i].value, b[i].error}); break;
      case Does::mul: result[i] = times(a[i], b[i]); break;
      case Does::scale: result[i] = times(a[i], rounded({line.factor, 0})); break;
      case Does::neg: result[i] = {-a[i].value, a[i].error}; break;
      case Does::root: result[i] = rounded({std::sqrt(size), a[i].error / std::sqrt(std::max(size, a[i].error + tiny))}); break;
      case Does::follow: result[i] = plus(times(i < n ? Bounded{} : result[i - n], {decay, 0}), a[i]); break;
      case Does::flip: result[i] = a[i / n * n + n - 1 - i % n]; break;
      default: result[i] = i % n == 0 ? of_row(i) : result[i - 1];
    }
    // clang-format on
  }
  return result;
}

Tensor run_line(const Line& line, const Tensor& a, const Tensor& b, int axis, Tensor& carry) {
  const auto dot = [&] {
    if (a.rank() == 1) return matmul(a, b);
    return sum(a * b, axis, true);
  };
  // clang-format off
  switch (line.does) {
    case Does::add: return a + b;
    case Does::sub: return a - b;
    case Does::mul: return a * b;
    case Does::scale: return a * line.factor;
    case Does::neg: return -a;
    case Does::root: return sqrt(abs(a));
    case Does::follow: return carry = carry * decay + a;
    case Does::flip: return flip(a, axis);
    case Does::max: return broadcast_like(max(a, axis, true), a);
    case Does::sum: return broadcast_like(sum(a, axis, true), a);
    default: return broadcast_like(dot(), a);
  }
  // clang-format on
}

// The shown values, then the claims.
Tensors run_recipe(const Recipe& recipe, const Tensors& arguments) {
  const int axis = recipe.layout == Layout::columns ? 0 : -1;
  const auto step = [&](Tensor carry, Tensors v) {
    Tensors results;
    for (const Line& line : recipe.lines) {
      v.push_back(run_line(line, v[line.a], v[line.b], axis, carry));
      if (line.is_shown) results.push_back(v.back());
    }
    for (const auto& [identity, y] : recipe.claims) results.push_back(identity->run(v, v[y], axis));
    return std::pair{carry, results};
  };
  const Tensor start = zeros({recipe.length}, recipe.dtype);
  if (recipe.layout == Layout::scanned) return scan(step, start, arguments).second;
  const auto alone = [&](const Tensors& v) { return step(start, v).second; };
  return recipe.layout == Layout::mapped ? vmap(alone)(arguments) : alone(arguments);
}

class Trial {
 public:
  explicit Trial(uint64_t seed) : random_(seed) {
    recipe_.dtype = random_.percent(70) ? f32 : f64;
    recipe_.layout = static_cast<Layout>(random_.below(4));
    const bool is_long = random_.percent(3), has_blocks = recipe_.layout == Layout::scanned && random_.percent(50);
    recipe_.rows = has_blocks && !is_long ? random_.between(128, 140) : random_.between(1, is_long ? 3 : 9);
    recipe_.length = random_.between(1, is_long ? 30'000 : has_blocks ? 4 : random_.one_of({4, 20, 70, 700}));
    for (int i = 0; i < inputs; ++i) values_.push_back(i < twin ? any_input() : values_[i - twin]);
    for (const int64_t count = random_.between(1, is_long ? 3 : 10); std::ssize(recipe_.lines) < count;) add_line();
    recipe_.lines.back().is_shown |= random_.percent(70);
    for (int i = random_.below(3); i >= 0; --i) {
      recipe_.claims.emplace_back(&identities[random_.below(std::ssize(identities))], any_value());
    }
  }

  std::string listing() const {
    std::string text = fmt::format("{}[{}, {}] in layout {}\n", to_string(recipe_.dtype), recipe_.rows, recipe_.length,
                                   static_cast<int>(recipe_.layout));
    for (int v = inputs; const Line& line : recipe_.lines) {
      const std::string formula =
          fmt::format(fmt::runtime(texts[static_cast<int>(line.does)]), line.a, line.b, line.factor);
      text += fmt::format("v{} = {}{}\n", v++, formula, line.is_shown ? ", shown" : "");
    }
    for (const auto& [identity, y] : recipe_.claims) text += fmt::format("{} for y = v{}\n", identity->text, y);
    return text;
  }

  // What is wrong with the results, or nothing.
  std::string fault(bool is_compiled) const {
    const auto turned = [&](const Tensor& x) { return recipe_.layout == Layout::columns ? transpose(x) : x; };
    std::vector<std::vector<double>> shown(values_.size());
    Tensors arguments;
    for (int i = 0; i < inputs; ++i) {
      for (const Bounded& x : values_[i]) shown[i].push_back(static_cast<double>(x.value));
      arguments.push_back(turned(astype(tensor({recipe_.rows, recipe_.length}, shown[i]), recipe_.dtype)));
    }
    const auto run = [&](const Tensors& all) { return run_recipe(recipe_, all); };
    const Tensors results = is_compiled ? jit(run)(arguments) : run(arguments);
    auto take_next = [&, i = 0]() mutable { return astype(turned(results[i++]), f64).to_vector<double>(); };

    for (size_t v = inputs; v < values_.size(); ++v) {
      const Line& line = recipe_.lines[v - inputs];
      if (line.is_shown) shown[v] = take_next();
      for (size_t i = 0; i < shown[v].size(); ++i) {
        const double got = shown[v][i];
        const auto [value, error] = values_[v][i];
        if (!(std::abs(got - value) <= error)) {
          return fmt::format("v{}[{}] is {}, not within {} of {}", v, i, got, error, value);
        }
        if (line.does > Does::sub || shown[line.a].empty() || shown[line.b].empty()) continue;
        const double x = shown[line.a][i], y = line.does == Does::add ? shown[line.b][i] : -shown[line.b][i];
        if (got != in_dtype(x + y)) return fmt::format("v{}[{}] is {}, which is not {} + {}", v, i, got, x, y);
      }
    }
    for (const auto& [identity, y] : recipe_.claims) {
      for (const double got : take_next()) {
        if (!(got >= 0 && got <= identity->most)) return fmt::format("{} gives {} for v{}", identity->text, got, y);
      }
    }
    return "";
  }

 private:
  double in_dtype(double x) const { return recipe_.dtype == f32 ? static_cast<float>(x) : x; }

  // Equal terms round the same way time after time, which is the worst case for a sum.
  Reference any_input() {
    const bool is_uniform = random_.percent(25);
    const auto any = [&] { return in_dtype(static_cast<double>(random_.bits() >> 11) * 0x1p-51 - 2); };
    Reference values(static_cast<size_t>(recipe_.rows * recipe_.length), {any(), 0});
    for (Bounded& x : values) x.value = is_uniform ? x.value : any();
    return values;
  }

  int any_value() {
    const auto count = static_cast<int>(values_.size());
    return random_.percent(60) ? count - 1 - random_.below(2) : random_.below(count);
  }

  void add_line() {
    const auto does = static_cast<Does>(random_.below(random_.percent(50) ? 4 : std::ssize(texts)));
    const bool may_follow =
        recipe_.layout == Layout::scanned && std::ranges::count(recipe_.lines, Does::follow, &Line::does) == 0;
    if (does == Does::follow && !may_follow) return;
    const Line line{does, any_value(), any_value(), random_.among(factors), random_.percent(40)};
    Reference result = reference_of(recipe_, line, values_[line.a], values_[line.b]);
    if (std::ranges::any_of(result, [](const Bounded& x) { return std::abs(x.value) + x.error > 1e9; })) return;
    recipe_.lines.push_back(line);
    values_.push_back(std::move(result));
  }

  Random random_;
  Recipe recipe_;
  std::vector<Reference> values_;
};

}  // namespace rounding

TEST_CASE("random float programs keep their identities and error bounds") {
  const Campaign campaign = Campaign::from_environment();
  for (uint64_t seed = campaign.first; seed < campaign.first + (campaign.programs + 9) / 10; ++seed) {
    const rounding::Trial trial(seed);
    INFO("seed ", seed, ": ", trial.listing());
    REQUIRE(trial.fault(true) == "");
    REQUIRE(trial.fault(false) == "");
  }
}

}  // namespace gyre::test
