// sin, cos and atan2.
#include <array>
#include <cmath>
#include <numbers>

#include "jit/math/coefficients.h"
#include "jit/math/functions.h"

namespace gyre::compiler::math {
namespace {

using std::numbers::pi;

// x as n quarter turns and an angle r. The sine and cosine of one x build the same values, which the builder shares,
// and then differ by three instructions of the formulas for a sum of angles.
//
// Those need the sine and cosine of the quarter turns, and two bits at the top of a float are just that, doubled:
// 00, 01, 10 and 11 read as 0, 2, -0 and -2. The polynomials are halved to match.
struct Rotation {
  Batch r;
  Batch half_sinc;  // sin(r) / 2r
  Batch half_cos;
  Batch turns_cos;
  Batch minus_turns_sin;  // negated where it is used, which keeps the sign of a zero
};

Rotation rotation_of(const Batch& x) {
  // pi / 2 in three positive pieces. x less a multiple of the first is exact.
  using Pieces = std::array<double, 3>;
  const Pieces pieces = by_width(x, Pieces{0x1.921fb4p0, 0x1.4442dp-24, 0x1.846988p-48},
                                 Pieces{0x1.921fb54442d18p0, 0x1.1a62633145c06p-54, 0x1.c1cd129024e08p-107});
  const Batch rounded = fma(x, -2 / pi, rounder(x));
  const Batch n = rounder(x) - rounded;
  Batch r = x;
  for (const double piece : pieces) r = fma(n, -piece, r);

  const Batch square = r * r;
  const auto half_of = [&](const Polynomial& polynomial) {
    return fma(evaluate(coefficients(polynomial, x, 0.5), square), square, 0.5);
  };
  const Batch quadrant = as_integer(rounded) << (x.bits() - 2);
  return {r, half_of(sin_polynomial), half_of(cos_polynomial), as_float(quadrant + (int64_t{1} << (x.bits() - 2))),
          as_float(quadrant)};
}

// Where three pieces of pi are too few.
Batch is_huge_angle(const Batch& x) { return abs(x) > by_width(x, 0x1p17, 0x1p40); }

template <class T>
T host_sin(T x, T /*unused*/) {
  return std::sin(x);
}

template <class T>
T host_cos(T x, T /*unused*/) {
  return std::cos(x);
}

}  // namespace

Batch sin(const Batch& x) {
  const Rotation a = rotation_of(x);
  const Batch fast = fma(a.r * a.turns_cos, a.half_sinc, -(a.half_cos * a.minus_turns_sin));
  return repair_on_host(is_huge_angle(x), fast, x, x,
                        by_width(x, repair_lanes<float, host_sin>, repair_lanes<double, host_sin>));
}

Batch cos(const Batch& x) {
  const Rotation a = rotation_of(x);
  const Batch fast = fma(a.r * a.minus_turns_sin, a.half_sinc, a.half_cos * a.turns_cos);
  return repair_on_host(is_huge_angle(x), fast, x, x,
                        by_width(x, repair_lanes<float, host_cos>, repair_lanes<double, host_cos>));
}

// Finds the angle in the first octant, then reflects it into place.
Batch atan2(const Batch& y, const Batch& x) {
  const Batch rise = abs(y);
  const Batch run = abs(x);
  const Batch steep = rise > run;
  const Batch ratio = select(steep, run, rise) / select(steep, rise, run);
  const Batch t = select(rise == run, convert(run > 0, x.elem()), ratio);  // two zeros or infinities have no ratio
  const Batch square = t * t;
  Batch angle = fma(evaluate(atan_polynomial, square), square * t, t);
  angle = select(steep, pi / 2 - angle, angle);
  angle = select(as_integer(x) < 0, pi - angle, angle);
  return angle | sign_bit(y);
}

}  // namespace gyre::compiler::math
