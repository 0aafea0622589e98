"""One draw from each distribution that needs a loop, by the method that NumPy uses, so that it takes the same words."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._control.calls import converted
from .._trace.faults import require_compilable
from .._trace.operands import elements


@converted
def gamma(stream: Any, shape: Any) -> Any:
    """Above 1 by Marsaglia and Tsang's method."""
    if shape == 0:
        return 0.0
    while shape <= 1:
        u = stream.unit() if shape < 1 else 0.0
        v = stream.exponential()
        if shape == 1:
            return v
        y = -np.log((1 - u) / shape) if u > 1 - shape else np.float64(0)
        x = (1 - shape + shape * y if u > 1 - shape else np.float64(u)) ** (1 / shape)
        if x <= v + y:
            return float(x)
    b = shape - 1 / 3
    while True:
        x = stream.normal()
        if (v := 1 + 1 / np.sqrt(9 * b) * x) > 0:
            v, u = v * v * v, stream.unit()
            if u < 1 - 0.0331 * (x * x) * (x * x) or np.log(u) < 0.5 * x * x + b * (1 - v + np.log(v)):
                return float(b * v)


@converted
def beta(stream: Any, a: Any, b: Any) -> Any:
    """Up to 1 by Jöhnk's method."""
    require_compilable(elements(max(a, b) > 1e-100), "beta cannot be compiled for such tiny parameters; scale them")
    while a <= 1 and b <= 1:
        first, second = np.log(stream.unit()) / a, np.log(stream.unit()) / b
        if (both := np.logaddexp(first, second)) <= 0:
            return float(np.exp(first - both))
    draws = np.array([a, b])
    for at in range(2):
        draws[at] = gamma(stream, draws[at])
    return float(draws[0] / (draws[0] + draws[1]))


@converted
def geometric(stream: Any, p: Any) -> Any:
    if p < 1 / 3:
        return int(np.ceil(-stream.exponential() / np.log1p(-p)))
    count, total, term, u = 1, p, p, stream.unit()
    while u > total:
        term *= 1 - p
        count, total = count + 1, total + term
    return count


@converted
def poisson(stream: Any, mean: Any) -> Any:
    """From 10 on by Hörmann's transformed rejection."""
    if mean < 10:
        count, product = 0, 1.0
        while mean > 0 and (product := product * stream.unit()) > np.exp(-mean):
            count += 1
        return count
    b = 0.931 + 2.53 * np.sqrt(mean)
    a = 0.02483 * b - 0.059
    while True:
        u, v = stream.unit() - 0.5, stream.unit()
        margin = 0.5 - abs(u)
        k = np.floor((2 * a / margin + b) * u + mean + 0.43)
        if margin >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return int(k)
        height = np.log(v) + np.log(1.1239 + 1.1328 / (b - 3.4)) - np.log(a / (margin * margin) + b)
        if k >= 0 and (margin >= 0.013 or v <= margin) and height <= k * np.log(mean) - mean - math.lgamma(k + 1):
            return int(k)


@converted
def _binomial_by_inversion(stream: Any, n: Any, p: Any) -> Any:
    q = 1 - p
    most = np.trunc(np.minimum(n, n * p + 10 * np.sqrt(n * p * q + 1)))
    while True:
        count, mass, u = 0, np.exp(n * np.log1p(-p)), np.float64(stream.unit())
        while u > mass and count <= most:
            count += 1
            u, mass = u - mass, (n - count + 1) * p * mass / (count * q)
        if count <= most:
            return count


def _stirling(x: Any) -> Any:
    return (13680 - (462 - (132 - (99 - 140 / x**2) / x**2) / x**2) / x**2) / x / 166320


@converted
def _is_under_binomial(v: Any, y: Any, n: Any, p: Any, mode: Any) -> Any:
    """Whether v is no more than the probability of y, as a share of that of the mode."""
    q, k, variance = 1 - p, abs(y - mode), n * p * (1 - p)
    if k <= 20 or k >= variance / 2 - 1:
        ratio = np.float64(1)
        for i in range(int(min(y, mode)) + 1, int(max(y, mode)) + 1):
            factor = p / q * (n + 1) / i - p / q
            ratio = ratio * factor if mode < y else ratio / factor
        return v <= ratio
    room, middle = k / variance * ((k * (k / 3 + 0.625) + 1 / 6) / variance + 0.5), -k * k / (2 * variance)
    if abs(np.log(v) - middle) > room:
        return np.log(v) < middle
    x, f, z, w = y + 1, mode + 1, n + 1 - mode, n - y + 1
    logs = (mode + 0.5) * np.log(f / x) + (n - mode + 0.5) * np.log(z / w) + (y - mode) * np.log(w * p / (x * q))
    return np.log(v) <= logs + _stirling(np.array([f, z, x, w])).sum()


@converted
def _binomial_by_rejection(stream: Any, n: Any, p: Any) -> Any:
    """Kachitvichyanukul and Schmeiser's: the hat is a triangle, two parallelograms, and two exponential tails."""
    q, peak = 1 - p, n * p + p
    mode, half = np.floor(peak), np.floor(2.195 * np.sqrt(n * p * q) - 4.6 * q) + 0.5
    left, right, c = mode + 0.5 - half, mode + 0.5 + half, 0.134 + 20.5 / (15.3 + mode)
    falls = np.array([(peak - left) / (peak - left * p), (right - peak) / (right * q)])
    falls *= 1 + falls / 2
    body = half * (1 + 2 * c)
    with_left = body + c / falls[0]
    while True:
        u, v = stream.unit() * (with_left + c / falls[1]), np.float64(stream.unit())
        if u <= half:
            return int(np.floor(mode + 0.5 - half * v + u))
        if u <= body:
            x = left + (u - half) / c
            v = v * c + 1 - abs(mode - x + 0.5) / half
        elif u <= with_left:
            x, v = left + np.log(v) / falls[0], v * (u - body) * falls[0]
        else:
            x, v = right - np.log(v) / falls[1], v * (u - with_left) * falls[1]
        if (u > body or v <= 1) and 0 <= np.floor(x) <= n and _is_under_binomial(v, np.floor(x), n, p, mode):
            return int(np.floor(x))


def _has_this_binomial() -> bool:
    """NumPy's last test of a draw is a little off, and a later release may mend it. This draw would show that."""
    return np.random.default_rng(9989).binomial(400, 0.5) == 223


@converted
def binomial(stream: Any, n: Any, p: Any) -> Any:
    rarer = min(p, 1 - p)
    if n * rarer <= 30:
        count = _binomial_by_inversion(stream, n, rarer)
    else:
        require_compilable(
            elements(_has_this_binomial()), "this NumPy draws large binomials in another way; draw them outside"
        )
        count = _binomial_by_rejection(stream, n, rarer)
    return int(n) - count if p > 0.5 else count
