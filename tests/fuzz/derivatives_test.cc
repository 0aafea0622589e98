// Random f64 programs through the public API. Forward mode must agree with reverse mode by the dot-product identity,
// both with finite differences, and compiled code with the interpreter.
#include <doctest/doctest.h>
#include <gyre/gyre.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "tests/compiler/differential.h"
#include "tests/fuzz/campaign.h"

namespace gyre::test::derivatives {
namespace {

constexpr int registers = 3;
using Registers = std::array<Tensor, registers>;

// Each keeps its values within a few units, however often it is repeated.
enum class Kind : uint8_t {
  smooth,
  product,
  quotient,
  guarded,
  extreme,
  reduce,
  outer,
  shift,
  gather,
  scatter,
  element,
  prefix,
  mask,
  sorted,
  increment,
  missing,
  normalised,
  ruled,
  triangle,
  substituted,  // from here, they change a part of their register
  swept,
  patched,
  counted,
  ragged,
  converging,
  branch,
  scanned,
  mapped,
  listed,
  checkpointed,
  count
};

struct Statement {
  Kind kind;
  int to, a, b;
  int64_t number;
  std::vector<Statement> inner;
};

std::vector<Statement> random_statements(std::mt19937_64& random, int depth, bool in_place) {
  std::vector<Statement> block;
  for (uint64_t left = 1 + random() % (depth == 2 ? 4 : 2); left > 0; --left) {
    auto kind = static_cast<Kind>(random() % static_cast<uint64_t>(depth == 0 ? Kind::counted : Kind::count));
    if (in_place && kind < Kind::substituted) {
      const uint64_t choices = depth == 0 ? 3 : 7;  // up to the branch
      kind = static_cast<Kind>(static_cast<uint64_t>(Kind::substituted) + random() % choices);
    }
    const auto pick = [&] { return static_cast<int>(random() % registers); };
    Statement statement{kind, pick(), pick(), pick(), static_cast<int64_t>(random() % 60), {}};
    if (kind >= Kind::substituted && kind < Kind::counted) statement.a = statement.to;
    if (kind >= Kind::counted) statement.inner = random_statements(random, depth - 1, in_place);
    block.push_back(std::move(statement));
  }
  return block;
}

// `at` is an i64 position that changes from trip to trip.
Tensor evaluate(const Statement& s, const Tensor& a, const Tensor& b, const Tensor& at) {
  const int64_t size = a.shape()[0];
  const Tensor indices = (arange(size, i64) * s.number + at) % (2 * size) - size;
  switch (s.kind) {
    case Kind::smooth:
      return s.number % 2 == 0 ? sin(a - b) + sigmoid(b) : erf(a) * log1p(exp(-square(b)));
    case Kind::product:
      return tanh(a * b[at]) + 0.5 * cos(b);
    case Kind::quotient:
      return atan2(a, 1.5 + cos(b)) / (1 + square(b));
    case Kind::guarded:
      return where(a > 0.137, sqrt(a), sin(b));
    case Kind::extreme:
      return maximum(a, b - 0.213) - 0.5 * max(b);
    case Kind::reduce:
      return sin(cumsum(a, 0) + prod(cos(b)));
    case Kind::outer:
      return tanh(matmul(sin(expand_dims(a, 1) - b), b));
    case Kind::shift:
      return roll(a, s.number).at(Slice{1}).add(sin(b(Slice{0, -1}))) * 0.5;
    case Kind::gather:
      return a[indices] * cos(b);
    case Kind::scatter:
      return s.number % 2 == 0 ? a.at(indices).set(sin(b)) : sin(a.at(indices).add(b));
    case Kind::element:
      return a.at(at).set(sin(a[at - 1] * b[at]));
    case Kind::prefix:
      return sin(a + sum(tanh(a(Slice{0, at})) * b(Slice{0, at})));
    case Kind::mask:
      return a.at(b > 0.137).set(sin(b[b > 0.137]));
    case Kind::increment:
      return a.at(at).set(a[at] - sin(a[at]) * cos(b[at - 1]));
    case Kind::missing: {
      const Tensor is_missing = arange(size) == s.number % size;
      const Tensor data = sin(reshape(arange(size * size, f64), {size, size})).at(s.number % size, -1).set(NAN);
      return where(is_missing, b, tanh(matmul(data, a)));
    }
    case Kind::normalised:
      return softmax(a * b, 0) - 0.5 * b;
    case Kind::ruled:
      if (s.number % 4 == 0 && size <= 5) return linalg::solve(sin(expand_dims(a, 1) - b) + 6 * eye(size, f64), b);
      return custom_jvp([](Tensor x) { return sin(x); },
                        [](Tensor x, Tensor, Tensor dx) { return dx * cos(x); })(a - b);
    case Kind::triangle:
      return sin(a + sum(sin(expand_dims(a(Slice{0, at}), 1) * (s.number % 2 == 0 ? b : b(Slice{at})))));
    case Kind::substituted:
      return a.at(at).set(sin(b[at] + (s.number % 2 == 0 ? sum(a * b) : matmul(a(Slice{0, at}), b(Slice{0, at})))));
    case Kind::swept:
      return a.at(Slice{0, at}).set(sin(a(Slice{1, at + 1}) * a(Slice{0, at}) + b[at]));
    case Kind::patched: {
      const Tensor twice = indices(Slice{0, 2}), change = 0.1 * sin(sum(cos(a) * b));
      return s.number % 3 == 0   ? a.at(Slice{0, 1}).set(change)
             : s.number % 3 == 1 ? a.at(twice).set(change)
                                 : a.at(twice).add(change);
    }
    default:
      return sort(a) * cos(b);
  }
}

void run(const std::vector<Statement>& block, Registers& r, const Tensor& at) {
  for (const Statement& s : block) {
    const int64_t size = r[0].shape()[0];
    const auto inner = [&](Registers copy, const Tensor& i) {
      run(s.inner, copy, i % size);
      return copy;
    };
    switch (s.kind) {
      case Kind::counted:
      case Kind::ragged:
        for_(int64_t{0}, s.kind == Kind::counted ? Tensor(s.number % 4) : at % 4,
             [&](const Tensor& i) { run(s.inner, r, i % size); });
        break;
      case Kind::converging:
        for_(int64_t{0}, int64_t{3}, [&](const Tensor& i) {
          break_if(r[s.a][at] > 0.613);
          run(s.inner, r, i % size);
        });
        break;
      case Kind::branch:
        if_(
            r[s.a][at] > 0.137, [&] { run(s.inner, r, at); },
            [&] {
              if (s.number % 2 == 0) r[s.to] = cos(r[s.b]);
            });
        break;
      case Kind::scanned: {
        const auto step = [&](const Registers& state, const Tensor& i) {
          return std::pair{inner(state, i), state[s.a]};
        };
        const auto [last, rows] = scan(step, r, arange(2, i64), {.reverse = s.number % 2 == 0});
        for (int k = 0; k < registers; ++k) r[k] = k == s.to ? sin(rows[0] - 2 * rows[1]) : last[k];
        break;
      }
      case Kind::mapped: {
        const auto each = [&](const Tensor& x, const Tensor& i) {
          return inner({r[0] * cos(x), r[1], r[2]}, i)[s.b][i];
        };
        r[s.to] = vmap(each)(r[s.a], arange(size, i64));
        break;
      }
      case Kind::listed: {
        const TensorArray list(r[0].spec());
        list.push_back(r[s.a]);
        run(s.inner, r, at);
        list.push_back(r[s.b]);
        list.write(at % 2, sin(list.read(-1) - r[0]));
        r[s.to] = mean(list.stack(), 0);
        break;
      }
      case Kind::checkpointed:
        r = checkpoint(inner)(r, at);
        break;
      default:
        r[s.to] = evaluate(s, r[s.a], r[s.b], at);
    }
  }
}

double largest(const Tensor& x) { return max(abs(x)).item<double>(); }

// Gives whether finite differences could judge.
bool check_program(uint64_t seed) {
  std::mt19937_64 random(seed);
  // A third update registers that are long enough to be rewound.
  const bool in_place = seed % 3 == 0;
  const int64_t size = in_place ? 19 : std::array{1, 2, 3, 5, 9, 18}[random() % 6];
  const std::vector<Statement> program = random_statements(random, 2, in_place);
  const auto numbers = [&] {
    std::vector<double> values(registers * size);
    for (double& value : values) value = static_cast<double>(random() >> 11) * 0x1p-52 - 1;
    return tensor<double>({registers, size}, values);
  };
  const Tensor x = numbers(), direction = numbers(), weights = numbers();
  const auto first_order = [&](const Tensor& input) {
    Registers r = {input[0], input[1], input[2]};
    run(program, r, argmax(weights[0]));
    return stack({r[0], r[1], r[2]});
  };
  // Every eighth program is itself a gradient.
  const std::function<Tensor(Tensor)> fn = [&](const Tensor& input) {
    return seed % 8 == 7 ? grad([&](const Tensor& at) { return sum(first_order(at) * weights); })(input)
                         : first_order(input);
  };
  const std::function<Tensor(Tensor)> all_three = [&](const Tensor& at) {
    const auto [y, pullback] = vjp(fn, at);
    return stack({y, jvp(fn, at, direction).second, pullback(weights)});
  };

  const Tensor interpreted = all_three(x), tangent = interpreted[1], cotangent = interpreted[2];
  const double scale = 1 + largest(tangent) + largest(cotangent);
  CHECK(largest(sum(tangent * weights) - sum(cotangent * direction)) < 1e-10 * scale);
  // Another eighth is compiled as one of a batch, whose other elements take other trips.
  const bool is_batched = seed % 8 == 3;
  const GuardedArenas arenas(seed % 5 == 0 ? Placement::against_end : Placement::against_start);
  const auto compiled = jit(is_batched ? std::function<Tensor(Tensor)>(vmap(all_three)) : all_three);
  const auto run_at = [&](const Tensor& at) {
    return is_batched ? compiled(stack({direction, weights, at, -weights, -direction}))[2] : compiled(at);
  };
  CHECK(largest(run_at(x) - interpreted) < 1e-9 * scale * scale);

  // A step that crosses a jump or a kink shows in the two sides' slopes.
  constexpr double step = 1e-6;
  const Tensor y = interpreted[0], ahead = (run_at(x + step * direction)[0] - y) / step,
               behind = (y - run_at(x - step * direction)[0]) / step;
  CHECK(largest(y - fn(x)) < 1e-9 * scale * scale);
  if (largest(ahead - behind) > 1e-4 * scale) return false;
  CHECK(largest((ahead + behind) / 2 - tangent) < 1e-4 * scale);
  return true;
}

}  // namespace

TEST_CASE("a tape of no blocks reads nothing ahead of them") {
  for (const uint64_t seed : {11623, 26326}) check_program(seed);
}

TEST_CASE("random programs have the right derivatives") {
  const Campaign campaign = Campaign::from_environment();
  const uint64_t programs = std::max<uint64_t>(campaign.programs / 40, 10);
  uint64_t judged = 0;
  for (uint64_t seed = campaign.first; seed < campaign.first + programs; ++seed) {
    CAPTURE(seed);
    CHECK_NOTHROW(judged += check_program(seed) ? 1 : 0);
  }
  MESSAGE(programs, " programs, of which finite differences judged ", judged);
  CHECK(judged >= programs * 9 / 10);
}

}  // namespace gyre::test::derivatives
