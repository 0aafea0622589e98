"""Means, spreads and correlations, and the reductions that pass over NaN."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._trace import integers
from .._trace.dispatch import RULES, rule
from .._trace.faults import require
from .._trace.indexing import ALL
from .._trace.operands import as_array, axes_of, axis_of, elements, operand, shape_of
from .._trace.raw import BOOL, FLOAT, DType, real_dtype, supported
from .._trace.values import is_weak, result
from .products import matmul
from .reductions import total
from .shapes import atleast_2d, diagonal, flatten, moveaxis
from .ufuncs import computing, delivered


def _count(a: Any, axis: Any, keepdims: Any, where: Any) -> Any:
    shape = shape_of(a)
    if where is not True:
        return total(np.broadcast_to(as_array(where), shape), axis, keepdims=keepdims)
    return integers.product(shape[at] for at in axes_of(axis, len(shape)))


def _divided(value: Any, count: Any, dtype: DType) -> Any:
    divisor = result(elements(count, real_dtype(value.dtype if value.dtype.kind in "fc" else FLOAT)), value)
    return np.divide(value, divisor).astype(dtype)


@rule(np.mean, method="mean")
def mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: Any = False, *, where: Any = True
) -> Any:
    own = operand(a).dtype
    wanted = supported(dtype or (own if own.kind in "fc" else FLOAT))
    summed = total(a, axis, computing(wanted), keepdims=keepdims, where=where)
    return delivered(_divided(summed, _count(a, axis, keepdims, where), wanted), out)


@rule(np.var, method="var")
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    distance = operand(a) - mean(a, axis, dtype, keepdims=True, where=where)
    squares = (
        distance.real * distance.real + distance.imag * distance.imag
        if distance.dtype.kind == "c"
        else distance * distance
    )
    summed = total(squares, axis, dtype, keepdims=keepdims, where=where)
    return delivered(_divided(summed, np.maximum(_count(a, axis, keepdims, where) - ddof, 0), summed.dtype), out)


@rule(np.std, method="std")
def std(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, *args: Any, **options: Any) -> Any:
    return delivered(np.sqrt(var(a, axis, dtype, None, *args, **options)), out)


@rule(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False) -> Any:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    values, scale = as_array(a), as_array(weights)
    if scale.dims != values.dims:
        if axis is None or len(scale.dims) != 1:
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        scale = scale[(ALL, *[None] * (len(values.dims) - 1 - axis_of(axis, len(values.dims))))]
    dtype = np.result_type(values.dtype, scale.dtype, *([] if values.dtype.kind in "fc" else [FLOAT]))
    weight = total(np.broadcast_to(scale, shape_of(values)), axis, dtype, keepdims=keepdims)
    require(elements(weight, BOOL), ZeroDivisionError("Weights sum to zero, can't be normalized"))
    return total(np.multiply(values, scale, dtype=dtype), axis, keepdims=keepdims) / weight


def _ignoring_nan(function: Any, neutral: float) -> Any:
    def apply(a: Any, *args: Any, **options: Any) -> Any:
        a = as_array(a)
        return RULES[function](np.where(np.isnan(a), neutral, a) if a.dtype.kind in "fc" else a, *args, **options)

    return apply


def _nan_extreme(function: Any, neutral: float) -> Any:
    def apply(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        found = _ignoring_nan(function, neutral)(a, axis, keepdims=keepdims)
        is_empty = np.all(np.isnan(as_array(a)), axis, keepdims=keepdims)
        if function in (np.argmin, np.argmax):
            require(~elements(is_empty), ValueError("All-NaN slice encountered"))
        return np.where(is_empty, math.nan, found)[()] if found.dtype.kind == "f" else found

    return apply


for _name, _neutral in {"sum": 0, "prod": 1, "cumsum": 0, "cumprod": 1}.items():
    RULES[getattr(np, f"nan{_name}")] = _ignoring_nan(getattr(np, _name), _neutral)
for _name in ("min", "max", "argmin", "argmax"):
    RULES[getattr(np, f"nan{_name}")] = _nan_extreme(getattr(np, _name), math.inf if "min" in _name else -math.inf)
rule(np.nanmean)(lambda a, *args, **options: mean(a, *args, **options, where=~np.isnan(as_array(a))))


@rule(np.nanvar)
def nanvar(a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    if as_array(a).dtype.kind not in "fc":
        return var(a, axis, dtype, ddof=ddof, keepdims=keepdims)
    present = ~np.isnan(as_array(a))
    spread = var(a, axis, dtype, ddof=ddof, keepdims=keepdims, where=present)
    return np.where(_count(a, axis, keepdims, present) > ddof, spread, math.nan)[()]


rule(np.nanstd)(lambda *args, **options: np.sqrt(nanvar(*args, **options)))


@rule(np.cov)
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
) -> Any:
    arrays = [as_array(value) for value in (m, y) if value is not None]
    if any(len(array.dims) > 2 for array in arrays):
        raise ValueError("m has more than 2 dimensions")
    rows = [a.T if not rowvar and len(a.dims) == 2 else atleast_2d(a) for a in arrays]
    data: Any = np.concatenate(rows, dtype=np.result_type(FLOAT, *(array.dtype for array in arrays)))
    ddof, given = (
        int(not bias) if ddof is None else ddof,
        [as_array(w).astype(FLOAT) for w in (fweights, aweights) if w is not None],
    )
    if fweights is not None:
        require(elements(given[0] % 1 == 0), TypeError("fweights must be integer"))
    for each in given:
        require(elements(each >= 0), ValueError("weights cannot be negative"))
    weights: Any = math.prod(given)
    centred = data - np.average(data, 1, weights if given else None, keepdims=True)
    freedom = weights.sum() if given else data.size_of(1)
    freedom -= ddof if aweights is None else ddof * (weights * given[-1]).sum() / freedom
    return (matmul(centred * weights if given else centred, centred.conj().T) / np.maximum(freedom, 0)).squeeze()


@rule(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariance = cov(x, y, rowvar)
    if not covariance.dims:
        return covariance / covariance
    spread = np.sqrt(diagonal(covariance).real)
    scaled = covariance / spread[:, None] / spread
    return scaled if scaled.dtype.kind == "c" else np.clip(scaled, -1, 1)


@rule(np.nanquantile)
def nanquantile(a: Any, q: Any, axis: Any = None) -> Any:
    """NaN sorts last, so the others come first."""
    ordered: Any = np.sort(flatten(a) if axis is None else moveaxis(a, axis, -1))
    share, last = as_array(q).astype(FLOAT), np.maximum(np.sum(ordered == ordered, -1, keepdims=True) - 1, 0)
    require(elements((share >= 0) & (share <= 1)), ValueError("Quantiles must be in the range [0, 1]"))
    place, dtype = share.reshape(-1) * last, np.result_type(ordered, q if is_weak(q) else as_array(q), 1.0)
    low, high = (
        np.take_along_axis(ordered, at.astype(int), -1).astype(dtype) for at in (np.floor(place), np.ceil(place))
    )
    values = (low + (high - low) * (place - np.floor(place))).astype(dtype)
    return moveaxis(values, -1, 0).copy().reshape((*share.dims, *values.dims[:-1]))[()]


rule(np.nanmedian)(lambda a, axis=None: nanquantile(a, 0.5, axis))
rule(np.nanpercentile)(lambda a, q, axis=None: nanquantile(a, (q if is_weak(q) else operand(q)) / 100, axis))
