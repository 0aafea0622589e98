"""Calls of ufuncs. NumPy itself is asked for the types."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._trace.dispatch import RULES, on_host, rule
from .._trace.integers import MAX, MIN, bounds
from .._trace.operands import elements, fitted, known, operand
from .._trace.raw import BOOL, FLOAT, INT, UNKNOWN, DType, Raw, cast, each, supported
from .._trace.values import PYTHON_TYPES, Array, Scalar, dtype_of, is_weak, limits, result
from . import complexes, reals, special

_HALF, _SINGLE = np.dtype(np.float16), np.dtype(np.float32)
_TABLES = {"b": reals.BOOLEANS, "i": reals.INTEGERS, "u": reals.INTEGERS, "f": reals.FLOATS, "c": complexes.FORMULAS}
_COMPARISONS = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}
_LOGIC = {np.logical_and, np.logical_or, np.logical_xor, np.logical_not}
_MAX_MULTIPLIED_POWER = 16


def computing(dtype: DType) -> DType:
    """As in NumPy, half precision is only stored."""
    return _SINGLE if dtype == _HALF else dtype


def _own_loop(ufunc: np.ufunc, x: Any) -> tuple[Any, ...]:
    """The program calls the ufunc's machine code for each element, as for Bessel's. That has no derivative."""
    loop, places = ufunc.types.index("d->" + "d" * ufunc.nout), list(range(1, ufunc.nout + 2))
    if UNKNOWN in x.shape:
        refuse(
            f"{ufunc.__name__} cannot be compiled for an array of run-time length; apply it before the mask or slice"
        )
    line = core.call_ufunc(core.reshape(cast(x, FLOAT), [-1, 1]), ufunc, loop, places, [1], [8] * ufunc.nargs)  # type: ignore[arg-type]
    return tuple(core.reshape_like(core.index(line, (..., at)), x) for at in places[:-1])


def formula_for(ufunc: np.ufunc, dtype: DType) -> Callable[..., Any]:
    name = ufunc.__name__
    is_scipys = getattr(sys.modules.get("scipy.special"), name, None) is ufunc
    table = _TABLES[dtype.kind] if getattr(np, name, None) is ufunc else special.FORMULAS if dtype.kind == "f" else {}
    if name not in table and dtype.kind == "f" and is_scipys and "d->" + "d" * ufunc.nout in ufunc.types:
        return functools.partial(_own_loop, ufunc)
    if name not in table:
        refuse(f"{name} cannot be compiled for {dtype}; convert the operands, or call it outside the jitted function")
    return table[name]


def _promoted_as(value: Any) -> Any:
    if is_weak(value):
        return BOOL if dtype_of(value) == BOOL else PYTHON_TYPES[dtype_of(value)]
    return value.dtype


@functools.lru_cache(4096, typed=True)
def _loop(ufunc: np.ufunc, dtype: DType | None, casting: str, *types: Any) -> tuple[DType, ...]:
    signature = {} if dtype is None else {"signature": (None,) * ufunc.nin + (dtype,) * ufunc.nout}
    return tuple(map(supported, on_host(ufunc.resolve_dtypes, types, casting=casting, **signature)))


def multiplied(base: Any, count: int, times: Callable[[Any, Any], Any]) -> Any:
    """A positive power, by squaring."""
    if count == 1:
        return base
    half = multiplied(base, count // 2, times)
    return times(times(half, half), base) if count % 2 else times(half, half)


def _plain_power(base: Raw, exponent: Any) -> Raw | None:
    """A power that needs no logarithm."""
    kind = base.dtype.kind
    if type(exponent) not in (int, float) or kind == "b":
        return None
    if exponent == 0.5 and kind in "fc":
        return _TABLES[kind]["sqrt"](base)
    if not (1 <= abs(exponent) <= _MAX_MULTIPLIED_POWER and exponent % 1 == 0) or (exponent < 0 and kind in "iu"):
        return None
    table = _TABLES[kind]
    return multiplied(base if exponent > 0 else table["reciprocal"](base), int(abs(exponent)), table["multiply"])


def _compare_integers(ufunc: np.ufunc, a: Any, b: Any) -> Raw:
    """Exactly, whatever their types."""
    compare = reals.INTEGERS[ufunc.__name__]
    spans = [bounds(x) if type(x) in (int, Scalar) else limits(x.dtype) for x in (a, b)]
    for dtype in [*(x.dtype for x in (a, b) if not is_weak(x)), INT, np.dtype(np.uint64)]:
        if all(limits(dtype)[0] <= low and high <= limits(dtype)[1] for low, high in spans):
            return compare(elements(a, dtype), elements(b, dtype))
    signs: list[Any] = [
        elements(x, FLOAT) if type(x) is not int else float(max(min(x, 2**65), -(2**65))) for x in (a, b)
    ]
    if any(type(x) is int and not MIN <= x <= 2 * MAX + 1 for x in (a, b)):
        return compare(*signs)
    bits = [cast(operand(x).read(), np.dtype(np.uint64)) for x in (a, b)]
    return core.where((signs[0] < 0) | (signs[1] < 0), compare(*signs), compare(*bits))


def compute(ufunc: np.ufunc, args: list[Any], outs: Any = None, dtype: Any = None, casting: str = "same_kind") -> Any:
    """The results in the graph. The arguments are Python's numbers, Scalars or Arrays."""
    types = [_promoted_as(arg) for arg in args]
    if ufunc in _COMPARISONS and dtype is None and all(dtype_of(arg).kind in "iu" for arg in args):
        return [_compare_integers(ufunc, *args)]
    if all(isinstance(each, type) for each in types) and ufunc in _COMPARISONS | _LOGIC:
        types = [np.dtype(each) for each in types]
    wanted = [None if out is None else out.dtype for out in outs or [None] * ufunc.nout]
    loop = _loop(ufunc, None if dtype is None else np.dtype(dtype), casting, *types, *wanted)
    inputs = (BOOL,) * ufunc.nin if ufunc in _LOGIC else loop
    raws: list[Any] = [cast(elements(arg, its), computing(its)) for arg, its in zip(args, inputs, strict=False)]
    value = _plain_power(raws[0], args[1]) if ufunc is np.power else None
    if ufunc in (np.floor_divide, np.remainder) and loop[0].kind in "iu" and type(args[1]) is int and args[1] > 0:
        value = (core.floor_divide if ufunc is np.floor_divide else operator.mod)(*raws)
    if value is None:
        value = formula_for(ufunc, raws[0].dtype)(*raws)
    values = value if isinstance(value, tuple) else (value,)
    return [cast(value, its) for value, its in zip(values, loop[ufunc.nin :], strict=True)]


def write_out(out: Any, raw: Raw, where: Any = True) -> Array:
    """Honours `out`."""
    if type(out) is not Array:
        raise TypeError("return arrays must be of ArrayType")
    if len(raw.shape) > len(out.dims):
        raise ValueError(f"non-broadcastable output operand with shape {out.dims} doesn't match the shape {raw.shape}")
    raw = fitted(cast(raw, out.dtype), out.dims)
    if where is not True:
        chosen = elements(where, BOOL)
        raw = each(lambda new, old: core.where(chosen, new, old), raw, out.read())
    out.write(raw)
    return out


def delivered(value: Any, out: Any) -> Any:
    """The result of a function, or its `out` with that result in it."""
    out = out[0] if isinstance(out, tuple) else out
    if out is None:
        return value
    if type(out) is Array and not np.can_cast(value.dtype, out.dtype, "same_kind"):
        refuse(f"an out of {out.dtype} for a result of {value.dtype} cannot be compiled; assign the result instead")
    if type(out) is Array and UNKNOWN not in value.dims + out.dims and value.dims != out.dims:
        raise ValueError(f"output array has shape {out.dims}, but the result has {value.dims}")
    return write_out(out, value.read())


@rule(np.ufunc)
def call_ufunc(
    ufunc: np.ufunc, *args: Any, out: Any = None, where: Any = True, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    known(dtype, casting)
    if not ufunc.nin <= len(args) <= ufunc.nargs:
        raise TypeError(f"{ufunc.__name__}() takes from {ufunc.nin} to {ufunc.nargs} positional arguments")
    outs = args[ufunc.nin :] or (out if isinstance(out, tuple) else (out,))
    outs += (None,) * (ufunc.nout - len(outs))
    if any(each is not None and type(each) is not Array for each in outs):
        raise TypeError("return arrays must be of ArrayType")
    inputs = [arg if is_weak(arg) else operand(arg) for arg in args[: ufunc.nin]]
    if where is not True and outs[0] is None:
        refuse("`where` without `out` leaves elements unset; give `out`, or use np.where")
    raws = compute(ufunc, inputs, outs, dtype, casting)
    values = [result(r, *inputs) if o is None else write_out(o, r, where) for r, o in zip(raws, outs, strict=True)]
    return values[0] if len(values) == 1 else tuple(values)


ALL = [
    getattr(np, name) for name in sorted({name for table in _TABLES.values() for name in table}) if hasattr(np, name)
]
RULES.update({ufunc: functools.partial(call_ufunc, ufunc) for ufunc in ALL})
