// Random nests of loops, branches, breaks and continues, run as plain C++ and through Gyre.
#include <array>
#include <random>

#include "tests/frontend/support.h"

namespace {

constexpr int variable_count = 4;
constexpr int32_t modulus = 101;

struct Statement {
  enum Kind { assign, scoped, branch, choice, counted, conditional, unrolled, break_if, break_, continue_ };
  Kind kind;
  int a, b, c;  // variables
  int32_t constant;
  std::vector<std::vector<Statement>> blocks;
};
using Statements = std::vector<Statement>;

Statements random_block(std::mt19937& random, int depth, bool in_loop) {
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  Statements block;
  for (int left = 1 + below(3); left > 0; --left) {
    auto kind = static_cast<Statement::Kind>(below(in_loop ? Statement::continue_ + 1 : Statement::break_if));
    if (below(4) == 0 || (depth == 0 && kind < Statement::break_if)) kind = Statement::assign;
    Statement statement{kind, below(variable_count), below(variable_count), below(variable_count), below(modulus)};
    const bool is_loop = kind >= Statement::counted && kind <= Statement::unrolled;
    const int blocks[] = {0, 1, 2, 3, 1, 1, 1, 0, 0, 0};
    for (int i = 0; i < blocks[kind]; ++i)
      statement.blocks.push_back(random_block(random, depth - 1, in_loop || is_loop));
    block.push_back(std::move(statement));
  }
  return block;
}

enum class Flow { onward, broke, continued };

Flow run_plain(const Statements& block, std::array<int32_t*, variable_count> v) {
  for (const Statement& s : block) {
    Flow flow = Flow::onward;
    const auto breaks = [&] { return run_plain(s.blocks[0], v) == Flow::broke; };
    switch (s.kind) {
      case Statement::assign:
        *v[s.a] = (*v[s.b] * 3 + *v[s.c] + s.constant) % modulus;
        break;
      case Statement::scoped: {
        int32_t local = *v[s.b];
        auto inner = v;
        inner[s.a] = &local;
        flow = run_plain(s.blocks[0], inner);
        if (flow == Flow::onward) *v[s.c] = local;
        break;
      }
      case Statement::branch:
        flow = run_plain(s.blocks[*v[s.a] < s.constant ? 0 : 1], v);
        break;
      case Statement::choice:
        flow = run_plain(s.blocks[std::min(*v[s.a] % 4, 2)], v);
        break;
      case Statement::counted:
        for (int32_t i = 0, stop = *v[s.a] % 4; i < stop; ++i) {
          *v[s.b] = (*v[s.b] + i) % modulus;
          if (breaks()) break;
        }
        break;
      case Statement::conditional:
        for (int trip = 0; trip < 3 && *v[s.a] % 4 != 0 && !breaks();) ++trip;
        break;
      case Statement::unrolled:
        for (int trip = 0; trip < 2 && !breaks();) ++trip;
        break;
      case Statement::break_if:
        if (*v[s.a] % 3 == 0) flow = Flow::broke;
        break;
      case Statement::break_:
        return Flow::broke;
      case Statement::continue_:
        return Flow::continued;
    }
    if (flow != Flow::onward) return flow;
  }
  return Flow::onward;
}

void run_gyre(const Statements& block, std::array<Tensor*, variable_count> v) {
  for (const Statement& s : block) {
    const auto body = [&](int i) { return [&, i] { run_gyre(s.blocks[i], v); }; };
    switch (s.kind) {
      case Statement::assign:
        *v[s.a] = (*v[s.b] * 3 + *v[s.c] + s.constant) % modulus;
        break;
      case Statement::scoped: {
        Tensor local = *v[s.b];
        auto inner = v;
        inner[s.a] = &local;
        run_gyre(s.blocks[0], inner);
        *v[s.c] = local;
        break;
      }
      case Statement::branch:
        if_(*v[s.a] < s.constant, body(0), body(1));
        break;
      case Statement::choice:
        switch_(*v[s.a] % 4, {body(0), body(1)}, body(2));
        break;
      case Statement::counted:
        for_(0, *v[s.a] % 4, [&](Tensor i) {
          *v[s.b] = (*v[s.b] + i) % modulus;
          body(0)();
        });
        break;
      case Statement::conditional:
        while_([&] { return *v[s.a] % 4 != 0; }, body(0), {.max_iterations = 3});
        break;
      case Statement::unrolled:
        while_([trip = 0]() mutable { return trip++ < 2; }, body(0));
        break;
      case Statement::break_if:
        break_if(*v[s.a] % 3 == 0);
        break;
      case Statement::break_:
        break_();
      case Statement::continue_:
        continue_();
    }
  }
}

}  // namespace

TEST_CASE("random nests agree with plain C++") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const Statements program = random_block(random, 4, false);
    const Unary eager = [&](Tensor start) {
      // The last starts as a constant, which the trace must not take for its value on every trip.
      std::vector<Tensor> v = {start[0], start[1], start[2], 1};
      run_gyre(program, {&v[0], &v[1], &v[2], &v[3]});
      return stack(v);
    };
    const auto compiled = jit(eager);
    for (int round = 0; round < 4; ++round) {
      std::vector<int32_t> v(variable_count, 1);
      std::generate_n(v.begin(), 3, [&] { return random() % modulus; });
      const Tensor start = ints(v);
      run_plain(program, {&v[0], &v[1], &v[2], &v[3]});
      REQUIRE(text_of(eager(start)) == text_of(ints(v)));
      REQUIRE(text_of(compiled(start)) == text_of(ints(v)));
    }
  }
}
