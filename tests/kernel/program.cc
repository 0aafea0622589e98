#include "tests/kernel/program.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "tests/kernel/harness.h"

namespace gyre::kir::testing {
namespace {

using Kind = Statement::Kind;
using Cell = std::array<uint8_t, 64>;

// A mask is kept as integers.
Type type_in_memory(Type type) { return {is_mask(type.elem) ? integer_like(type.elem) : type.elem, type.lanes}; }

void write_lanes(uint8_t* to, const Lanes& lanes) {
  const int width = bytes_of(lanes.type.elem);
  for (int lane = 0; lane < lanes.type.lanes; ++lane) std::memcpy(to + lane * width, &lanes.bits[lane], width);
}

// Where the first difference is, or -1. All NaNs are alike.
int first_difference(Elem elem, const uint8_t* a, const uint8_t* b, int bytes) {
  for (int at = 0; at < bytes; at += bytes_of(elem)) {
    Lanes pair{{elem, 2}};
    std::memcpy(&pair.bits[0], a + at, bytes_of(elem));
    std::memcpy(&pair.bits[1], b + at, bytes_of(elem));
    if (pair.bits[0] != pair.bits[1] &&
        !(is_float(elem) && std::isnan(real_in(pair, 0)) && std::isnan(real_in(pair, 1))))
      return at;
  }
  return -1;
}

struct Evaluator {
  Memory& memory;
  std::vector<Lanes> values;
  std::vector<Cell> outputs;

  // Returns whether it took an exit.
  bool run(const std::vector<Statement>& body, int trip = 0) {
    for (const Statement& s : body) {
      if (s.kind == Kind::exit && (s.trips > 0 ? trip == s.trips : values[s.variable].bits[0] != 0)) return true;
      if (s.kind == Kind::constant || s.kind == Kind::input) values[s.variable] = s.lanes;
      if (s.kind == Kind::output) write_lanes(outputs[s.variable].data(), values[s.variable]);
      if (s.kind == Kind::parallel) run(s.body);
      if (s.kind == Kind::operation) {
        std::vector<Lanes> operands(s.operands.size());
        for (size_t i = 0; i < operands.size(); ++i) operands[i] = values[s.operands[i]];
        values[s.variable] = s.operation->evaluate(memory, operands);
      } else if (s.kind == Kind::loop) {
        merge(s, true);
        for (int inner_trip = 1; !run(s.body, inner_trip); ++inner_trip) merge(s, false);
      } else if (s.kind == Kind::branch) {
        const bool holds = values[s.variable].bits[0] != 0;
        run(holds ? s.body : s.second_arm);
        merge(s, holds);
      }
    }
    return false;
  }

  void merge(const Statement& s, bool takes_first) {
    std::vector<Lanes> taken(s.merges.size());
    for (size_t i = 0; i < taken.size(); ++i) taken[i] = values[takes_first ? s.merges[i].first : s.merges[i].second];
    for (size_t i = 0; i < taken.size(); ++i) values[s.merges[i].result] = taken[i];
  }
};

// Behind the Memory in its argument, the function finds a pointer to its inputs and one to its outputs.
struct Emission {
  Builder b;
  std::vector<Value> values;
  std::vector<Cell> inputs;

  Address cell(int table, Variable variable) {
    return {b.load_fixed(i64, {b.argument(), static_cast<int64_t>(sizeof(Memory)) + 8 * table}),
            static_cast<int64_t>(sizeof(Cell)) * variable};
  }

  void emit(const std::vector<Statement>& body, Value trip = Value::none) {
    for (const Statement& s : body) {
      if (s.kind == Kind::constant) {
        values[s.variable] = b.lanes(s.lanes.type, std::bit_cast<LaneBits>(s.lanes.bits));
      } else if (s.kind == Kind::input) {
        write_lanes(inputs[s.variable].data(), s.lanes);
        values[s.variable] = b.convert(b.load(type_in_memory(s.lanes.type), cell(0, s.variable)), s.lanes.type.elem);
      } else if (s.kind == Kind::operation) {
        std::vector<Value> operands(s.operands.size());
        for (size_t i = 0; i < operands.size(); ++i) operands[i] = values[s.operands[i]];
        values[s.variable] = b.convert(s.operation->build(b, operands), s.operation->result.elem);
      } else if (s.kind == Kind::output) {
        const Value value = values[s.variable];
        b.store(cell(1, s.variable), b.convert(value, type_in_memory(b.type(value)).elem));
      } else if (s.kind == Kind::exit) {
        b.exit_if(s.trips > 0 ? b.compare(Compare::equal, trip, b.integer(i64, s.trips)) : values[s.variable]);
      } else if (s.kind == Kind::parallel) {
        b.begin_parallel(1);
        emit(s.body);
        b.end_parallel(0);
      } else {
        s.kind == Kind::loop ? emit_loop(s) : emit_branch(s);
      }
    }
  }

  void emit_loop(const Statement& s) {
    b.begin_loop();
    const Value done = b.carry(b.integer(i64, 0)), trip = b.binary(Binary::add, done, b.integer(i64, 1));
    b.set_next(done, trip);
    for (const auto& merge : s.merges) values[merge.result] = b.carry(values[merge.first]);
    emit(s.body, trip);
    for (const auto& merge : s.merges) b.set_next(values[merge.result], values[merge.second]);
    b.end_loop();
  }

  void emit_branch(const Statement& s) {
    Values firsts, seconds;
    b.begin_if(values[s.variable], s.is_rare);
    emit(s.body);
    for (const auto& merge : s.merges) firsts.push_back(values[merge.first]);
    b.begin_else(firsts);
    emit(s.second_arm);
    for (const auto& merge : s.merges) seconds.push_back(values[merge.second]);
    const Values results = b.end_if(seconds);
    for (size_t i = 0; i < results.size(); ++i)
      values[s.merges[i].result] = b.convert(results[i], b.type(firsts[i]).elem);
  }
};

}  // namespace

Variable Program::add_variable(Type type) {
  types.push_back(type);
  return static_cast<Variable>(types.size()) - 1;
}

Lanes random_lanes(Type type, std::mt19937_64& random) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr std::array reals = {0.0,
                                -0.0,
                                1.0,
                                -1.0,
                                0.5,
                                -2.5,
                                1e-40,
                                3e9,
                                -1e18,
                                1e38,
                                infinity,
                                -infinity,
                                std::numeric_limits<double>::quiet_NaN()};
  constexpr auto integers =
      std::to_array<int64_t>({0, 1, -1, 2, 8, 255, -100, 100, 4096, -4097, INT32_MAX, INT32_MIN, UINT32_MAX, INT64_MAX,
                              INT64_MIN, (int64_t{1} << 60) + (int64_t{1} << 36) + 1});
  auto one = [&]() -> int64_t {
    const uint64_t choice = random() % 3, bits = random();
    const auto small = static_cast<int64_t>(bits % 41) - 20;
    if (!is_float(type.elem))
      return choice == 0   ? integers[bits % integers.size()]
             : choice == 1 ? small
                           : static_cast<int64_t>(bits) >> bits % 64;
    return bits_of_real(type.elem,
                        choice == 0 ? reals[bits % reals.size()] : static_cast<double>(small) / (choice == 1 ? 2 : 7));
  };
  const bool is_uniform = random() % 3 == 0;
  const int64_t first = one();
  return map_lanes(type, [&](int) { return is_uniform ? first : one(); });
}

std::string disagreement(const Program& program, const compiler::Target& target, std::mt19937_64& random) {
  const size_t count = program.types.size();
  Memory expected = {};
  for (auto& array : expected.arrays) {
    for (size_t at = 0; at < array.size(); at += 8) std::memcpy(&array[at], std::array{random()}.data(), 8);
  }
  Emission emission{Builder(target), std::vector<Value>(count), std::vector<Cell>(count)};
  std::vector<Cell> outputs(count);
  struct {
    Memory memory;
    Cell *inputs, *outputs;
  } argument = {expected, emission.inputs.data(), outputs.data()};

  Evaluator evaluator{expected, std::vector<Lanes>(count), outputs};
  Failure failure = {};
  try {
    evaluator.run(program.body);
  } catch (const Failure& thrown) {
    failure = thrown;
  }
  emission.emit(program.body);
  const Function function = std::move(emission.b).finish();
  const int32_t status = generate(function)(&argument);

  auto report = [&](const std::string& what) { return what + "\n" + ir_text(function) + assembly(function); };
  if (status != failure.status || argument.memory.payload[0] != failure.payload) return report("the failure differs");
  for (size_t i = 0; i < count; ++i) {
    const int at =
        first_difference(program.types[i].elem, outputs[i].data(), evaluator.outputs[i].data(), sizeof(Cell));
    if (at >= 0) return report(fmt::format("the output differs at byte {}", i * sizeof(Cell) + at));
  }
  for (size_t i = 0; i < expected.arrays.size(); ++i) {
    const int at = first_difference(static_cast<Elem>(i), argument.memory.arrays[i].data(), expected.arrays[i].data(),
                                    Memory::array_bytes);
    if (at >= 0) return report(fmt::format("array {} differs at byte {}", i, at));
  }
  return "";
}

}  // namespace gyre::kir::testing
