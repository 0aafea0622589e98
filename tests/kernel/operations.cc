#include "tests/kernel/operations.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <numeric>

#include "tests/kernel/harness.h"

namespace gyre::kir::testing {

Lanes map_lanes(Type type, const std::function<int64_t(int)>& lane_bits) {
  Lanes result{type};
  for (int lane = 0; lane < type.lanes; ++lane) {
    const int64_t bits = lane_bits(lane);
    result.bits[lane] = is_mask(type.elem)       ? bits & 1
                        : type.elem == Elem::f32 ? static_cast<uint32_t>(bits)
                                                 : sign_extend(type.elem, bits);
  }
  return result;
}

double real_in(const Lanes& lanes, int lane) {
  const int64_t bits = lanes.bits[lane];
  return lanes.type.elem == Elem::f64 ? std::bit_cast<double>(bits) : std::bit_cast<float>(static_cast<uint32_t>(bits));
}

int64_t bits_of_real(Elem elem, double number) {
  return elem == Elem::f64 ? std::bit_cast<int64_t>(number) : std::bit_cast<uint32_t>(static_cast<float>(number));
}

std::vector<Type> all_types(const compiler::Target& target) {
  std::vector<Type> types;
  for (Elem elem : {Elem::i32, Elem::i64, Elem::f32, Elem::f64, Elem::mask32, Elem::mask64}) {
    for (uint8_t lanes = elem == Elem::mask64 ? 2 : 1; lanes <= widest(elem, target).lanes; lanes *= 2)
      types.push_back({elem, lanes});
  }
  return types;
}

namespace {

using In = const std::vector<Value>&;
using Known = const std::vector<Lanes>&;

Type with_elem(Type type, Elem elem) { return {is_mask(elem) && type.lanes == 1 ? Elem::mask32 : elem, type.lanes}; }
Type mask_for(Type type) { return with_elem(type, mask_like(type.elem)); }
bool is_integer(Type type) { return !is_float(type.elem) && !is_mask(type.elem); }
uint64_t unsigned_in(const Lanes& x, int lane) {
  return bytes_of(x.type.elem) == 4 ? static_cast<uint32_t>(x.bits[lane]) : x.bits[lane];
}

// The bits of a NaN are not specified, so they are cleared before anything looks at them.
Value without_nan(Builder& b, Value x) {
  return is_float(b.type(x).elem) ? b.select(b.compare(Compare::unordered, x, x), b.real(b.type(x), 0), x) : x;
}
int64_t without_nan(const Lanes& x, int lane) {
  return is_float(x.type.elem) && std::isnan(real_in(x, lane)) ? 0 : x.bits[lane];
}

class Catalogue {
 public:
  Catalogue() {
    for (Type type : types_) {
      type_ = type;
      add_bitwise();
      add_compares();
      add_conversions();
      add_lane_moves();
      if (is_float(type.elem)) add_floats();
      if (is_integer(type)) add_integers();
      if (!is_mask(type.elem)) add_fusions();
      if (!is_mask(type.elem)) add_accesses(Packing::whole);
      for (Packing packing : {Packing::i8, Packing::u8, Packing::i16, Packing::u16}) {
        if (type.elem == Elem::i32) add_accesses(packing);
      }
      if (is_mask(type.elem)) add_masks();
    }
    add_calls();
  }

  std::vector<Operation> operations;

 private:
  using Build = std::function<Value(Builder&, In)>;

  void add(const std::string& name, Type result, std::vector<Type> operands, Build build,
           std::function<Lanes(Memory&, Known)> evaluate) {
    operations.push_back({fmt::format("{} of type {} x {}", name, static_cast<int>(type_.elem), type_.lanes), result,
                          std::move(operands), std::move(build), std::move(evaluate)});
  }

  void add_lanewise(const std::string& name, Type result, std::vector<Type> operands, Build build,
                    const std::function<int64_t(Known, int)>& lane_bits) {
    add(name, result, std::move(operands), std::move(build),
        [=](Memory&, Known x) { return map_lanes(result, [&](int lane) { return lane_bits(x, lane); }); });
  }

  void add_bitwise() {
    auto binary = [&](const char* name, Binary op, int64_t (*compute)(int64_t, int64_t)) {
      add_lanewise(
          name, type_, {type_, type_},
          [=](Builder& b, In x) { return b.binary(op, without_nan(b, x[0]), without_nan(b, x[1])); },
          [=](Known x, int i) { return compute(without_nan(x[0], i), without_nan(x[1], i)); });
    };
    binary("and", Binary::bit_and, [](int64_t x, int64_t y) { return x & y; });
    binary("or", Binary::bit_or, [](int64_t x, int64_t y) { return x | y; });
    binary("xor", Binary::bit_xor, [](int64_t x, int64_t y) { return x ^ y; });
    binary("and_not", Binary::and_not, [](int64_t x, int64_t y) { return x & ~y; });
    add_lanewise(
        "not", type_, {type_}, [](Builder& b, In x) { return b.unary(Unary::bit_not, without_nan(b, x[0])); },
        [](Known x, int i) { return ~without_nan(x[0], i); });
    for (Type mask : types_) {
      if (!is_mask(mask.elem) || (mask.lanes != 1 && mask.lanes != type_.lanes)) continue;
      add_lanewise(
          "select", type_, {mask, type_, type_},
          [=, to = type_.elem](Builder& b, In x) { return b.convert(b.select(x[0], x[1], x[2]), to); },
          [=](Known x, int i) { return x[x[0].bits[i % mask.lanes] != 0 ? 1 : 2].bits[i]; });
    }
  }

  void add_compares() {
    auto compare = [&](const char* name, Compare op, auto holds) {
      auto in_lane = [=](Known x, int i) -> bool {
        return is_float(x[0].type.elem) ? holds(real_in(x[0], i), real_in(x[1], i)) : holds(x[0].bits[i], x[1].bits[i]);
      };
      add_lanewise(
          name, mask_for(type_), {type_, type_}, [=](Builder& b, In x) { return b.compare(op, x[0], x[1]); }, in_lane);
      if (!in_mask_register(mask_for(type_))) return;
      for (const Binary join : {Binary::bit_and, Binary::and_not}) {
        add_lanewise(
            fmt::format("masked {}", name), mask_for(type_), {type_, type_, mask_for(type_)},
            [=](Builder& b, In x) { return b.binary(join, x[2], b.compare(op, x[0], x[1])); },
            [=](Known x, int i) { return x[2].bits[i] != 0 && in_lane(x, i) == (join == Binary::bit_and); });
      }
    };
    compare("equal", Compare::equal, std::equal_to());
    compare("not_equal", Compare::not_equal, std::not_equal_to());
    compare("less", Compare::less, std::less());
    compare("less_equal", Compare::less_equal, std::less_equal());
    compare("unordered", Compare::unordered, [](auto x, auto y) { return std::isnan(x) || std::isnan(y); });
    if (is_integer(type_))
      compare("unsigned_less", Compare::unsigned_less,
              [](auto x, auto y) { return static_cast<uint64_t>(x) < static_cast<uint64_t>(y); });
  }

  // Rounding a double's result again to f32 is exact for these operations.
  void add_floats() {
    const Type type = type_;
    auto real = [&](const char* name, int count, Build build, double (*compute)(double, double)) {
      add_lanewise(name, type, std::vector(count, type), std::move(build), [=](Known x, int i) {
        return bits_of_real(type.elem, compute(real_in(x[0], i), real_in(x.back(), i)));
      });
    };
    auto unary = [](Unary op) { return [=](Builder& b, In x) { return b.unary(op, x[0]); }; };
    auto binary = [](Binary op) { return [=](Builder& b, In x) { return b.binary(op, x[0], x[1]); }; };
    real("neg", 1, unary(Unary::neg), [](double x, double) { return -x; });
    real("abs", 1, unary(Unary::abs), [](double x, double) { return std::abs(x); });
    real("sqrt", 1, unary(Unary::sqrt), [](double x, double) { return std::sqrt(x); });
    real("floor", 1, unary(Unary::floor), [](double x, double) { return std::floor(x); });
    real("ceil", 1, unary(Unary::ceil), [](double x, double) { return std::ceil(x); });
    real("round", 1, unary(Unary::round), [](double x, double) { return std::nearbyint(x); });
    real("trunc", 1, unary(Unary::trunc), [](double x, double) { return std::trunc(x); });
    real("add", 2, binary(Binary::add), [](double x, double y) { return x + y; });
    real("sub", 2, binary(Binary::sub), [](double x, double y) { return x - y; });
    real("mul", 2, binary(Binary::mul), [](double x, double y) { return x * y; });
    real("div", 2, binary(Binary::div), [](double x, double y) { return x / y; });

    // Adding zero hides which of two zeros was taken.
    auto extreme = [=](Binary op, bool cleans) {
      return [=](Builder& b, In x) {
        return b.binary(Binary::add, b.binary(op, cleans ? without_nan(b, x[0]) : x[0], x[1]), b.real(type, 0));
      };
    };
    real("min", 2, extreme(Binary::min, false),
         [](double x, double y) { return (std::isnan(x) || x < y ? x : y) + 0.0; });
    real("max", 2, extreme(Binary::max, false),
         [](double x, double y) { return (std::isnan(x) || x > y ? x : y) + 0.0; });
    real("min_number", 2, extreme(Binary::min_number, true),
         [](double x, double y) { return std::min(y, std::isnan(x) ? 0 : x) + 0.0; });
    real("max_number", 2, extreme(Binary::max_number, true),
         [](double x, double y) { return std::max(y, std::isnan(x) ? 0 : x) + 0.0; });

    for (int signs = 0; signs < 8; ++signs) {
      const Type factor = signs < 4 ? type : Type{type.elem};
      add_lanewise(
          "fma", type, {type, factor, type},
          [=](Builder& b, In x) {
            return b.fma((signs & 1) != 0 ? b.unary(Unary::neg, x[0]) : x[0], x[1],
                         (signs & 2) != 0 ? b.unary(Unary::neg, x[2]) : x[2]);
          },
          [=](Known x, int i) {
            const double p = real_in(x[0], i) * ((signs & 1) != 0 ? -1 : 1), q = real_in(x[1], i % factor.lanes),
                         r = real_in(x[2], i) * ((signs & 2) != 0 ? -1 : 1);
            return bits_of_real(type.elem,
                                type.elem == Elem::f64
                                    ? std::fma(p, q, r)
                                    : std::fma(static_cast<float>(p), static_cast<float>(q), static_cast<float>(r)));
          });
    }
  }

  void add_integers() {
    const Type type = type_;
    const int width = 8 * bytes_of(type.elem);
    auto binary = [&](const char* name, Binary op, const std::function<int64_t(Known, int)>& compute) {
      add_lanewise(name, type, {type, type}, [=](Builder& b, In x) { return b.binary(op, x[0], x[1]); }, compute);
    };
    binary("add", Binary::add, [](Known x, int i) { return unsigned_in(x[0], i) + unsigned_in(x[1], i); });
    binary("sub", Binary::sub, [](Known x, int i) { return unsigned_in(x[0], i) - unsigned_in(x[1], i); });
    binary("mul", Binary::mul, [](Known x, int i) { return unsigned_in(x[0], i) * unsigned_in(x[1], i); });
    binary("min", Binary::min, [](Known x, int i) { return std::min(x[0].bits[i], x[1].bits[i]); });
    binary("max", Binary::max, [](Known x, int i) { return std::max(x[0].bits[i], x[1].bits[i]); });
    binary("min_unsigned", Binary::min_unsigned,
           [](Known x, int i) { return std::min(unsigned_in(x[0], i), unsigned_in(x[1], i)); });
    if (width == 32 || type.lanes == 1) {
      binary("mul_high", Binary::mul_high, [=](Known x, int i) {
        return static_cast<int64_t>(static_cast<__int128>(x[0].bits[i]) * x[1].bits[i] >> width);
      });
    }
    add_lanewise(
        "neg", type, {type}, [](Builder& b, In x) { return b.unary(Unary::neg, x[0]); },
        [](Known x, int i) { return -unsigned_in(x[0], i); });
    add_lanewise(
        "abs", type, {type}, [](Builder& b, In x) { return b.unary(Unary::abs, x[0]); },
        [](Known x, int i) { return x[0].bits[i] < 0 ? -unsigned_in(x[0], i) : unsigned_in(x[0], i); });
    add_lanewise(
        "scaled sum", type, {type, type}, [=](Builder& b, In x) { return b.fma(x[0], b.integer(type, 4), x[1]); },
        [](Known x, int i) { return 4 * unsigned_in(x[0], i) + unsigned_in(x[1], i); });
    for (Binary op : {Binary::shift_left, Binary::shift_right, Binary::shift_right_unsigned}) {
      add_lanewise(
          "shift", type, {type, type},
          [=](Builder& b, In x) {
            return b.binary(op, x[0], b.binary(Binary::bit_and, x[1], b.integer(type, width - 1)));
          },
          [=](Known x, int i) -> int64_t {
            const int64_t count = x[1].bits[i] & (width - 1);
            if (op == Binary::shift_right) return x[0].bits[i] >> count;
            return op == Binary::shift_left ? unsigned_in(x[0], i) << count : unsigned_in(x[0], i) >> count;
          });
    }
    if (type.lanes > 1) return;
    add_lanewise(
        "div", type, {type, type},
        [=](Builder& b, In x) {
          const Value is_barred =
              b.compare(Compare::unsigned_less, b.binary(Binary::add, x[1], b.integer(type, 1)), b.integer(type, 2));
          return b.binary(Binary::div, x[0], b.select(is_barred, b.integer(type, 3), x[1]));
        },
        [](Known x, int) { return x[0].bits[0] / (x[1].bits[0] == 0 || x[1].bits[0] == -1 ? 3 : x[1].bits[0]); });
    for (int64_t size : {int64_t{100}, int64_t{70001}, int64_t{1} << 40}) {
      add_lanewise(
          "wrap_index", i64, {type}, [=](Builder& b, In x) { return b.wrap_index(x[0], size, 7); },
          [=](Known x, int) {
            const int64_t index = x[0].bits[0];
            if (index < -size || index >= size) throw Failure{7, index};
            return index < 0 ? index + size : index;
          });
      operations.back().may_fail = true;
    }
  }

  // Chains that a target may take as one instruction.
  void add_fusions() {
    const Type type = type_;
    const auto apply = [=](Binary op, const Lanes& x, const Lanes& y, int i) -> int64_t {
      if (op == Binary::bit_xor) return without_nan(x, i) ^ without_nan(y, i);
      if (!is_float(type.elem)) return unsigned_in(x, i) + (op == Binary::add ? 1 : -1) * unsigned_in(y, i);
      return bits_of_real(type.elem, op == Binary::add ? real_in(x, i) + real_in(y, i) : real_in(x, i) - real_in(y, i));
    };
    for (const Binary op : {Binary::add, Binary::sub, Binary::bit_xor}) {
      const auto build = [=](Builder& b, Value x, Value y) {
        return op == Binary::bit_xor ? b.binary(op, without_nan(b, x), without_nan(b, y)) : b.binary(op, x, y);
      };
      for (const int rest : {0, 1, 2}) {
        add_lanewise(
            "masked", type, {mask_for(type), type, type},
            [=](Builder& b, In x) {
              return b.select(x[0], build(b, x[1], x[2]), rest == 0 ? b.bits(type, 0) : x[rest]);
            },
            [=](Known x, int i) {
              return x[0].bits[i] != 0 ? apply(op, x[1], x[2], i) : rest == 0 ? 0 : x[rest].bits[i];
            });
      }
      add_lanewise(
          "with a splat", type, {type, {type.elem}}, [=](Builder& b, In x) { return build(b, x[1], x[0]); },
          [=](Known x, int i) { return apply(op, map_lanes(type, [&](int) { return x[1].bits[0]; }), x[0], i); });
    }
    if (type.lanes > 1) add_merges();
    if (is_integer(type)) add_logic();
    if (!in_mask_register(mask_for(type))) return;
    add(
        "compress", type, {mask_for(type), type}, [](Builder& b, In x) { return b.compress(x[0], x[1]); },
        [=](Memory&, Known x) {
          Lanes kept{type};
          for (int lane = 0, count = 0; lane < type.lanes; ++lane) {
            if (x[0].bits[lane] != 0) kept.bits[count++] = x[1].bits[lane];
          }
          return kept;
        });
    add_lanewise(
        "count_true", i64, {mask_for(type)}, [](Builder& b, In x) { return b.count_true(x[0]); },
        [](Known x, int) { return std::ranges::count(x[0].bits, 1); });
  }

  void add_merges() {
    const Type type = type_;
    const auto is_chosen = [](int lane) { return lane % 3 == 0; };
    std::vector<int> sources;
    for (int i = 0; i < type.lanes; ++i) sources.push_back((5 * i + 1) % type.lanes);
    for (const bool swaps : {false, true}) {
      add_lanewise(
          "merge", type, {type, type},
          [=](Builder& b, In x) {
            return b.select(b.mask_where(type, is_chosen), b.permute(x[0], sources),
                            swaps ? b.swap_lanes(x[1], 1) : x[1]);
          },
          [=](Known x, int i) { return is_chosen(i) ? x[0].bits[sources[i]] : x[1].bits[swaps ? i ^ 1 : i]; });
    }
    const Type half = {type.elem, static_cast<uint8_t>(type.lanes / 2)};
    for (const int first : {0, int{half.lanes}}) {
      std::vector<int> run(half.lanes);
      std::iota(run.begin(), run.end(), first);
      add_lanewise(
          "half", half, {type}, [=](Builder& b, In x) { return b.permute(x[0], run); },
          [=](Known x, int i) { return x[0].bits[first + i]; });
    }
  }

  void add_logic() {
    add_lanewise(
        "and_not, then xor", type_, {type_, type_, type_},
        [](Builder& b, In x) { return b.binary(Binary::bit_xor, b.binary(Binary::and_not, x[0], x[1]), x[2]); },
        [](Known x, int i) { return (x[0].bits[i] & ~x[1].bits[i]) ^ x[2].bits[i]; });
    add_lanewise(
        "or, then and_not", type_, {type_, type_, type_},
        [](Builder& b, In x) { return b.binary(Binary::and_not, x[2], b.binary(Binary::bit_or, x[0], x[1])); },
        [](Known x, int i) { return x[2].bits[i] & ~(x[0].bits[i] | x[1].bits[i]); });
  }

  void add_masks() {
    const Type truth = {Elem::mask32};
    auto any = [](const Lanes& mask) { return std::ranges::count(mask.bits, 1) > 0; };
    add_lanewise(
        "any", truth, {type_}, [](Builder& b, In x) { return b.any(x[0]); }, [=](Known x, int) { return any(x[0]); });
    add_lanewise(
        "any false", truth, {type_}, [](Builder& b, In x) { return b.any(b.unary(Unary::bit_not, x[0])); },
        [](Known x, int) { return std::ranges::count(x[0].bits, 1) < x[0].type.lanes; });
    add_lanewise(
        "fail_if", i64, {type_, i64},
        [](Builder& b, In x) {
          b.fail_if(x[0], -9, x[1]);
          return x[1];
        },
        [=](Known x, int) { return any(x[0]) ? throw Failure{-9, x[1].bits[0]} : x[1].bits[0]; });
    operations.back().may_fail = true;
  }

  void add_conversions() {
    const Type from = type_;
    for (Type to : types_) {
      if (to.lanes != from.lanes || to == from) continue;
      const double limit = to.elem == Elem::i32 ? 0x1p31 : 0x1p63;
      const bool truncates = is_float(from.elem) && is_integer(to);
      add_lanewise(
          fmt::format("convert to {}", static_cast<int>(to.elem)), to, {from},
          [=](Builder& b, In x) {
            if (!truncates) return b.convert(x[0], to.elem);
            return b.convert(b.select(b.compare(Compare::less, b.unary(Unary::abs, x[0]), b.real(from, limit)), x[0],
                                      b.real(from, 1)),
                             to.elem);
          },
          [=](Known x, int i) -> int64_t {
            const int64_t bits = x[0].bits[i];
            if (is_mask(to.elem)) return is_float(from.elem) ? real_in(x[0], i) != 0 : bits != 0;
            if (truncates) return std::abs(real_in(x[0], i)) < limit ? static_cast<int64_t>(real_in(x[0], i)) : 1;
            if (is_float(from.elem)) return bits_of_real(to.elem, real_in(x[0], i));
            return is_integer(to) ? bits
                                  : bits_of_real(to.elem, to.elem == Elem::f32 ? static_cast<float>(bits)
                                                                               : static_cast<double>(bits));
          });
      if (truncates) {
        add_lanewise(
            "saturate", to, {from}, [=](Builder& b, In x) { return b.saturate(x[0], to.elem); },
            [=](Known x, int i) -> int64_t {
              const double number = real_in(x[0], i);
              const int64_t highest = to.elem == Elem::i32 ? INT32_MAX : INT64_MAX;
              return std::isnan(number) ? 0
                     : number >= limit  ? highest
                     : number <= -limit ? ~highest
                                        : static_cast<int64_t>(number);
            });
      }
      if (bytes_of(to.elem) != bytes_of(from.elem) || is_mask(to.elem)) continue;
      add_lanewise(
          "bitcast", to, {from}, [=](Builder& b, In x) { return b.bitcast(without_nan(b, x[0]), to.elem); },
          [=](Known x, int i) { return is_mask(from.elem) ? -x[0].bits[i] : without_nan(x[0], i); });
    }
  }

  void add_lane_moves() {
    const Type type = type_, scalar = with_elem({}, type.elem);
    add_lanewise(
        "splat", type, {scalar}, [=](Builder& b, In x) { return b.convert(b.splat(x[0], type.lanes), type.elem); },
        [](Known x, int) { return x[0].bits[0]; });
    for (int lane = 0; lane < type.lanes; ++lane) {
      auto chosen = [=](Known x, int) { return x[0].bits[lane]; };
      add_lanewise("extract", scalar, {type}, [=](Builder& b, In x) { return b.extract(x[0], lane); }, chosen);
      add_lanewise(
          "insert", type, {type, scalar}, [=](Builder& b, In x) { return b.insert(x[0], lane, x[1]); },
          [=](Known x, int i) { return i == lane ? x[1].bits[0] : x[0].bits[i]; });
      for (Type to : types_) {
        if (to.elem != type.elem || to.lanes == 1) continue;
        auto source = [=](int i) { return (3 * i + lane) % type.lanes; };
        std::vector<int> sources;
        for (int i = 0; i < to.lanes; ++i) sources.push_back(source(i));
        if (!is_mask(type.elem)) {
          add_lanewise(
              "permute", to, {type}, [=](Builder& b, In x) { return b.permute(x[0], sources); },
              [=](Known x, int i) { return x[0].bits[source(i)]; });
        }
        add_lanewise(
            "splat_lane", to, {type}, [=](Builder& b, In x) { return b.splat_lane(x[0], lane, to.lanes); }, chosen);
      }
      if (!std::has_single_bit(static_cast<unsigned>(lane))) continue;
      add_lanewise(
          "swap_lanes", type, {type}, [=](Builder& b, In x) { return b.swap_lanes(x[0], lane); },
          [=](Known x, int i) { return x[0].bits[i ^ lane]; });
    }
  }

  void add_accesses(Packing packing) {
    const Type type = type_;
    const int width = bytes_in_memory(type.elem, packing), array = static_cast<int>(type.elem);
    const int64_t start = offsetof(Memory, arrays) + array * Memory::array_bytes;
    auto read = [=](Memory& memory, int64_t element) {
      int64_t bits = 0;
      std::memcpy(&bits, &memory.arrays[array][element * width], width);
      return packing == Packing::i8    ? static_cast<int8_t>(bits)
             : packing == Packing::i16 ? static_cast<int16_t>(bits)
                                       : bits;
    };
    auto low_bits = [](Builder& b, Value x) { return b.binary(Binary::bit_and, x, b.integer(b.type(x), 7)); };
    for (int stride : {0, 1, 3}) {
      // Element (7 & x) * stride + (7 & y) + 1.
      auto address = [=](Builder& b, In x) {
        const Value row = b.binary(Binary::mul, low_bits(b, x[0]), b.integer(i64, stride));
        return Address{b.argument(), start + width, b.binary(Binary::add, row, low_bits(b, x[1])), width};
      };
      auto element = [=](Known x) { return (x[0].bits[0] & 7) * stride + (x[1].bits[0] & 7) + 1; };
      add(
          "load", type, {i64, i64}, [=](Builder& b, In x) { return b.load(type, address(b, x), packing); },
          [=](Memory& memory, Known x) {
            return map_lanes(type, [&](int i) { return read(memory, element(x) + i); });
          });
      add(
          "store", type, {i64, i64, type},
          [=](Builder& b, In x) {
            b.prefetch(address(b, x));
            b.store(address(b, x), x[2], packing);
            return x[2];
          },
          [=](Memory& memory, Known x) {
            for (int i = 0; i < type.lanes; ++i)
              std::memcpy(&memory.arrays[array][(element(x) + i) * width], &x[2].bits[i], width);
            return x[2];
          });
      add(
          "load_splat", type, {i64, i64}, [=](Builder& b, In x) { return b.load_splat(type, address(b, x), packing); },
          [=](Memory& memory, Known x) { return map_lanes(type, [&](int) { return read(memory, element(x)); }); });
      const int lane = stride * 3 % type.lanes;
      add(
          "load_lane", type, {i64, i64, type},
          [=](Builder& b, In x) { return b.load_lane(x[2], lane, address(b, x), packing); },
          [=](Memory& memory, Known x) {
            return map_lanes(type, [&](int i) { return i == lane ? read(memory, element(x)) : x[2].bits[i]; });
          });
      const Type indices =
          with_elem(type, stride == 1 && type.lanes <= widest(Elem::i64).lanes ? Elem::i64 : Elem::i32);
      add(
          "gather", type, {i64, i64, indices},
          [=](Builder& b, In x) {
            return b.gather(type.elem, address(b, x),
                            b.binary(Binary::add, low_bits(b, x[2]), b.integer(indices, stride)), packing);
          },
          [=](Memory& memory, Known x) {
            return map_lanes(type, [&](int i) { return read(memory, element(x) + (x[2].bits[i] & 7) + stride); });
          });
    }
    if (host().mask_registers > 0 && type.lanes > 1) {
      // From no lanes to all.
      auto count = [=](Builder& b, Value x) {
        return b.binary(Binary::min, b.binary(Binary::bit_and, x, b.integer(i64, 2 * type.lanes - 1)),
                        b.integer(i64, type.lanes));
      };
      auto is_among = [=](Known x, int lane) { return lane < (x[0].bits[0] & (2 * type.lanes - 1)); };
      add(
          "load_first", type, {i64, type},
          [=](Builder& b, In x) { return b.load_first(count(b, x[0]), x[1], {b.argument(), start}, packing); },
          [=](Memory& memory, Known x) {
            return map_lanes(type, [&](int i) { return is_among(x, i) ? read(memory, i) : x[1].bits[i]; });
          });
      add(
          "store_first", type, {i64, type},
          [=](Builder& b, In x) {
            b.store_first(count(b, x[0]), {b.argument(), start}, x[1], packing);
            return x[1];
          },
          [=](Memory& memory, Known x) {
            for (int i = 0; i < type.lanes && is_among(x, i); ++i)
              std::memcpy(&memory.arrays[array][i * width], &x[1].bits[i], width);
            return x[1];
          });
    }
    if (packing != Packing::whole) return;
    add_lanewise(
        "through the stack", type, {type, i64},
        [=](Builder& b, In x) {
          Address slot = b.stack_slot(128);
          slot.index = low_bits(b, x[1]);
          slot.scale = width;
          b.store(slot, x[0]);
          return b.load(type, slot);
        },
        [](Known x, int i) { return x[0].bits[i]; });
  }

  void add_calls() {
    constexpr HostFunction mix = [](int64_t x, int64_t y, int64_t z) noexcept { return x ^ (y >> 1) ^ (z >> 2); };
    add_lanewise(
        "call", i64, {i64, i64, i64}, [](Builder& b, In x) { return b.call(mix, x); },
        [](Known x, int) { return mix(x[0].bits[0], x[1].bits[0], x[2].bits[0]); });
  }

  std::vector<Type> types_ = all_types(host());
  Type type_ = {};
};

}  // namespace

const std::vector<Operation>& all_operations() {
  static const std::vector<Operation> operations = Catalogue().operations;
  return operations;
}

}  // namespace gyre::kir::testing
