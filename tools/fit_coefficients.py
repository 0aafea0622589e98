#!/usr/bin/env python3
"""Fits the polynomials of the elementary functions, and prints jit/math/coefficients.h. Needs mpmath.

    tools/fit_coefficients.py | clang-format --assume-filename=jit/math/coefficients.h > jit/math/coefficients.h

Each polynomial minimises the largest relative error of the function that it is part of, by Remez's exchange on a
grid. Coefficients are rounded one at a time, lowest first, and the rest are fitted again to make up for it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import mpmath as mp

Real = Any  # mpmath has no annotations
mp.mp.prec = 200
GRID_POINTS = 400


@dataclass(frozen=True)
class Fit:
    """P approximates `target` on `interval`. An error e in P(x) is a relative error e * weight(x) in the function."""

    name: str
    meaning: str
    target: Callable[[Real], Real]
    weight: Callable[[Real], Real]
    interval: tuple[float, float]
    terms: tuple[int, int]  # in f32 and in f64


def atanh_over(z: Real) -> Real:
    """atanh(s) / s, where z is the square of s."""
    return mp.atanh(mp.sqrt(z)) / mp.sqrt(z)


def atan_over(z: Real) -> Real:
    """atan(s) / s, where z is the square of s."""
    return mp.atan(mp.sqrt(z)) / mp.sqrt(z)


HALF_LN2 = 0.3466
QUARTER_PI = 0.792  # with room for the rounding of a large argument's quadrant
LOG_RATIO = 0.1716  # (sqrt(2) - 1) / (sqrt(2) + 1)

FITS = [
    Fit(
        "exp",
        "exp(r) = 1 + r P(r), for |r| <= ln(2) / 2",
        lambda r: mp.expm1(r) / r,
        lambda r: abs(r) / mp.exp(r),
        (-HALF_LN2, HALF_LN2),
        (5, 11),
    ),
    Fit(
        "expm1",
        "expm1(r) = r + r^2 P(r), for |r| <= ln(2) / 2",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / abs(mp.expm1(r)),
        (-HALF_LN2, HALF_LN2),
        (5, 10),
    ),
    Fit(
        "coth",
        "r coth(r) = 1 + r^2 P(r^2), for |r| <= ln(2) / 4",
        lambda z: (mp.sqrt(z) * mp.coth(mp.sqrt(z)) - 1) / z,
        lambda z: z,
        (0, (HALF_LN2 / 2) ** 2),
        (2, 5),
    ),
    Fit(
        "log",
        "2 atanh(s) = 2 s + s^3 P(s^2), for |s| <= 0.1716",
        lambda z: 2 * (atanh_over(z) - 1) / z,
        lambda z: z / 2,
        (0, LOG_RATIO**2),
        (3, 7),
    ),
    Fit(
        "precise_log",
        "2 atanh(s) = 2 s + 2 s^3 / 3 + s^5 P(s^2), for |s| <= 0.1716",
        lambda z: 2 * (atanh_over(z) - 1 - z / 3) / z**2,
        lambda z: z**2 / 2,
        (0, LOG_RATIO**2),
        (3, 7),
    ),
    Fit(
        "sin",
        "sin(r) = r + r^3 P(r^2), for |r| <= 0.792",
        lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.sinc(mp.sqrt(z)),
        (0, QUARTER_PI**2),
        (3, 6),
    ),
    Fit(
        "cos",
        "cos(r) = 1 + r^2 P(r^2), for |r| <= 0.792",
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
        (0, QUARTER_PI**2),
        (3, 6),
    ),
    Fit(
        "atan",
        "atan(t) = t + t^3 P(t^2), for |t| <= 1",
        lambda z: (atan_over(z) - 1) / z,
        lambda z: z / atan_over(z),
        (0, 1),
        (8, 19),
    ),
    Fit(
        "erf",
        "erf(x) = x + x P(x^2), for |x| <= 1",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        (0, 1),
        (6, 12),
    ),
    Fit(
        "erfc",
        "erfc(1 + t) = exp(P(t)), for 0 <= t <= 5",
        lambda t: mp.log(mp.erfc(1 + t)),
        lambda t: mp.erfc(1 + t) / mp.erf(1 + t),
        (0, 5),
        (7, 17),
    ),
]


def alternating_peaks(errors: list[Real], level: Real, count: int) -> list[int]:
    """The positions of `count` extremes that reach `level`, alternate in sign and include the largest."""
    runs = groupby((i for i, error in enumerate(errors) if abs(error) > 0.999 * level), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def remez(xs: list[Real], ys: list[Real], weights: list[Real], powers: range) -> list[Real]:
    """The coefficients of the given powers of x whose sum is nearest to y, in the weighted maximum norm."""
    # Dividing by the lowest power leaves a full polynomial, whose error alternates even across x = 0.
    weights = [weight * abs(x) ** powers.start for x, weight in zip(xs, weights, strict=True)]
    ys = [y / x**powers.start for x, y in zip(xs, ys, strict=True)]
    terms = len(powers)
    peaks = [int((i + 0.6) * len(xs) / (terms + 1)) for i in range(terms + 1)]
    while True:
        rows = [[xs[i] ** k for k in range(terms)] + [(-1) ** j / weights[i]] for j, i in enumerate(peaks)]
        *coefficients, level = mp.lu_solve(mp.matrix(rows), mp.matrix([ys[i] for i in peaks]))
        errors = [(mp.polyval(coefficients[::-1], x) - y) * w for x, y, w in zip(xs, ys, weights, strict=True)]
        if max(map(abs, errors)) < 1.01 * abs(level):
            return coefficients
        peaks = alternating_peaks(errors, abs(level), terms + 1)


def solve(fit: Fit, terms: int, precision: int) -> tuple[list[float], float]:
    """Coefficients of `precision` bits, and their largest error in units of 2^-precision."""
    low, high = fit.interval
    xs = [low + (high - low) * (1 - mp.cospi(mp.mpf(i + 0.5) / GRID_POINTS)) / 2 for i in range(GRID_POINTS)]
    rest = [fit.target(x) for x in xs]
    weights = [fit.weight(x) for x in xs]
    coefficients = []
    for power in range(terms):
        lowest = remez(xs, rest, weights, range(power, terms))[0]
        with mp.workprec(precision):
            coefficients.append(float(+lowest))
        rest = [y - coefficients[-1] * x**power for x, y in zip(xs, rest, strict=True)]
    return coefficients, float(max(abs(y) * w for y, w in zip(rest, weights, strict=True)) * 2**precision)


def main() -> None:
    print("// Written by tools/fit_coefficients.py. Coefficients start with the constant term.")
    print('#pragma once\n\n#include "jit/math/batch.h"\n\nnamespace gyre::compiler::math {\n')
    for fit in FITS:
        single, single_error = solve(fit, fit.terms[0], 24)
        double, double_error = solve(fit, fit.terms[1], 53)
        print(f"// {fit.meaning}. Relative error: {single_error:.2g} / 2^24 and {double_error:.2g} / 2^53.")
        print(f"inline constexpr double {fit.name}_f32[] = {{{', '.join(f'{c:.9g}F' for c in single)}}};")
        print(f"inline constexpr double {fit.name}_f64[] = {{{', '.join(map(repr, double))}}};")
        print(f"inline constexpr Polynomial {fit.name}_polynomial{{{fit.name}_f32, {fit.name}_f64}};\n")
    print("}  // namespace gyre::compiler::math")


if __name__ == "__main__":
    main()
