#include "tests/compiler/random_data.h"

#include <bit>
#include <cmath>
#include <limits>

#include "runtime/interpreter/evaluate.h"

namespace gyre::test {
namespace {

template <class T>
rt::Array generated(const Spec& type, const auto& next) {
  rt::Array array = rt::Array::allocate({type.shape, dtype_of<T>});
  for (int64_t i = 0; i < array.size(); ++i) array.mutable_data<T>()[i] = static_cast<T>(next());
  return converted(array, type.dtype);
}

double special_float(Random& random) { return random.one_of<double>({NAN, INFINITY, -INFINITY, -0.0}); }

double any_float(Random& random, DType dtype) {
  switch (random.below(12)) {
    case 0:
      return special_float(random);
    case 1: {
      const double x =
          dtype == f64 ? std::bit_cast<double>(random.bits()) : std::bit_cast<float>(uint32_t(random.bits()));
      return std::isnan(x) ? NAN : x;
    }
    case 2: {
      const double sign = random.one_of({-1.0, 1.0});
      return std::ldexp(sign, random.one_of({-1074, -149, -126, -24, 15, 16, 24, 31, 32, 53, 63, 127}));
    }
    case 3:
    case 4:
    case 5:
      return static_cast<double>(random.between(-8, 8)) / 2;
    default:
      return static_cast<double>(random.between(-10'000'000, 10'000'000)) / 1e6;
  }
}

uint64_t any_integer(Random& random, DType dtype) {
  const int width = 8 * static_cast<int>(size_of(dtype));
  const uint64_t near = random.between(-1, 1);
  switch (random.below(6)) {
    case 0:
      return (uint64_t{1} << (width - 1)) + near;
    case 1:
      return (uint64_t{1} << random.below(width)) + near;
    case 2:
      return random.bits();
    case 3:
      return random.between(-70, 70);
    default:
      return random.between(-4, 4);
  }
}

}  // namespace

bool in_domain(DType dtype, rt::Domain domain) {
  if (!is_arithmetic(dtype)) return domain == rt::Domain::any;
  switch (domain) {
    case rt::Domain::numbers:
      return dtype != boolean;
    case rt::Domain::floats:
      return is_float(dtype);
    case rt::Domain::integers:
      return is_integer(dtype);
    case rt::Domain::bits:
      return !is_float(dtype);
    default:
      return true;
  }
}

rt::Array converted(const rt::Array& array, DType dtype) {
  return rt::evaluate(rt::Op::cast, {array}, rt::NewType::of(dtype, {}));
}

rt::Array whole_numbers(Random& random, const Spec& type, int64_t low, int64_t high, int special_percent) {
  if (type.dtype == boolean) return generated<bool>(type, [&] { return random.below(2); });
  if (!is_float(type.dtype) || special_percent == 0)
    return generated<int64_t>(type, [&] { return random.between(low, high); });
  return generated<double>(type, [&] {
    return random.percent(special_percent) ? special_float(random) : static_cast<double>(random.between(low, high));
  });
}

rt::Array any_numbers(Random& random, const Spec& type) {
  if (type.dtype == boolean) return whole_numbers(random, type, 0, 1);
  if (is_float(type.dtype)) return generated<double>(type, [&] { return any_float(random, type.dtype); });
  return generated<int64_t>(type, [&] { return any_integer(random, type.dtype); });
}

}  // namespace gyre::test
