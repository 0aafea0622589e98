"""Arrays from nothing, from sequences, and from other arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _native as core
from .._control.subscripts import item
from .._errors import refuse
from .._trace import integers
from .._trace.dispatch import RULES, Traced, on_host, rule
from .._trace.faults import require, require_compilable
from .._trace.indexing import transposed
from .._trace.layouts import row_major
from .._trace.operands import (
    as_array,
    assigned,
    broadcast,
    elements,
    fitted,
    is_traced,
    known,
    operand,
    shape_of,
    sizes,
)
from .._trace.raw import BOOL, DTYPES, FLOAT, INT, UNKNOWN, DType, cast, supported
from .._trace.state import current, only_inputs
from .._trace.values import Array, Scalar, is_weak, new_array, origins_of, result
from .._trace.views import graph_int
from .builtins import to_int


def _in_order(raw: Any, order: Any, *like: Any) -> Array:
    known(order)
    array = new_array(raw)
    backwards = row_major(len(array.dims))[::-1]
    source = like[0] if like and type(like[0]) is Array and not like[0].ordered else None
    if source is not None and order in ("K", None) and len(source.dims) == len(array.dims):
        return array.laid_out(source.layout)
    is_fortran = order == "F" or (order == "A" and source is not None and source.layout == backwards)
    return array.laid_out(backwards) if is_fortran else array


def _type(dtype: Any, default: Any = FLOAT) -> DType:
    known(dtype)
    return supported(default if dtype is None else dtype)


def _filled(shape: Any, value: Any, dtype: DType) -> Any:
    if any(isinstance(size, int) and size < 0 for size in shape):
        raise ValueError("negative dimensions are not allowed")
    dims = tuple(size if isinstance(size, int) else UNKNOWN for size in shape)
    return broadcast(fitted(elements(value, dtype), dims), shape)


@rule(np.full, always=True)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Array:
    return _in_order(_filled(sizes(shape), fill_value, _type(dtype, operand(fill_value).dtype)), order)


@rule(np.full_like, always=True)
def full_like(a: Any, fill_value: Any, dtype: Any = None, order: str = "K", *, shape: Any = None) -> Array:
    a = operand(a)
    return _in_order(
        _filled(shape_of(a) if shape is None else sizes(shape), fill_value, _type(dtype, a.dtype)), order, a
    )


@rule(np.zeros, np.empty, np.ndarray, always=True)
def zeros(shape: Any, dtype: Any = None, order: str = "C") -> Array:
    return full(shape, 0, _type(dtype), order)


@rule(np.ones, always=True)
def ones(shape: Any, dtype: Any = None, order: str = "C") -> Array:
    return full(shape, 1, _type(dtype), order)


@rule(np.zeros_like, np.empty_like, always=True)
def zeros_like(a: Any, dtype: Any = None, order: str = "K", *, shape: Any = None) -> Array:
    return full_like(a, 0, dtype, order, shape=shape)


@rule(np.ones_like, always=True)
def ones_like(a: Any, dtype: Any = None, order: str = "K", *, shape: Any = None) -> Array:
    return full_like(a, 1, dtype, order, shape=shape)


@rule(np.array)
def array(object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", ndmin: int = 0) -> Array:
    known(copy, ndmin)
    value = operand(object, dtype and _type(dtype))
    wanted = _type(dtype, value.dtype)
    if hasattr(type(object), "as_array") and (len(value.dims) > 1 or wanted != _type(dtype, FLOAT)):
        # NumPy makes an empty list a vector of floats, whatever its items would have been.
        require_compilable(
            integers.tensor(value.size_of(0)) > 0,
            "an empty list does not tell its array's dtype or axes; pass dtype=, or use np.empty when it is empty",
        )
    if copy or type(object) is not Array or wanted != value.dtype:
        if copy is False:
            raise ValueError("Unable to avoid copy while creating an array as requested.")
        value = _in_order(assigned(value, wanted) if is_weak(value) else elements(value, wanted), order, value)
    elif order not in ("K", "A", None) and not (value.dense and (order == "C" or len(value.dims) < 2)):
        source, value = value, _in_order(value.read(), order)
        value.cell.may_view(np.asarray, source, None, order)
    return value[(None,) * (ndmin - len(value.dims))] if ndmin > len(value.dims) else value


@rule(np.asarray, np.asanyarray)
def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Array:
    return array(a, dtype, copy=copy, order=order or "K")


rule(np.ascontiguousarray)(lambda a, dtype=None: array(a, dtype, copy=None, order="C", ndmin=1))
rule(np.asfortranarray)(lambda a, dtype=None: array(a, dtype, copy=None, order="F", ndmin=1))
rule(np.copy)(lambda a, order="K": array(a, order=order))
rule(method="copy")(lambda a, order="C": array(a, order=order) if type(a) is Array else a)


@rule(np.astype, method="astype")
def astype(x: Any, dtype: Any, order: str = "K", casting: str = "unsafe", *, copy: bool = True) -> Any:
    if not np.can_cast(x.dtype, _type(dtype), casting):  # type: ignore[arg-type]
        raise TypeError(f"Cannot cast array data from {x.dtype} to {np.dtype(dtype)} according to the rule '{casting}'")
    if type(x) is Scalar:
        return result(cast(x.raw, _type(dtype)), x)
    return array(x, _type(dtype), copy=copy or None, order=order)


def _scalar_type(dtype: DType) -> Any:
    def convert(value: Any) -> Any:
        x = operand(value, dtype)
        return result(assigned(x, dtype) if is_weak(x) else elements(x, dtype), x)

    return convert


RULES.update({dtype.type: _scalar_type(dtype) for dtype in DTYPES})


@rule(np.arange, always=True)
def arange(start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None) -> Array:
    start, stop = (0, start) if stop is None else (0 if start is None else start, stop)
    step = 1 if step is None else step
    ends = (start, stop, step)
    if only_inputs(origins := origins_of(*ends)):
        current().specialise(origins)
    natural = np.result_type(INT, *(operand(end).dtype for end in ends))
    if natural.kind != "i":
        if not is_traced(ends):
            return operand(on_host(np.arange, start, stop, step, dtype))
        count = integers.maximum(to_int((stop - start) / step, core.ceil), 0)
        return astype(start + arange(count) * ((start + step) - start), _type(dtype, natural))
    if type(step) is Scalar:
        require(elements(step, BOOL), ZeroDivisionError("division by zero"))
        first, stop, step = map(integers.as_int, ends)
        return astype(first + arange(integers.maximum(-((first - stop) // step), 0)) * step, _type(dtype, INT))
    if step == 0:
        raise ZeroDivisionError("division by zero")
    first, step = integers.as_int(start), int(step)
    positions = core.arange(graph_int(integers.count(first, integers.as_int(stop), step)), INT)
    positions = positions if step == 1 else positions * step
    return new_array(cast(positions + graph_int(first), _type(dtype, INT)))


@rule(np.linspace)
def linspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, retstep: bool = False, dtype: Any = None
) -> Any:
    known(endpoint, retstep)
    (num,) = sizes(num)
    is_known = isinstance(num, int)
    if is_known and num < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    if not is_known:
        require(elements(num >= 0), ValueError("Number of samples must be non-negative."))
    inexact = result_type(start, stop, 1.0)
    first, last = (asarray(end, inexact) for end in (start, stop))
    gaps, delta = num - 1 if endpoint else num, last - first
    places = arange(num).reshape((-1,) + (1,) * delta.ndim)
    step = delta / integers.maximum(gaps, 1)
    points = places.astype(inexact) * step + first
    if endpoint:
        points = np.where((places == gaps) & (places > 0), last, points)
    if retstep and not (is_known and gaps > 0):
        step = math.nan if is_known else np.where(gaps > 0, step, math.nan)[()]
    wanted = _type(dtype, inexact)
    points = astype(np.floor(points) if wanted.kind in "iu" else points, wanted)
    return (points, step) if retstep else points


@rule(np.logspace)
def logspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True, base: Any = 10.0, dtype: Any = None) -> Any:
    points = base ** linspace(start, stop, num, endpoint)
    return astype(points, _type(dtype, points.dtype))


@rule(np.geomspace)
def geomspace(start: Any, stop: Any, num: Any = 50) -> Any:
    first, last = (asarray(end, result_type(start, stop, 1.0)) for end in (start, stop))
    require(elements((first != 0) & (last != 0)), ValueError("Geometric sequence cannot include zero"))
    points = np.sign(first) * logspace(np.log10(first / np.sign(first)), np.log10(last / np.sign(first)), num)
    points[-1:] = last
    points[:1] = first
    return points


def _offsets(rows: Any, columns: Any) -> Any:
    """How far each element is to the right of the main diagonal."""
    rows, columns = sizes((rows, rows if columns is None else columns))
    return arange(columns) - arange(rows)[:, None]


rule(np.eye, always=True)(lambda N, M=None, k=0, dtype=None: astype(_offsets(N, M) == k, _type(dtype)))
rule(np.identity, always=True)(lambda n, dtype=None: RULES[np.eye](n, dtype=dtype))
rule(np.tri, always=True)(lambda N, M=None, k=0, dtype=None: astype(_offsets(N, M) <= k, _type(dtype)))
rule(np.tril)(lambda m, k=0: np.where(_offsets(*(shape_of(m) * 2)[-2:]) <= k, m, np.zeros((), operand(m).dtype)))
rule(np.triu)(lambda m, k=0: np.where(_offsets(*(shape_of(m) * 2)[-2:]) >= k, m, np.zeros((), operand(m).dtype)))


def _lines(vectors: Any, sparse: bool) -> list[Any]:
    lines = [as_array(v).reshape([-1 if i == at else 1 for i in range(len(vectors))]) for at, v in enumerate(vectors)]
    shape = [line.size_of(at) for at, line in enumerate(lines)]
    return [line.copy() if sparse else new_array(broadcast(line.read(), shape)) for line in lines]


@rule(np.meshgrid)
def meshgrid(*xi: Any, sparse: bool = False, indexing: str = "xy") -> tuple[Any, ...]:
    known(sparse, indexing)
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    swap = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else list(range(len(xi)))
    return tuple(new_array(transposed(line, swap).read()) for line in _lines(xi, sparse))


@rule(np.indices, always=True)
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    lines = _lines([arange(size, dtype=dtype) for size in sizes(dimensions)], sparse)
    return tuple(lines) if sparse else np.stack(lines)


rule(np.ix_)(lambda *args: tuple(_lines([np.flatnonzero(a) if operand(a).dtype == BOOL else a for a in args], True)))


def _line(index: slice) -> Any:
    start = 0 if index.start is None else index.start
    if isinstance(index.step, complex):
        return linspace(start, index.stop, int(abs(index.step)))
    return arange(start, index.stop, index.step)


@rule(item)
def index_trick(trick: Any, key: Any) -> Any:
    """np.mgrid[...] and its kin."""
    keys = key if isinstance(key, tuple) else (key,)
    if trick is np.s_ or trick is np.index_exp:
        return key if trick is np.s_ else keys
    if trick is np.mgrid or trick is np.ogrid:
        vectors = [_line(index) for index in keys]
        dtype = np.result_type(*(vector.dtype for vector in vectors))
        lines = _lines([astype(vector, dtype) for vector in vectors], trick is np.ogrid)
        return lines[0] if keys is not key else tuple(lines) if trick is np.ogrid else np.stack(lines)
    if (trick is not np.r_ and trick is not np.c_) or any(isinstance(index, str) for index in keys):
        refuse("this subscript cannot be compiled; use np.concatenate, np.stack or plain indexing")
    pieces = [_line(index) if type(index) is slice else index if is_weak(index) else operand(index) for index in keys]
    dtype = result_type(*pieces)
    arrays = [array(piece, dtype, ndmin=1) for piece in pieces]
    return np.concatenate(arrays) if trick is np.r_ else np.column_stack(arrays)


@rule(np.result_type)
def result_type(*values: Any) -> DType:
    def plain(value: Any) -> Any:
        if type(value) is Scalar and value.weak:
            return value.python_type()
        return operand(value).dtype if isinstance(value, Traced | list) or is_traced(value) else value

    return on_host(np.result_type, *map(plain, values))
