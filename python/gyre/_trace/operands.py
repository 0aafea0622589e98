"""NumPy's rules for turning anything into an array, or into elements of a given dtype."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .cells import Cell
from .dispatch import Traced, on_host
from .faults import require
from .integers import as_int, is_integer
from .layouts import of_strides
from .raw import INT, UNKNOWN, Dims, DType, Pair, Raw, cast, constant, each, parts, supported
from .state import current, only_inputs
from .values import Array, Int, Numeric, Scalar, is_weak, limits, new_array, origins_of
from .views import graph_int


def is_traced(value: Any) -> bool:
    """Whether it is traced, or is a container of something that is."""
    if isinstance(value, tuple | list):
        return any(map(is_traced, value))
    if type(value) is slice:
        return is_traced((value.start, value.stop, value.step))
    return is_traced(list(value.values())) if isinstance(value, dict) else isinstance(value, Traced)


def from_host(array: Any) -> Array:
    frozen = np.array(array)
    result = Array(Cell(constant(frozen, supported(frozen.dtype)))).laid_out(of_strides(frozen))
    result.cell.recipe = lambda: frozen
    return result


def stack(raws: Sequence[Raw], axis: int) -> Raw:
    columns = [core.stack(column, axis) for column in zip(*map(parts, raws), strict=True)]
    return Pair(*columns) if len(columns) == 2 else columns[0]


def operand(value: Any, dtype: DType | None = None) -> Any:
    """A Scalar or an Array. Only what is neither yet is given the dtype."""
    if isinstance(value, Numeric):
        return value
    if isinstance(value, Traced):
        if not hasattr(type(value), "as_array"):
            refuse("this value cannot be part of an array; give it one type on every path")
        return value.as_array()
    if not is_traced(value):
        array = on_host(np.asarray, value, dtype)
        if array.ndim or isinstance(value, np.ndarray):
            return from_host(array)
        bounds = (int(array), int(array)) if array.dtype.kind in "iu" else None
        return Scalar(constant(array, supported(array.dtype)), False, frozenset(), bounds)
    items = [operand(item, dtype) for item in value]
    dtype = dtype or np.result_type(*(item.dtype for item in items))
    return new_array(stack([assigned(item, dtype) for item in items], 0))


def as_array(value: Any) -> Array:
    value = operand(value)
    return value if type(value) is Array else new_array(value.raw)


def elements(value: Any, dtype: DType | None = None) -> Any:
    """The value in the graph, converted as `astype` would. Only a Python integer must fit."""
    if dtype is None:
        return operand(value).read()
    if not isinstance(value, Traced) and is_weak(value):
        return constant(on_host(np.asarray, value, dtype), dtype)
    value = operand(value)
    if type(value) is Scalar and value.weak and value.dtype == INT:
        _require_fit(value, dtype)
    return cast(value.read(), dtype)


def _require_fit(value: Scalar, dtype: DType) -> None:
    low, high = limits(dtype)
    if dtype.kind in "iu" and (value.low < low or value.high > high):
        top = min(high, limits(value.dtype)[1])
        fits = value.raw <= top if value.low >= low else (value.raw >= low) & (value.raw <= top)
        require(fits, OverflowError(f"Python integer out of bounds for {dtype}"))


def assigned(value: Any, dtype: DType) -> Raw:
    """The value as assignment to an element converts it: a number that does not fit is an error."""
    if not isinstance(value, Traced) and not is_traced(value):
        if not isinstance(value, np.generic):
            return constant(on_host(np.asarray, value, dtype), dtype)
        held = np.empty(1, dtype)
        on_host(held.__setitem__, 0, value)
        return constant(held[0], dtype)
    value = operand(value, dtype)
    if type(value) is Scalar and value.dtype != dtype:
        if value.weak and value.dtype.kind == "c" and dtype.kind in "iuf":
            raise TypeError("a complex number cannot be assigned to a real element")
        # NumPy sends its own scalars through a Python integer on their way to a signed element.
        is_checked = dtype.kind == "i" or (dtype.kind == "u" and value.weak)
        if is_checked and value.dtype.kind == "f":
            require(~core.isnan(value.raw), ValueError("cannot convert float NaN to integer"))
            low, high = limits(dtype)
            whole = core.trunc(core.astype(value.raw, np.dtype(float)))
            require((whole >= float(low)) & (whole < float(high + 1)), OverflowError(f"out of bounds for {dtype}"))
        elif is_checked and value.dtype.kind in "iu":
            _require_fit(as_int(value), dtype)  # type: ignore[arg-type]
    return cast(value.read(), dtype)


def fitted(raw: Raw, dims: Dims) -> Raw:
    """Checks that a value can be assigned to an array of these sizes, and drops its surplus axes."""
    shape = raw.shape
    pairs = itertools.zip_longest(reversed(shape), reversed(dims), fillvalue=1)
    if any(have not in (1, want) and UNKNOWN not in (have, want) for have, want in pairs):
        raise ValueError(f"could not broadcast input array from shape {shape} into shape {dims}")
    return each(core.index, raw, (0,) * (len(shape) - len(dims))) if len(shape) > len(dims) else raw


def sizes(shape: Any, unrolls: bool = False) -> tuple[Int, ...]:
    """A shape argument. Inputs that it depends on join the cache key, and with `unrolls` short loops unroll for it."""
    result = tuple(map(as_int, [shape] if is_integer(shape) or type(shape) in (Scalar, float) else shape))
    origins = [size.origins for size in result if isinstance(size, Scalar)]
    wanted = [each for each in origins if each and (unrolls or only_inputs(each))]
    if wanted:
        current().specialise(frozenset().union(*wanted))
    return result


def shape_of(value: Any) -> tuple[Int, ...]:
    value = operand(value)
    return value.dims if UNKNOWN not in value.dims else tuple(map(value.size_of, range(len(value.dims))))


def broadcast(raw: Raw, shape: Sequence[Int]) -> Raw:
    return each(core.broadcast_to, raw, [graph_int(size) for size in shape])


def known(*values: Any) -> None:
    """Insists that options such as `axis` are known while compiling."""
    for value in values:
        if isinstance(value, tuple | list):
            known(*value)
        elif isinstance(value, Traced):
            current().specialise(origins_of(value))
            refuse("this option must be known while compiling; pass it as a plain argument")


def axis_of(axis: Any, rank: int) -> int:
    known(axis)
    return int(on_host(np.lib.array_utils.normalize_axis_index, axis, rank))


def axes_of(axis: Any, rank: int) -> tuple[int, ...]:
    known(axis)
    return tuple(range(rank)) if axis is None else on_host(np.lib.array_utils.normalize_axis_tuple, axis, rank)
