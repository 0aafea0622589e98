// Random programs over vectors and matrices whose lengths are known only at run time, run eagerly and as bounded code.
// Elements are small whole numbers, so that every dtype and every order of a sum gives the same result.
#include <doctest/doctest.h>
#include <fmt/format.h>
#include <gyre/gyre.h>

#include <array>
#include <atomic>
#include <cstring>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frontend/function/program.h"
#include "frontend/tensor/apply.h"
#include "jit/driver/bounded_code.h"
#include "runtime/graph/specialise.h"
#include "tests/compiler/random_data.h"
#include "tests/fuzz/campaign.h"
#include "tests/fuzz/program.h"

namespace gyre::test::lengths {
namespace {

// Three i32 scalars, three vectors and two matrices.
using Registers = std::vector<Tensor>;

struct Step;
using Steps = std::vector<Step>;

struct View {
  Registers& r;
  const Step& step;

  Tensor& x(int i) const;
  Tensor& v(int i) const;
  Tensor& m(int i) const;
  Registers block(size_t i, Registers from) const;
};

struct Kind {
  const char* text;
  void (*run)(const View& s);
  int blocks = 0;
};

struct Step {
  const Kind* kind;
  std::array<int, 3> picks;
  std::vector<Steps> blocks;
};

Tensor& View::x(int i) const { return r[step.picks[i]]; }
Tensor& View::v(int i) const { return r[3 + step.picks[i]]; }
Tensor& View::m(int i) const { return r[6 + step.picks[i] % 2]; }

Registers View::block(size_t i, Registers from) const {
  for (const Step& each : step.blocks[i]) each.kind->run({from, each});
  return from;
}

Tensor tame(const Tensor& t) { return t % 17; }
Tensor number(const Tensor& t) { return astype(t, i32) % 47 - 8; }
Tensor like(const View& s, const Tensor& t) { return astype(t, s.v(0).dtype()); }
Tensor head(const Tensor& t, const Tensor& other, int axis = 0) { return t[Slice{0, dim(other, axis)}]; }
// Never empty.
Tensor ended(const Tensor& v) { return concatenate({v, ones({1}, v.dtype())}); }
Tensor total(const Tensor& t) { return tame(sum(t)); }

void loop(const View& s, const Tensor& trips) {
  const std::optional<Shape> vector = Shape{any_dim}, matrix = Shape{any_dim, any_dim};
  const auto trip = [&](const Tensor& i, Registers r) {
    r[s.step.picks[1]] = astype(i, i32);
    return s.block(0, std::move(r));
  };
  s.r = for_loop(0, trips, trip, s.r, {.shape_invariants = {{}, {}, {}, vector, vector, vector, matrix, matrix}});
}

// Folds a part of each column into an element of it, and adds to another part.
Tensor by_columns(const View& s, const Tensor& trips) {
  const Tensor row = like(s, tame(arange(20)));
  Tensor grid = tame(outer(row, row + total(s.v(1))));
  const Slice part{s.x(1), s.x(2)}, rest{s.x(1) % 19 + 1};
  for_(0, trips, [&](const Tensor& j) {
    if (s.step.picks[0] != 0) grid = grid.at(0, j).set(tame(matmul(row[rest], grid(rest, j))));
    if (s.step.picks[1] != 0) grid = grid.at(part, j).add(row[part] * total(grid(part, j)));
    if (s.step.picks[2] != 0) grid = grid.at(Slice{}, j).set(tame(grid(Slice{}, j - s.step.picks[2] + 1) * 3));
  });
  return tame(grid);
}

// The text shows the statement, in which an argument 0, 1 or 2 stands for the step's picks.
#define KIND(...) {#__VA_ARGS__, [](const View& s) { __VA_ARGS__; }}

const Kind kinds[] = {
    KIND(s.x(0) = number(s.x(1) * 5 + s.x(2))),
    KIND(s.x(0) = astype(dim(s.v(1), 0), i32) - 1),
    KIND(s.x(0) = number(sum(s.v(1)))),
    KIND(s.x(0) = number(max(ended(s.v(1))) + argmin(ended(s.v(2))))),
    KIND(s.x(0) = number(argmax(s.v(1)) + min(s.v(1)))),
    KIND(s.x(0) = number(any(s.v(1) > 14) + 2 * all(s.m(2) < 16))),
    KIND(s.x(0) = number(s.v(1)[s.x(2) % 3 - 1])),
    KIND(s.x(0) = number(matmul(head(s.v(1), s.v(2)), head(s.v(2), s.v(1))))),
    KIND(s.x(0) = number(sum(s.v(1)[s.v(1) > 6] * 2) + dim(s.v(1)[s.v(1) > 6], 0))),
    KIND(s.x(0) = number(max(s.m(1)[s.m(1) < 15]))),
    KIND(s.v(0) = s.v(1)[Slice{s.x(2)}]),
    KIND(s.v(0) = s.v(1)[Slice{s.x(1), s.x(2)}]),
    KIND(s.v(0) = s.v(1)[Slice{s.x(1) % 8, s.x(1) % 8 + 9}]),
    KIND(s.v(0) = s.v(1)[Slice{s.x(2), {}, -2}]),
    KIND(s.v(0) = s.v(1)[Slice{1, -1, 3}]),
    KIND(s.v(0) = flip(s.v(1))),
    KIND(s.v(0) = roll(s.v(1), s.x(2), 0)),
    KIND(s.v(0) = tame(head(s.v(1), s.v(2)) * head(s.v(2), s.v(1)))),
    KIND(s.v(0) = tame(s.v(1) + ended(s.v(2))[Slice{0, where(s.x(2) > 20, dim(s.v(1), 0), 1)}])),
    KIND(s.v(0) = tame(s.v(1)[Slice{1}] - s.v(1)[Slice{0, -1}])),
    KIND(s.v(0) = tame(s.v(1) - total(s.v(1)))),
    KIND(s.v(0) = tame(cumsum(s.v(1)))),
    KIND(s.v(0) = sort(s.v(1))),
    KIND(s.v(0) = s.v(1)[s.v(1) > like(s, s.x(2) % 17)]),
    KIND(s.v(0) = like(s, flatnonzero(s.v(1) % 3 == 0) % 17)),
    KIND(s.v(0) = like(s, tame(arange(abs(s.x(1)) * 3)))),
    KIND(s.v(0) = like(s, tame(arange(s.x(1), s.x(2), -3)))),
    KIND(s.v(0) = concatenate({s.v(0), like(s, full({2}, s.x(1) % 17))})),
    KIND(s.v(0) = concatenate({s.v(0), s.v(1)[Slice{0, s.x(2) % 7}]})),
    KIND(s.v(0) = concatenate({s.v(1), s.v(2)})[Slice{0, 70}]),
    KIND(s.v(0) = pad(s.v(1), {{2, 1}}, 3)),
    KIND(s.v(0) = ended(s.v(1))[astype(s.v(2), i32) % astype(dim(s.v(1), 0) + 1, i32) - 1]),
    KIND(s.v(0) = take(s.v(1), astype(s.v(2), i32) - 5, 0, OutOfRange::zero)),
    KIND(s.v(0) = take(ended(s.v(1)), astype(s.v(2), i64) - 5, 0, OutOfRange::clamp)),
    KIND(s.v(0) = s.v(1).at(Slice{s.x(1), s.x(2)}).set(total(s.v(2)))),
    KIND(s.v(0) = s.v(0).at(Slice{1}).set(s.v(0)[Slice{0, -1}])),
    KIND(s.v(0) = tame(s.v(1).at(Slice{0, dim(s.v(2), 0)}).add(head(s.v(2), s.v(1))))),
    KIND(s.v(0) = tame(ended(s.v(1)).at(astype(s.v(2), i64) % (dim(s.v(1), 0) + 1)).add(s.v(2)))),
    KIND(s.v(0) = s.v(1).at(s.v(1) > 8).set(s.v(1)[s.v(1) > 8] - 5)),
    KIND(s.v(0) = s.v(1).at(s.v(1) > 8).set(flip(s.v(1)[s.v(1) > 8]))),
    KIND(s.v(0) = tame(sum(s.m(1), 0))),
    KIND(s.v(0) = tame(sum(s.m(1) * s.m(1), 1))),
    KIND(s.v(0) = flatten(s.m(1))[Slice{0, 60}]),
    KIND(s.v(0) = s.m(1)(s.x(2) % 2 - 1, Slice{s.x(1)})),
    KIND(s.v(0) = tame(matmul(s.m(1)(Slice{}, Slice{0, dim(s.v(2), 0)}), head(s.v(2), s.m(1), 1)))),
    KIND(s.v(0) = vmap([&](const Tensor& e) { return total(s.v(2)[Slice{0, astype(e, i32)}]); })(s.v(1))),
    KIND(s.v(0) =
             vmap([&](const Tensor& e) { return total(tile(s.v(2), {3})[Slice{number(e * 3), s.x(2)}]); })(s.v(1))),
    KIND(s.v(0) = vmap([&](const Tensor& e) {
           const Tensor from = astype(e, i32) * s.x(2), part = tile(s.v(2), {3})[Slice{from, from + s.x(1)}];
           return like(s, any(part > 12)) + total(part * part) % 16;
         })(s.v(1))),
    KIND(s.v(0) = vmap([&](const Tensor& row) { return total(row[Slice{s.x(2)}]); })(s.m(1))),
    KIND(s.v(0) = vmap([&](const Tensor& e) { return total(s.v(2) * e); })(like(s, arange(11)))),
    KIND(s.v(0) = scan([](const Tensor& a, const Tensor& e) { return std::pair{tame(a * 3 + e), a}; }, total(s.v(2)),
                       s.v(1), {.reverse = s.step.picks[2] == 0})
                      .second),
    KIND(s.m(0) = tame(outer(s.v(1)[Slice{0, 30}], s.v(2)[Slice{0, 30}]))),
    KIND(s.m(0) = transpose(s.m(1))),
    KIND(s.m(0) = s.m(1)(Slice{s.x(1)}, Slice{0, s.x(2)})),
    KIND(s.m(0) = s.m(1)[sum(s.m(1), 1) % 2 == 0]),
    KIND(s.m(0) = tame(matmul(s.m(1), transpose(s.m(1))))),
    KIND(s.m(0) = tame(cumsum(s.m(1), s.step.picks[2] % 2))),
    KIND(s.m(0) = reshape(s.v(1)[Slice{0, floor_divide(dim(s.v(1), 0), 3) * 3}], {-1, 3})),
    KIND(s.m(0) = reshape(s.m(1), {dim(s.m(1), 1), dim(s.m(1), 0)})),
    KIND(s.m(0) = concatenate({s.m(0), tame(sum(s.m(0), 0, true))})),
    KIND(s.m(0) = concatenate({s.m(0), tame(sum(s.m(0), 1, true))}, 1)),
    KIND(s.m(0) = s.m(1).at(Slice{s.x(1)}, Slice{0, s.x(2)}).set(2)),
    KIND(s.m(0) = tame(s.m(1).at(s.m(1) > 9).add(4))),
    KIND(s.m(0) = like(s, ones({s.x(1) % 9, 5}))),
    KIND(s.m(0) = vmap([&](const Tensor& e) { return tame(s.v(2)[Slice{0, s.x(2)}] + e); })(like(s, arange(3)))),
    KIND(s.m(0) = by_columns(s, 19)),
    KIND(s.m(0) = by_columns(s, s.x(0) % 21)),
    {"x(0) % 4 times, with x(1) the index", [](const View& s) { loop(s, s.x(0) % 4); }, 1},
    {"3 times, with x(1) the index", [](const View& s) { loop(s, 3); }, 1},
    {"if x(0) < x(1)",
     [](const View&
            s) { s.r = cond(s.x(0) < s.x(1), [&] { return s.block(0, s.r); }, [&] { return s.block(1, s.r); }); },
     2},
};

Steps any_steps(Random& random, int depth) {
  constexpr int controls = 3;
  Steps steps;
  for (const int64_t count = random.between(1, 4 - depth); std::ssize(steps) < count;) {
    const int64_t plain = std::ssize(kinds) - controls;
    const Kind& kind = kinds[depth < 2 && random.percent(12) ? plain + random.below(controls) : random.below(plain)];
    steps.push_back({&kind, {random.below(3), random.below(3), random.below(3)}, {}});
    for (int i = 0; i < kind.blocks; ++i) steps.back().blocks.push_back(any_steps(random, depth + 1));
  }
  return steps;
}

std::string listing(const Steps& steps, const std::string& indent) {
  std::string text;
  for (const auto& [kind, picks, blocks] : steps) {
    text += fmt::format("{}{} with {}, {}, {}", indent, kind->text, picks[0], picks[1], picks[2]);
    for (const Steps& block : blocks) text += " {\n" + listing(block, indent + "  ") + indent + "}";
    text += "\n";
  }
  return text;
}

// An open axis has a length of 2 or more. Shorter ones come of the programs' slices.
Registers any_arguments(Random& random, DType dtype, const Registers& earlier, const compiler::OpenAxes& open) {
  Registers arguments;
  for (size_t i = 0; i < 8; ++i) {
    Shape shape;
    for (size_t axis = 0; axis < i / 3; ++axis) {
      const bool is_kept = !earlier.empty() && open.inputs[i][axis] == compiler::no_length;
      shape.push_back(is_kept ? earlier[i].shape()[axis] : random.between(2, i < 6 ? 70 : 20));
    }
    const rt::Array array =
        i < 3 ? whole_numbers(random, {shape, i32}, -8, 38) : whole_numbers(random, {shape, dtype}, 0, 16);
    arguments.push_back(frontend::from_array(array));
  }
  return arguments;
}

void check_program(uint64_t seed) {
  Random random(seed);
  const Step program{nullptr, {}, {any_steps(random, 0)}};
  INFO("seed ", seed, ":\n", listing(program.blocks[0], ""));
  const auto run = [&](Registers registers) { return View{registers, program}.block(0, registers); };
  const DType dtype = random.one_of({i32, i64, f32, f64});
  Registers arguments = any_arguments(random, dtype, {}, {});

  // It is traced with no size known, which compiles nothing.
  compiler::OpenAxes open;
  std::vector<Spec> unknown, types;
  const int open_percent = random.one_of({0, 50, 100});
  for (const Tensor& argument : arguments) {
    Spec &none = unknown.emplace_back(argument.spec()), &some = types.emplace_back(argument.spec());
    compiler::LengthSlots& slots = open.inputs.emplace_back(argument.rank(), compiler::no_length);
    for (int axis = 0; axis < argument.rank(); ++axis) {
      none.shape[axis] = any_dim;
      if (!random.percent(open_percent)) continue;
      slots[axis] = static_cast<int>(open.first_lengths.size());
      open.first_lengths.push_back(std::exchange(some.shape[axis], any_dim));
    }
  }
  rt::Graph graph;
  try {
    graph = rt::specialise(internal_graph(jit(run).concrete(unknown).graph()), types);
  } catch (const ShapeError&) {
    return;  // known shapes must agree between branches, and make sense in one that is not taken
  }
  const Program settings = generate(seed, 1);
  const compiler::BoundedCode code(graph, open, settings.options, std::make_shared<std::atomic<int64_t>>(),
                                   random.percent(40));

  for (int call = 0; call < 4; ++call, arguments = any_arguments(random, dtype, arguments, open)) {
    CAPTURE(call);
    Registers expected;
    try {
      expected = run(arguments);
    } catch (const ShapeError&) {  // NOLINT(bugprone-empty-catch): there is no result to expect
    } catch (const IndexError&) {  // NOLINT(bugprone-empty-catch)
    }

    std::list<GuardedMemory> memory;
    rt::Arrays inputs;
    for (const Tensor& argument : arguments) {
      const size_t bytes = rt::byte_size(argument.spec());
      std::memcpy(memory.emplace_back(bytes, size_of(argument.dtype()), settings.placement).data(), argument.raw_data(),
                  bytes);
      memory.back().make_read_only();
      inputs.push_back(rt::Array::borrow(memory.back().data(), argument.spec()));
    }
    GuardedArenas arenas(settings.placement);
    try {
      // A fault whose result is unused may be dropped.
      const rt::Arrays got = code.run(inputs, {});
      for (size_t i = 0; i < expected.size(); ++i) {
        CAPTURE(i);
        REQUIRE(difference(frontend::to_array(expected[i]), got[i], Match::value) == "");
      }
    } catch (const Error& error) {
      const bool is_fault =
          dynamic_cast<const ShapeError*>(&error) != nullptr || dynamic_cast<const IndexError*>(&error) != nullptr;
      REQUIRE_MESSAGE((is_fault && expected.empty()), std::string(error.what()));
    }
    REQUIRE(arenas.have_clean_margins());
  }
}

TEST_CASE("random programs with run-time lengths do what they do eagerly") {
  const Campaign campaign = Campaign::from_environment();
  for (uint64_t seed = campaign.first; seed < campaign.first + (campaign.programs + 9) / 10; ++seed)
    check_program(seed);
}

TEST_CASE("a map over no rows reads nothing ahead of them") { check_program(3005727); }

}  // namespace
}  // namespace gyre::test::lengths
