// Random imperative programs through the public API, run eagerly and compiled. They reach what random graphs cannot:
// the inference of loop variables, break_ and continue_, Variable and TensorArray. All values are integers.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <gyre/gyre.h>

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "tests/compiler/random_data.h"
#include "tests/fuzz/campaign.h"

namespace gyre::test {
namespace {

constexpr int row_size = 19;
constexpr int grid_rows = 15;

struct Machine {
  std::array<Tensor, 3> x;  // scalars
  std::array<Tensor, 3> v;  // rows
  std::array<Tensor, 3> g;  // grids of rows, large enough for updates to be undone and buffers to be traded
  const Variable& variable;
  TensorArray list;
};

struct Statement;
using Block = std::vector<Statement>;

struct Form {
  const char* text;  // with {0}, {1} and {2} for a, b and c
  void (*run)(Machine& m, const Statement& s);
  int blocks = 0;
  enum Kind : uint8_t { plain, effect, loop, jump } kind = plain;
};

struct Statement {
  const Form* form;
  int a, b, c;
  std::vector<Block> blocks;

  std::function<void()> block(Machine& m, size_t i) const {
    return [&m, &statements = blocks[i]] {
      for (const Statement& statement : statements) statement.form->run(m, statement);
    };
  }
};

using M = Machine&;
using S = const Statement&;

constexpr Form forms[] = {
    {"x{0} = 3 * x{1} + x{2}", [](M m, S s) { m.x[s.a] = 3 * m.x[s.b] + m.x[s.c]; }},
    {"x{0} += 1", [](M m, S s) { m.x[s.a] += 1; }},
    {"x{0} = x{1}", [](M m, S s) { m.x[s.a] = m.x[s.b]; }},
    {"x{0} = {1}", [](M m, S s) { m.x[s.a] = Tensor(s.b); }},
    {"swap(x{0}, x{1})", [](M m, S s) { std::swap(m.x[s.a], m.x[s.b]); }},
    {"swap(v{0}, v{1})", [](M m, S s) { std::swap(m.v[s.a], m.v[s.b]); }},
    {"v{0} = flip(v{1}) + x{2}", [](M m, S s) { m.v[s.a] = flip(m.v[s.b], 0) + m.x[s.c]; }},
    {"v{0}[x{1} % n] = x{2}", [](M m, S s) { m.v[s.a] = m.v[s.a].at(m.x[s.b] % row_size).set(m.x[s.c]); }},
    {"x{0} += v{1}[x{2} % n]", [](M m, S s) { m.x[s.a] += m.v[s.b][m.x[s.c] % row_size]; }},
    {"x{0} ^= sum(v{1})", [](M m, S s) { m.x[s.a] = m.x[s.a] ^ sum(m.v[s.b]); }},
    {"variable[x{0} % n] += x{1}",
     [](M m, S s) { m.variable.assign(m.variable.value().at(m.x[s.a] % row_size).add(m.x[s.b])); }, 0, Form::effect},
    {"variable = exchange(v{0}, variable)",
     [](M m, S s) { m.variable.assign(std::exchange(m.v[s.a], m.variable.value())); }, 0, Form::effect},
    {"list.push_back(x{0})", [](M m, S s) { m.list.push_back(m.x[s.a]); }, 0, Form::effect},
    {"x{0} = list[x{1} % size]", [](M m, S s) { m.x[s.a] = m.list.read(m.x[s.b] % m.list.size()); }, 0, Form::effect},
    {"list[-1] = x{0}", [](M m, S s) { m.list.write(-1, m.x[s.a]); }, 0, Form::effect},
    {"x{0} += sum(list.stack() * x{1})", [](M m, S s) { m.x[s.a] += sum(m.list.stack() * m.x[s.b]); }, 0, Form::effect},
    {"check(x{0} % 23 != 22)", [](M m, S s) { check(m.x[s.a] % 23 != 22, "unlucky"); }, 0, Form::effect},
    {"break_", [](M, S) { break_(); }, 0, Form::jump},
    {"continue_", [](M, S) { continue_(); }, 0, Form::jump},
    {"break_if(x{0} % 3 == {1})", [](M m, S s) { break_if(m.x[s.a] % 3 == s.b); }, 0, Form::jump},
    {"if_(x{0} % 2 == 0) continue_", [](M m, S s) { if_(m.x[s.a] % 2 == 0, [] { continue_(); }); }, 0, Form::jump},
    {"if_(x{0} % 2 == 0)", [](M m, S s) { if_(m.x[s.a] % 2 == 0, s.block(m, 0)); }, 1},
    {"if_(x{0} < x{1})", [](M m, S s) { if_(m.x[s.a] < m.x[s.b], s.block(m, 0), s.block(m, 1)); }, 2},
    {"switch_(x{0} % 4 - 1)",
     [](M m, S s) { switch_(m.x[s.a] % 4 - 1, {s.block(m, 0), s.block(m, 1)}, s.block(m, 2)); }, 3},
    {"for_(0, 2 * {0})", [](M m, S s) { for_(0, 2 * s.a, [&](const Tensor&) { s.block(m, 0)(); }); }, 1, Form::loop},
    {"for_(i, x{0} % 8, {1}, -2) with x{2} += i",
     [](M m, S s) { for_(m.x[s.a] % 8, s.b, -2, [&](const Tensor& i) { m.x[s.c] += i, s.block(m, 0)(); }); }, 1,
     Form::loop},
    {"for_each(x{0}, v{1}[:4])",
     [](M m, S s) { for_each(m.v[s.b](Slice{0, 4}), [&](const Tensor& x) { m.x[s.a] = x, s.block(m, 0)(); }); }, 1,
     Form::loop},
    {"while_(x{0} % 4 != {1}), at most 5 times",
     [](M m, S s) { while_([&] { return m.x[s.a] % 4 != s.b; }, s.block(m, 0), {.max_iterations = 5}); }, 1,
     Form::loop},
};

Tensor row_of(M m, int x) { return m.x[x] % grid_rows; }
Tensor column_of(M m, int x) { return (m.x[x] >> 1) % row_size; }

// Old and new versions of one array, alive in every order.
constexpr Form grid_forms[] = {
    {"g{0} = g{1}", [](M m, S s) { m.g[s.a] = m.g[s.b]; }},
    {"swap(g{0}, g{1})", [](M m, S s) { std::swap(m.g[s.a], m.g[s.b]); }},
    {"g{0} = flip(g{1}) + x{2}", [](M m, S s) { m.g[s.a] = flip(m.g[s.b], 0) + m.x[s.c]; }},
    {"g{0} = g{1} with [at x{2}] = x{0}",
     [](M m, S s) { m.g[s.a] = m.g[s.b].at(row_of(m, s.c), column_of(m, s.c)).set(m.x[s.a]); }},
    {"g{0}[at x{1}] += x{2}",
     [](M m, S s) { m.g[s.a] = m.g[s.a].at(row_of(m, s.b), column_of(m, s.b)).add(m.x[s.c]); }},
    {"g{0} = g{1} with [1, v{2} % n] += v{0}",
     [](M m, S s) { m.g[s.a] = m.g[s.b].at(1, m.v[s.c] % row_size).add(m.v[s.a]); }},
    {"g{0} = g{1} with [2, 1:4] = x{2}", [](M m, S s) { m.g[s.a] = m.g[s.b].at(2, Slice{1, 4}).set(m.x[s.c]); }},
    {"g{0}[row x{1}] = v{2}", [](M m, S s) { m.g[s.a] = m.g[s.a].at(row_of(m, s.b)).set(m.v[s.c]); }},
    {"v{0} = g{1}[row x{2}]", [](M m, S s) { m.v[s.a] = m.g[s.b][row_of(m, s.c)]; }},
    {"g{0}[row x{1}] = v{2} = that row with two changes",
     [](M m, S s) {
       m.v[s.c] = m.g[s.a][row_of(m, s.b)].at(column_of(m, s.c)).set(m.x[s.a]).at(Slice{3, 8, 2}).set(s.b);
       m.g[s.a] = m.g[s.a].at(row_of(m, s.b)).set(m.v[s.c]);
     }},
    {"g{0} = where(x{2} % 2 == 0, g{1}, g{0})",
     [](M m, S s) { m.g[s.a] = where(m.x[s.c] % 2 == 0, m.g[s.b], m.g[s.a]); }},
    {"g{0} = where(x{2} % 3 == 0, g{0}, g{1})",
     [](M m, S s) { m.g[s.a] = where(m.x[s.c] % 3 == 0, m.g[s.a], m.g[s.b]); }},
    {"x{0} += g{1}[at x{2}]", [](M m, S s) { m.x[s.a] += m.g[s.b](row_of(m, s.c), column_of(m, s.c)); }},
    {"x{0} ^= sum(g{1} * g{2})", [](M m, S s) { m.x[s.a] = m.x[s.a] ^ sum(m.g[s.b] * m.g[s.c]); }},
};

struct Mix {
  bool has_effects;
  int grid_percent;
};

Block any_block(Random& random, int depth, bool in_loop, Mix mix) {
  Block block;
  for (const int64_t count = random.between(1, mix.grid_percent > 0 ? 7 : 4); std::ssize(block) < count;) {
    const Form& form = random.percent(mix.grid_percent) ? grid_forms[random.below(std::ssize(grid_forms))]
                                                        : forms[random.below(std::ssize(forms))];
    if ((form.kind == Form::jump && !in_loop) || (form.kind == Form::effect && !mix.has_effects)) continue;
    if (form.blocks > 0 ? depth == 3 : depth == 0 && random.percent(75)) continue;
    block.push_back({&form, random.below(3), random.below(3), random.below(3), {}});
    for (int i = 0; i < form.blocks; ++i) {
      block.back().blocks.push_back(any_block(random, depth + 1, in_loop || form.kind == Form::loop, mix));
    }
  }
  return block;
}

std::string listing(const Block& block, const std::string& indent) {
  std::string text;
  for (const Statement& s : block) {
    text += indent + fmt::format(fmt::runtime(s.form->text), s.a, s.b, s.c);
    for (const Block& inner : s.blocks) text += " {\n" + listing(inner, indent + "  ") + indent + "}";
    text += "\n";
  }
  return text;
}

// Everything that a run leaves behind, as text.
std::string outcome_of(const Statement& program, bool is_mapped, bool is_compiled) {
  const Variable variable(arange(row_size));
  const auto run = [&](const Tensor& x, const Tensor& v) {
    const Tensor g = reshape(arange(grid_rows), {grid_rows, 1}) + v;
    Machine m{{x, x * x, Tensor(1)}, {v, v, zeros_like(v)}, {g, g, g * 3}, variable, TensorArray(Spec{{}, i32})};
    if (!is_mapped) m.list.push_back(x);
    program.block(m, 0)();
    return std::vector{m.x[0],
                       m.x[1],
                       m.x[2],
                       m.v[0],
                       m.v[1],
                       m.v[2],
                       m.g[0],
                       m.g[program.a % 2],
                       is_mapped ? x : m.list.stack() + m.x[0]};
  };
  const auto call = [&](const Tensor& xs, const Tensor& vs) {
    return is_mapped ? vmap(run)(xs, vs) : run(xs[0], vs[0]);
  };
  constexpr int lanes = 11;
  const Tensor xs = arange(lanes) * 7 + program.a, vs = reshape(arange(lanes * row_size) * 5 % 13, {lanes, row_size});
  std::string text;
  const auto describe = [&](const Tensor& tensor) {
    for (const int32_t element : tensor.to_vector<int32_t>()) text += fmt::format("{} ", element);
    text += "\n";
  };
  try {
    for (const Tensor& result : is_compiled ? jit(call)(xs, vs) : call(xs, vs)) describe(result);
  } catch (const CheckError&) {
    text += "a check fails\n";
  }
  describe(variable.value());
  return text;
}

TEST_CASE("random imperative programs do what they do eagerly") {
  const Campaign campaign = Campaign::from_environment();
  for (uint64_t seed = campaign.first; seed < campaign.first + (campaign.programs + 9) / 10; ++seed) {
    Random random(seed);
    const bool is_mapped = random.percent(30);
    const Mix mix{!is_mapped, random.one_of({0, 70})};
    const Statement program{nullptr, random.below(50), 0, 0, {any_block(random, 0, false, mix)}};
    INFO("seed ", seed, std::string(is_mapped ? ", under vmap:\n" : ":\n"), listing(program.blocks[0], ""));
    REQUIRE(outcome_of(program, is_mapped, true) == outcome_of(program, is_mapped, false));
  }
}

}  // namespace
}  // namespace gyre::test
