"""Polynomials, as vectors of coefficients with the highest power first."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._control.calls import converted
from .._trace.dispatch import rule
from .._trace.faults import require_compilable
from .._trace.operands import as_array, elements, known
from .._trace.raw import FLOAT, INT
from .creation import arange
from .decompositions import complex_eig, real_if_possible


@rule(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    at = as_array(x)
    total = np.zeros_like(at)
    for coefficient in as_array(p):
        total = total * at + coefficient
    return total


@rule(np.vander)
def vander(x: Any, N: Any = None, increasing: bool = False) -> Any:
    known(N, increasing)
    points = as_array(x).astype(np.promote_types(as_array(x).dtype, INT))
    if len(points.dims) != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    powers = [np.ones_like(points)]
    for _ in range(1, len(points) if N is None else N):
        powers.append(powers[-1] * points)
    return np.stack(powers if increasing else powers[::-1], 1)[:, :N].copy()


@rule(np.polyfit)
def polyfit(x: Any, y: Any, deg: int, rcond: Any = None, *, w: Any = None) -> Any:
    known(deg)
    points, values = (np.add(as_array(each), 0.0) for each in (x, y))
    if deg < 0:
        raise ValueError("expected deg >= 0")
    basis, columns = vander(points, deg + 1), (..., *[None] * (values.ndim - 1))
    if w is not None:
        basis, values = basis * as_array(w)[:, None], values * as_array(w)[columns]
    scale = np.linalg.norm(basis, axis=0)
    return np.linalg.lstsq(basis / scale, values, rcond)[0] / scale[columns]


@rule(np.polyder)
def polyder(p: Any, m: int = 1) -> Any:
    known(m)
    p = as_array(p)
    for _ in range(m):
        p = p[:-1] * arange(len(p) - 1, 0, -1)
    return p


@rule(np.polyint)
def polyint(p: Any) -> Any:
    return np.append(as_array(p) / arange(len(as_array(p)), 0, -1), np.zeros(1, FLOAT))


@rule(np.polymul)
def polymul(a1: Any, a2: Any) -> Any:
    both: Any = [np.atleast_1d(as_array(each)) for each in (a1, a2)]
    for each in both:
        is_led = (each[0] != 0) | (each.size == 1)
        require_compilable(elements(is_led), "a leading zero would shorten the product; use np.convolve")
    return np.convolve(*both)


def _aligned(a1: Any, a2: Any) -> list[Any]:
    both: Any = [np.atleast_1d(as_array(each)) for each in (a1, a2)]
    return [np.pad(each, (max(map(len, both)) - len(each), 0)) for each in both]


rule(np.polyadd)(lambda a1, a2: np.add(*_aligned(a1, a2)))
rule(np.polysub)(lambda a1, a2: np.subtract(*_aligned(a1, a2)))


@converted
def _roots(p: Any, degrees: tuple[int, ...]) -> Any:
    """Each trailing zero is a root at 0. Those come last, and leave a smaller companion matrix."""
    matrix = np.eye(len(p) - 1, k=-1, dtype=p.dtype)
    matrix[:1] = -p[1:] / p[0]
    found, last = np.zeros(len(matrix), np.result_type(p.dtype, 1j)), np.where(p != 0, np.arange(len(p)), 0).max()
    for degree in degrees:
        if degree == last:
            found[:degree] = complex_eig(matrix[:degree, :degree], False)[0]
    return found


@rule(np.roots)
def roots(p: Any) -> Any:
    p = as_array(p)
    require_compilable(
        elements(p[0] != 0), "the first coefficient decides how many roots there are; drop it if it is 0"
    )
    return real_if_possible(p, _roots(p if p.dtype.kind in "fc" else p.astype(FLOAT), tuple(range(1, len(p)))))[0]
