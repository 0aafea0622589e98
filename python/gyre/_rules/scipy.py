"""The commonest of SciPy, beyond its ufuncs. It is never imported, so its functions have their rules by name."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from .._control.calls import converted
from .._errors import refuse
from .._trace.dispatch import RULES, rule
from .._trace.faults import require
from .._trace.operands import as_array, elements, known
from .._trace.raw import FLOAT
from .._trace.values import result
from . import special
from .linalg import triangular_solve


def floats(x: Any) -> Any:
    return as_array(x) if as_array(x).dtype.kind in "fc" else as_array(x).astype(FLOAT)


def _shifted(x: Any, axis: Any) -> tuple[Any, Any]:
    """Less its largest element, so that no exponential overflows."""
    top = np.max(floats(x), axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    return floats(x) - top, top


@rule("scipy.special.logsumexp")
def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Any:
    shifted, top = _shifted(a if b is None else np.where(as_array(b) == 0, -math.inf, a), axis)
    return np.log((np.exp(shifted) if b is None else np.exp(shifted) * b).sum(axis, keepdims=keepdims)) + (
        top if keepdims else top.squeeze(axis)
    )


@rule("scipy.special.softmax")
def softmax(x: Any, axis: Any = None) -> Any:
    weights = np.exp(_shifted(x, axis)[0])
    return weights / weights.sum(axis, keepdims=True)


@rule("scipy.special.log_softmax")
def log_softmax(x: Any, axis: Any = None) -> Any:
    shifted = _shifted(x, axis)[0]
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


@rule("scipy.special.factorial")
def factorial(n: Any) -> Any:
    counts = elements(n, FLOAT)
    return np.where(result(counts) < 0, 0, result(special.gamma(counts + 1)))[()]


@rule("scipy.special.comb")
def comb(N: Any, k: Any) -> Any:
    whole, part = (as_array(each).astype(FLOAT) for each in (N, k))
    logs = [result(special.lgamma(elements(x + 1))) for x in (whole, part, whole - part)]
    ways = np.exp(logs[0] - logs[1] - logs[2])
    ways = np.where((whole % 1 == 0) & (part % 1 == 0) & (ways < 1e12), np.round(ways), ways)
    return np.where((part <= whole) & (part >= 0), ways, 0.0)[()]


def finite(a: Any, check_finite: bool = True) -> Any:
    known(check_finite)
    if check_finite:
        require(elements(np.isfinite(as_array(a))), ValueError("array must not contain infs or NaNs"))
    return as_array(a)


@rule("scipy.linalg.solve_triangular")
def solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False, *, check_finite: bool = True
) -> Any:
    known(trans, lower, unit_diagonal)
    a, b, turns = finite(a, check_finite), finite(b, check_finite), trans not in (0, "N")
    return triangular_solve(
        (a.conj() if trans in (2, "C") else a).mT if turns else a, b, bool(lower) != turns, bool(unit_diagonal)
    )


@rule("scipy.linalg.cholesky")
def cholesky(a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    known(lower)
    return np.linalg.cholesky(finite(a, check_finite), upper=not lower)


@rule("scipy.linalg.cho_factor")
def cho_factor(a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    return cholesky(a, lower, check_finite=check_finite) + (np.triu(a, 1) if lower else np.tril(a, -1)), lower


@rule("scipy.linalg.cho_solve")
def cho_solve(c_and_lower: Any, b: Any, *, check_finite: bool = True) -> Any:
    c, lower = c_and_lower
    known(lower)
    half = solve_triangular(c, b, int(not lower), lower, check_finite=check_finite)
    return solve_triangular(c, half, int(lower), lower, check_finite=False)


@rule("scipy.linalg.solve")
def solve(a: Any, b: Any, lower: bool = False, *, check_finite: bool = True, assume_a: Any = None) -> Any:
    known(lower, assume_a)
    a, b = finite(a, check_finite), finite(b, check_finite)
    if assume_a in ("pos", "positive definite"):
        return cho_solve((cholesky(a, lower, check_finite=False), lower), b, check_finite=False)
    if assume_a in ("sym", "symmetric"):
        a = np.tril(a) + np.tril(a, -1).mT if lower else np.triu(a) + np.triu(a, 1).mT
    elif assume_a not in (None, "gen", "general"):
        refuse(f"assume_a={assume_a!r} cannot be compiled; leave it out")
    return np.linalg.solve(a, b)


rule("scipy.linalg.norm")(lambda a, ord=None, axis=None: np.linalg.norm(finite(a), ord, axis))
rule("scipy.linalg.eigvalsh")(lambda a: np.linalg.eigvalsh(finite(a)))
rule("scipy.linalg.pinv")(
    lambda a: np.linalg.pinv(floats(finite(a)), max(as_array(a).dims) * float(np.finfo(floats(a).dtype).eps))
)
rule("scipy.linalg.inv")(lambda a: np.linalg.inv(finite(a)))
rule("scipy.linalg.det")(lambda a: np.linalg.det(finite(a).astype(np.promote_types(as_array(a).dtype, FLOAT))))
rule("scipy.linalg.svd")(lambda a, full_matrices=True: tuple(np.linalg.svd(finite(a), full_matrices)))


@rule("scipy.linalg.eigh")
def eigh(a: Any, *, eigvals_only: bool = False, driver: Any = None) -> Any:
    known(eigvals_only, driver)
    if not eigvals_only and driver != "evd":
        refuse('the signs of these eigenvectors are not those of np.linalg.eigh; call that, or pass driver="evd"')
    return np.linalg.eigvalsh(finite(a)) if eigvals_only else tuple(np.linalg.eigh(finite(a)))


@converted
def _exponential(a: Any) -> Any:
    """Halves the matrix until its series soon ends, and squares the sum as often. The 1 is added last, for accuracy."""
    halvings = int(max(np.ceil(np.log2(np.linalg.norm(a, 1))), np.float64(0)))
    small, total = a * 0.5**halvings, np.zeros_like(a)
    for k in range(18, 0, -1):
        total = (small + small @ total) / k
    total += np.eye(len(a))
    for _ in range(halvings):
        total = total @ total
    return total


@rule("scipy.linalg.expm")
def expm(A: Any) -> Any:
    a = floats(A)
    if len(a.dims) != 2:
        refuse("expm can be compiled for one matrix only; loop over them")
    return _exponential(a.astype(np.promote_types(a.dtype, FLOAT))).astype(a.dtype)


_METRICS = {
    "euclidean": lambda apart: np.sqrt((apart * apart).sum(-1)),
    "sqeuclidean": lambda apart: (apart * apart).sum(-1),
    "cityblock": lambda apart: abs(apart).sum(-1),
    "chebyshev": lambda apart: abs(apart).max(-1),
}


@rule("scipy.spatial.distance.cdist")
def cdist(XA: Any, XB: Any, metric: str = "euclidean") -> Any:
    a, b = (as_array(x).astype(FLOAT) for x in (XA, XB))
    if len(a.dims) != 2 or a.dims[1:] != b.dims[1:]:
        raise ValueError("XA and XB must be matrices with the same number of columns")
    if metric not in _METRICS:
        refuse(f"the metric {metric!r} cannot be compiled; use one of {', '.join(_METRICS)}")
    return _METRICS[metric](a[:, None] - b).copy()


@rule("scipy.spatial.distance.pdist")
def pdist(X: Any, metric: str = "euclidean") -> Any:
    return cdist(X, X, metric)[RULES[np.triu_indices](as_array(X).size_of(0), 1)]


@rule("scipy.spatial.distance.squareform")
def squareform(X: Any) -> Any:
    pairs = as_array(X)
    count = math.isqrt(2 * len(pairs)) + 1
    if len(pairs.dims) != 1:
        refuse("squareform can be compiled for a vector only; index the matrix with np.triu_indices")
    if count * (count - 1) != 2 * len(pairs):
        raise ValueError("Incompatible vector size. It must be a binomial coefficient n choose 2.")
    matrix, (rows, columns) = RULES[np.zeros]((count, count), pairs.dtype), RULES[np.triu_indices](count, 1)
    matrix[rows, columns] = matrix[columns, rows] = pairs
    return matrix


@rule("scipy.integrate.cumulative_trapezoid")
def cumulative_trapezoid(y: Any, x: Any = None, dx: Any = 1.0, *, initial: Any = None) -> Any:
    known(initial)
    if initial not in (None, 0):
        raise ValueError("`initial` must be `None` or `0`.")
    heights = as_array(y)
    totals = np.cumsum((dx if x is None else np.diff(as_array(x))) * (heights[..., 1:] + heights[..., :-1]) / 2.0, -1)
    return totals if initial is None else np.pad(totals, [(0, 0)] * (totals.ndim - 1) + [(1, 0)])


def _as_numpy(function: Any, *args: Any, **kwargs: Any) -> Any:
    return RULES[function](*args, **kwargs)


rule("scipy.integrate.trapezoid")(functools.partial(_as_numpy, np.trapezoid))
for _name in (prefix + "fft" + suffix for prefix in ("", "i", "r", "ir") for suffix in ("", "2", "n")):
    rule(f"scipy.fft.{_name}")(functools.partial(_as_numpy, getattr(np.fft, _name)))
