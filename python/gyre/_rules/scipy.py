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


def _floats(x: Any) -> Any:
    return as_array(x) if as_array(x).dtype.kind in "fc" else as_array(x).astype(FLOAT)


def _shifted(x: Any, axis: Any) -> tuple[Any, Any]:
    """Less its largest element, so that no exponential overflows."""
    top = np.max(_floats(x), axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    return _floats(x) - top, top


@rule("scipy.special.logsumexp")
def logsumexp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    shifted, top = _shifted(a, axis)
    return np.log(np.exp(shifted).sum(axis, keepdims=keepdims)) + (top if keepdims else top.squeeze(axis))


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


def _normal(formula: Any) -> Any:
    def function(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
        spread = np.where(as_array(scale) > 0, as_array(scale).astype(FLOAT), math.nan)
        return formula((as_array(x).astype(FLOAT) - loc) / spread, spread)[()]

    return function


def _cumulative(z: Any) -> Any:
    return result(special.FORMULAS["ndtr"](elements(z)), z)


rule("scipy.stats.norm.cdf")(_normal(lambda z, scale: _cumulative(z)))
rule("scipy.stats.norm.ppf")(lambda q, loc=0, scale=1: result(special.ndtri(elements(q, FLOAT))) * scale + loc)
rule("scipy.stats.norm.sf")(_normal(lambda z, scale: _cumulative(-z)))
rule("scipy.stats.norm.pdf")(_normal(lambda z, scale: np.exp(-z * z / 2) / math.sqrt(2 * math.pi) / scale))
rule("scipy.stats.norm.logpdf")(_normal(lambda z, scale: -z * z / 2 - math.log(2 * math.pi) / 2 - np.log(scale)))


def _finite(a: Any, check_finite: bool = True) -> Any:
    known(check_finite)
    if check_finite:
        require(elements(np.isfinite(as_array(a))), ValueError("array must not contain infs or NaNs"))
    return as_array(a)


@rule("scipy.linalg.solve_triangular")
def solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False, *, check_finite: bool = True
) -> Any:
    known(trans, lower, unit_diagonal)
    a, b, turns = _finite(a, check_finite), _finite(b, check_finite), trans not in (0, "N")
    return triangular_solve(a.mT if turns else a, b, bool(lower) != turns, bool(unit_diagonal))


@rule("scipy.linalg.cholesky")
def cholesky(a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    known(lower)
    return np.linalg.cholesky(_finite(a, check_finite), upper=not lower)


@rule("scipy.linalg.cho_factor")
def cho_factor(a: Any, lower: bool = False, *, check_finite: bool = True) -> Any:
    return cholesky(a, lower, check_finite=check_finite) + (np.triu(a, 1) if lower else np.tril(a, -1)), lower


@rule("scipy.linalg.cho_solve")
def cho_solve(c_and_lower: Any, b: Any, *, check_finite: bool = True) -> Any:
    c, lower = c_and_lower
    known(lower)
    half = solve_triangular(c, b, int(not lower), lower, check_finite=check_finite)
    return solve_triangular(c, half, int(lower), lower, check_finite=False)


rule("scipy.linalg.solve")(lambda a, b: np.linalg.solve(_finite(a), _finite(b)))
rule("scipy.linalg.norm")(lambda a, ord=None, axis=None: np.linalg.norm(_finite(a), ord, axis))
rule("scipy.linalg.inv")(lambda a: np.linalg.inv(_finite(a)))
rule("scipy.linalg.det")(lambda a: np.linalg.det(_finite(a).astype(FLOAT)))
rule("scipy.linalg.svd")(lambda a, full_matrices=True: tuple(np.linalg.svd(_finite(a), full_matrices)))


@rule("scipy.linalg.eigh")
def eigh(a: Any, *, eigvals_only: bool = False, driver: Any = None) -> Any:
    known(eigvals_only, driver)
    if not eigvals_only and driver != "evd":
        refuse('the signs of these eigenvectors are not those of np.linalg.eigh; call that, or pass driver="evd"')
    return np.linalg.eigvalsh(_finite(a)) if eigvals_only else tuple(np.linalg.eigh(_finite(a)))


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
    a = _floats(A)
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


@converted
def _filtered(b: Any, a: Any, x: Any) -> Any:
    """In the transposed direct form."""
    state, y = np.zeros((len(b), *x.shape[1:]), x.dtype), np.empty_like(x)
    for t in range(len(x)):
        y[t] = out = b[0] * x[t] + state[0]
        state[:-1] = state[1:] + np.multiply.outer(b[1:], x[t]) - np.multiply.outer(a[1:], out)
    return y


@rule("scipy.signal.lfilter")
def lfilter(b: Any, a: Any, x: Any, axis: int = -1) -> Any:
    b, a = (np.atleast_1d(as_array(each)) for each in (b, a))
    dtype, size = np.result_type(b, a, as_array(x), 1.0), max(len(a), len(b))
    taps = [np.pad(each / a[0], (0, size - len(each))).astype(dtype) for each in (b, a)]
    return np.moveaxis(_filtered(*taps, np.moveaxis(as_array(x).astype(dtype), axis, 0)), 0, axis).copy()


@converted
def _slid(padded: Any, kernel: Any) -> Any:
    rows, columns = padded.shape[0] - kernel.shape[0] + 1, padded.shape[1] - kernel.shape[1] + 1
    total = np.zeros((rows, columns), np.result_type(padded, kernel))
    for i, j in np.ndindex(kernel.shape):
        total += kernel[i, j] * padded[i : i + rows, j : j + columns]
    return total


@rule("scipy.signal.convolve")
def convolve(in1: Any, in2: Any, mode: str = "full") -> Any:
    a, b = as_array(in1), as_array(in2)
    if len(a.dims) > 2:
        refuse("a convolution can be compiled over one or two axes only; add up shifted slices")
    if len(a.dims) == 2:
        return convolve2d(a, b, mode)
    return np.convolve(a, b)[(len(b) - 1) // 2 :][: len(a)].copy() if mode == "same" else RULES[np.convolve](a, b, mode)


rule("scipy.signal.fftconvolve")(lambda in1, in2, mode="full": convolve(_floats(in1), _floats(in2), mode))


@rule("scipy.signal.convolve2d")
def convolve2d(in1: Any, in2: Any, mode: str = "full", boundary: str = "fill") -> Any:
    image, kernel = as_array(in1), as_array(in2)
    paddings: dict[str, Any] = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}
    if (
        len(image.dims) != 2
        or len(kernel.dims) != 2
        or mode not in ("full", "same", "valid")
        or boundary not in paddings
    ):
        raise ValueError("convolve2d takes two matrices, a mode of full, same or valid, and fill, wrap or symm")
    if mode == "valid" and kernel.size > image.size:
        image, kernel = kernel, image
    widths = [{"full": (n - 1, n - 1), "same": (n // 2, (n - 1) // 2), "valid": (0, 0)}[mode] for n in kernel.dims]
    return _slid(np.pad(image, widths, paddings[boundary]), kernel[::-1, ::-1])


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
