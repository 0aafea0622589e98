"""Functions of each element that are no ufuncs: choosing, rounding and comparing."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from .. import _native as core
from .._control.branches import truth
from .._control.comparisons import and_
from .._trace import integers
from .._trace.dispatch import RULES, rule
from .._trace.operands import as_array, elements, known, operand, shape_of
from .._trace.raw import BOOL, cast, each, supported
from .._trace.values import is_weak, limits, new_array, result
from .creation import result_type
from .ufuncs import computing, delivered


@rule(np.where)
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return RULES[np.nonzero](condition)
    if len(choices) != 2:
        raise ValueError("either both or neither of x and y should be given")
    x, y = (choice if is_weak(choice) else operand(choice) for choice in choices)
    dtype, holds = supported(result_type(x, y)), elements(condition, BOOL)
    raws = [cast(operand(c).read(), dtype) if dtype.kind in "iu" else elements(c, dtype) for c in (x, y)]
    return new_array(each(lambda a, b: core.where(holds, a, b), *raws), condition, x, y)


@rule(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    chosen = RULES[np.asarray](default, result_type(*choicelist, default))
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        chosen = where(condition, choice, chosen)
    return chosen


@rule(np.clip, method="clip")
def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None) -> Any:
    value, ends = operand(a), [min if a_min is None else a_min, max if a_max is None else a_max]
    for ufunc, limit, end, nearer in zip(
        (np.maximum, np.minimum), limits(value.dtype), ends, (integers.maximum, integers.minimum), strict=True
    ):
        if value.dtype.kind in "iu" and is_weak(end) and integers.is_integer(end):
            end = nearer(end, limit)  # NumPy lets a Python integer lie outside the dtype here
        value = value if end is None else ufunc(value, end)
    return delivered(result(value.read(), value), out)


@rule(np.round, np.around, method="round")
def round_(a: Any, decimals: int = 0, out: Any = None) -> Any:
    known(decimals)
    value = operand(a)
    if value.dtype.kind in "iu" and decimals >= 0:
        return delivered(+result(value.read(), value), out)
    scale = 10.0 ** abs(decimals)
    value = result(value.read(), value)
    rounded = (
        np.rint(value * scale) / scale
        if decimals > 0
        else np.rint(value / scale) * scale
        if decimals
        else np.rint(value)
    )
    return delivered(rounded.astype(value.dtype) if value.dtype.kind in "iu" else rounded, out)


rule(np.fix)(lambda x: np.trunc(x))


@rule(np.nan_to_num)
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    value = operand(x)
    if value.dtype.kind not in "fc":
        return result(value.read(), value)
    largest = float(np.finfo(value.dtype).max)

    def finite(part: core.Tensor) -> core.Tensor:
        high, low = (elements(d if e is None else e, part.dtype) for e, d in ((posinf, largest), (neginf, -largest)))
        wide = core.astype(part, computing(part.dtype))
        return core.where(
            core.isnan(wide),
            elements(nan, part.dtype),
            core.where(core.isinf(wide), core.where(wide > 0, high, low), part),
        )

    return result(each(finite, value.read()), value)


@rule(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    x, y = (v if is_weak(v) else operand(v) for v in (a, b))
    y = y * 1.0 if is_weak(y) else y.astype(result_type(y, 1.0))
    close = (np.less_equal(np.abs(np.subtract(x, y)), atol + rtol * abs(y)) & np.isfinite(y)) | np.equal(x, y)
    return close | (np.isnan(x) & np.isnan(y)) if equal_nan else close


rule(np.allclose)(lambda *args, **options: truth(np.all(isclose(*args, **options))))
rule(np.isposinf)(lambda x: np.isinf(x) & (x > 0))
rule(np.isneginf)(lambda x: np.isinf(x) & (x < 0))


@rule(np.array_equal)
def array_equal(a1: Any, a2: Any) -> Any:
    a, b = as_array(a1), as_array(a2)
    if len(a.dims) != len(b.dims):
        return False
    pairs = zip(shape_of(a), shape_of(b), strict=True)
    return and_(True, *(functools.partial(operator.eq, *pair) for pair in pairs), lambda: truth(np.all(a == b)))
