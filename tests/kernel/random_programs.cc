// Compiled programs against evaluated ones: each operation alone, and then random nests of them.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>

#include "tests/kernel/harness.h"
#include "tests/kernel/program.h"

namespace gyre::kir::testing {
namespace {

using Statements = std::vector<Statement>;

class Generator {
 public:
  explicit Generator(uint64_t seed) : random(seed) {}

  // The operation several times over, with its operands in memory, in registers and constant.
  // Half way through, ballast takes the first sixteen vector registers, since x86 encodes the others differently.
  Program exercise(const Operation& operation, int times) {
    std::vector<Variable> ballast;
    for (int i = 0; i < times; ++i) {
      if (i > 0 && i == times / 2 && host().vector_registers > 16) {
        while (ballast.size() < 16) ballast.push_back(fresh(program_.body, f32, INT32_MAX));
      }
      std::vector<Variable> operands(operation.operands.size());
      for (size_t k = 0; k < operands.size(); ++k) operands[k] = fresh(program_.body, operation.operands[k], 3);
      put_out(program_.body, apply(program_.body, operation, operands));
      for (Variable operand : operands) {
        if (one_in(3)) put_out(program_.body, operand);
      }
    }
    for (Variable variable : ballast) put_out(program_.body, variable);
    return program_;
  }

  // Few types make for high pressure and long chains.
  Program nest() {
    std::vector<Type> types = all_types(host());
    std::ranges::shuffle(types, random);
    types.resize(1 + below(one_in(4) ? types.size() : 3));
    types.insert(types.end(), {i64, {Elem::mask32}});
    auto is_chosen = [&](Type type) { return std::ranges::count(types, type) > 0; };
    const bool fails = one_in(8);
    for (const Operation& operation : all_operations()) {
      if (is_chosen(operation.result) && std::ranges::all_of(operation.operands, is_chosen) &&
          (fails || !operation.may_fail)) {
        operations_.push_back(&operation);
      }
    }
    width_ = 2 + below(one_in(3) ? 40 : 8);
    fill(program_.body, 0);
    put_out_some(program_.body, 0);
    return program_;
  }

  std::mt19937_64 random;

 private:
  using Kind = Statement::Kind;

  size_t below(size_t bound) { return random() % bound; }
  bool one_in(size_t odds) { return below(odds) == 0; }
  Type some_type() { return operations_[below(operations_.size())]->result; }
  Variable declare(Type type) { return visible_.emplace_back(program_.add_variable(type)); }

  Variable fresh(Statements& body, Type type, int constant_odds) {
    return body
        .emplace_back(Statement{.kind = one_in(constant_odds) ? Kind::constant : Kind::input,
                                .variable = declare(type),
                                .lanes = random_lanes(type, random)})
        .variable;
  }

  Variable pick(Statements& body, Type type) {
    const size_t reach = one_in(2) ? 6 : visible_.size();
    for (int attempt = 0; attempt < 12 && !visible_.empty() && !one_in(12); ++attempt) {
      const Variable variable = visible_[visible_.size() - 1 - below(std::min(reach, visible_.size()))];
      if (program_.types[variable] == type) return variable;
    }
    return fresh(body, type, 2);
  }

  Variable apply(Statements& body, const Operation& operation, const std::vector<Variable>& operands) {
    return body
        .emplace_back(Statement{.kind = Kind::operation,
                                .variable = declare(operation.result),
                                .operation = &operation,
                                .operands = operands})
        .variable;
  }

  static void put_out(Statements& body, Variable variable) {
    body.push_back({.kind = Kind::output, .variable = variable});
  }

  void put_out_some(Statements& body, size_t from) {
    for (size_t i = from; i < visible_.size(); ++i) {
      if (one_in(3)) put_out(body, visible_[i]);
    }
  }

  void fill(Statements& body, int depth) {
    for (size_t left = depth == 0 ? 10 + below(30) : below(12); left > 0; --left) {
      if (depth < 3 && one_in(8)) {
        one_in(2)                    ? loop(body, depth + 1)
        : one_in(6) && !is_parallel_ ? parallel(body, depth + 1)
                                     : branch(body, depth + 1);
        continue;
      }
      const Operation& operation = *operations_[below(operations_.size())];
      std::vector<Variable> operands(operation.operands.size());
      for (size_t i = 0; i < operands.size(); ++i) operands[i] = pick(body, operation.operands[i]);
      apply(body, operation, operands);
    }
  }

  void loop(Statements& body, int depth) {
    Statement s{.kind = Kind::loop, .merges = std::vector<Statement::Merge>(below(width_))};
    for (auto& carry : s.merges) carry.first = pick(body, some_type());
    for (auto& carry : s.merges) carry.result = declare(program_.types[carry.first]);
    auto choose_nexts = [&] {
      for (auto& carry : s.merges) carry.second = pick(s.body, program_.types[carry.first]);
    };
    const bool tests_at_bottom = one_in(2);
    const size_t exits = 1 + below(one_in(2) ? 1 : 3), counted = below(exits);
    size_t surviving = 0;
    for (size_t i = 0; i < exits; ++i) {
      fill(s.body, depth);
      if (tests_at_bottom && i + 1 == exits) choose_nexts();
      const Variable mask = i == counted ? -1 : pick(s.body, {Elem::mask32});
      s.body.push_back(
          {.kind = Kind::exit, .variable = mask, .trips = i == counted ? 1 + static_cast<int>(below(4)) : 0});
      if (i == 0) surviving = visible_.size();
    }
    if (!tests_at_bottom) {
      fill(s.body, depth);
      put_out_some(s.body, surviving);
      choose_nexts();
    }
    visible_.resize(surviving);
    body.push_back(std::move(s));
  }

  void branch(Statements& body, int depth) {
    Statement s{.kind = Kind::branch,
                .variable = pick(body, {Elem::mask32}),
                .merges = std::vector<Statement::Merge>(below(width_)),
                .is_rare = one_in(3)};
    const size_t outside = visible_.size();
    fill(s.body, depth);
    for (auto& phi : s.merges) phi.first = pick(s.body, some_type());
    put_out_some(s.body, outside);
    visible_.resize(outside);
    if (one_in(2)) fill(s.second_arm, depth);
    for (auto& phi : s.merges) phi.second = pick(s.second_arm, program_.types[phi.first]);
    visible_.resize(outside);
    for (auto& phi : s.merges) phi.result = declare(program_.types[phi.first]);
    body.push_back(std::move(s));
  }

  void parallel(Statements& body, int depth) {
    Statement s{.kind = Kind::parallel};
    const size_t outside = visible_.size();
    is_parallel_ = true;
    fill(s.body, depth);
    is_parallel_ = false;
    put_out_some(s.body, outside);
    visible_.resize(outside);
    body.push_back(std::move(s));
  }

  Program program_;
  std::vector<const Operation*> operations_;
  std::vector<Variable> visible_;
  size_t width_ = 0;
  bool is_parallel_ = false;
};

}  // namespace

TEST_CASE("every operation at every type agrees with scalar code") {
  uint64_t seed = 0;
  for (const Operation& operation : all_operations()) {
    for (int round = 0; round < (operation.may_fail ? 24 : 1); ++round) {
      Generator generator(++seed);
      const std::string problem =
          disagreement(generator.exercise(operation, operation.may_fail ? 1 : 24), host(), generator.random);
      INFO(operation.name, ": ", problem);
      REQUIRE(problem.empty());
    }
  }
}

TEST_CASE("random programs agree with their evaluation, however few the registers") {
  const char* setting = std::getenv("GYRE_FUZZ_PROGRAMS");
  const uint64_t count = setting != nullptr ? std::strtoull(setting, nullptr, 10) : 600;
  for (uint64_t seed = 0; seed < count; ++seed) {
    Generator generator(seed);
    compiler::Target target = host();
    if (seed % 3 != 0) {
      target.general_registers = compiler::min_registers + static_cast<int>(seed % 4);
      target.vector_registers = compiler::min_registers + static_cast<int>(seed % 5);
      target.mask_registers = std::min(target.mask_registers, target.vector_registers);
    }
    INFO("seed ", seed);
    const std::string problem = disagreement(generator.nest(), target, generator.random);
    INFO(problem);
    REQUIRE(problem.empty());
  }
}

}  // namespace gyre::kir::testing
