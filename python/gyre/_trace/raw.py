"""Values of the graph: a tensor, or a pair of them for complex numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._native import Tensor

DType = np.dtype[Any]
Dims = tuple[int, ...]  # sizes, with UNKNOWN for one that only the run decides
UNKNOWN = -1

BOOL, INT, FLOAT, COMPLEX = np.dtype(bool), np.dtype(np.int64), np.dtype(np.float64), np.dtype(np.complex128)
_COMPLEX_OF: dict[DType, DType] = {np.dtype(np.float32): np.dtype(np.complex64), FLOAT: COMPLEX}
_REAL_OF = {whole: part for part, whole in _COMPLEX_OF.items()}
DTYPES: frozenset[DType] = frozenset(core.dtypes()) | frozenset(_REAL_OF)


class Pair:
    """Complex numbers, as two tensors of one type."""

    __slots__ = ("real", "imag")

    def __init__(self, real: Tensor, imag: Tensor) -> None:
        self.real, self.imag = real, imag

    @property
    def dtype(self) -> DType:
        return _COMPLEX_OF[self.real.dtype]

    @property
    def shape(self) -> Dims:
        return self.real.shape


Raw = Tensor | Pair


def supported(dtype: Any) -> DType:
    result: DType = np.dtype(dtype)
    if result not in DTYPES:
        refuse(f"the dtype {result} cannot be compiled; use booleans, integers, floats or complex numbers")
    return result


def real_dtype(dtype: DType) -> DType:
    return _REAL_OF.get(dtype, dtype)


def parts(raw: Raw) -> tuple[Tensor, ...]:
    return (raw.real, raw.imag) if isinstance(raw, Pair) else (raw,)


def assemble(dtype: DType, tensors: Iterator[Tensor]) -> Raw:
    """The inverse of `parts`."""
    return Pair(next(tensors), next(tensors)) if dtype.kind == "c" else next(tensors)


def each(function: Callable[..., Tensor], first: Raw, *rest: Any) -> Raw:
    """Applies a function that is linear, or that only moves elements. Operands that are no pairs serve both parts."""
    if isinstance(first, Pair):
        real = function(first.real, *(x.real if isinstance(x, Pair) else x for x in rest))
        return Pair(real, function(first.imag, *(x.imag if isinstance(x, Pair) else x for x in rest)))
    return function(first, *rest)


def cast(raw: Raw, dtype: DType) -> Raw:
    if raw.dtype == dtype:
        return raw
    if isinstance(raw, Pair):
        if dtype == BOOL:
            return core.astype(raw.real, BOOL) | core.astype(raw.imag, BOOL)
        return each(core.astype, raw, _REAL_OF[dtype]) if dtype.kind == "c" else core.astype(raw.real, dtype)
    if dtype.kind == "c":
        real = core.astype(raw, _REAL_OF[dtype])
        return Pair(real, core.zeros_like(real))
    return core.astype(raw, dtype)


def constant(value: Any, dtype: DType) -> Raw:
    array = np.asarray(value, dtype)
    return Pair(core.constant(array.real), core.constant(array.imag)) if dtype.kind == "c" else core.constant(array)


def made(make: Callable[[Dims, DType], Tensor], dims: Dims, dtype: DType) -> Raw:
    """A value of any dtype, from a function that makes tensors."""
    part = real_dtype(dtype)
    return Pair(make(dims, part), make(dims, part)) if dtype.kind == "c" else make(dims, dtype)


def choose(flag: Tensor | bool, if_true: Raw, if_false: Raw) -> Raw:
    """One of two whole values, without a pass over both."""
    if isinstance(flag, bool):
        return if_true if flag else if_false
    return assemble(if_true.dtype, iter(core.Branch().finish(flag, parts(if_false), parts(if_true))))


def stored_type(dims: Sequence[int], dtype: DType) -> tuple[Dims, DType]:
    """The type of the tensor that has the bytes of such an array."""
    return ((*dims, 2), _REAL_OF[dtype]) if dtype.kind == "c" else (tuple(dims), dtype)


def to_stored(raw: Raw) -> Tensor:
    return core.stack([raw.real, raw.imag], -1) if isinstance(raw, Pair) else raw


def from_stored(tensor: Tensor, dtype: DType) -> Raw:
    return Pair(core.index(tensor, (..., 0)), core.index(tensor, (..., 1))) if dtype.kind == "c" else tensor
