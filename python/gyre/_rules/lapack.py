"""NumPy's own LAPACK, which compiled code calls for each of a stack of matrices, in double precision."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.linalg import _umath_linalg

from .. import _native as core
from .._trace.faults import require
from .._trace.raw import FLOAT, Dims, DType, cast, from_stored, real_dtype, stored_type, to_stored
from .._trace.values import new_array


def _precise(dtype: DType) -> DType:
    return np.promote_types(dtype, FLOAT)


def _call(name: str, a: Any, failure: str, *types: tuple[Dims, DType]) -> list[Any]:
    """The results of the ufunc, of these shapes and dtypes for each matrix. They come end to end, in one line."""
    ufunc, batch, (rows, columns) = getattr(_umath_linalg, name), a.dims[:-2], a.dims[-2:]
    loop = ufunc.types.index(_precise(a.dtype).char + "->" + "".join(_precise(dtype).char for _, dtype in types))
    strides, offsets = [0] * ufunc.nargs, [1]
    for dims, dtype in [((rows, columns), a.dtype), *types]:
        strides += [_precise(dtype).itemsize * math.prod(dims[axis + 1 :]) for axis in range(len(dims))]
    for dims, dtype in types:
        offsets.append(offsets[-1] + math.prod(stored_type(dims, dtype)[0]))
    stored = to_stored(cast(a.read(), _precise(a.dtype)))
    lines = core.reshape(stored, (*batch, math.prod(stored.shape[len(batch) :])))
    found = core.call_ufunc(lines, ufunc, loop, offsets, [1, rows, columns, min(rows, columns)], strides)
    require(core.equal(core.index(found, (..., 0)), 0), np.linalg.LinAlgError(failure))
    results = []
    for (dims, dtype), first, end in zip(types, offsets, offsets[1:], strict=False):
        part = core.reshape(core.index(found, (..., slice(first, end))), stored_type((*batch, *dims), dtype)[0])
        results.append(new_array(cast(from_stored(part, dtype), dtype)))
    return results


def _finite(a: Any) -> Any:
    """The caller fails on any other number, but perhaps only after the call, from which LAPACK might not return."""
    return np.where(np.isfinite(a), a, 0)


def hermitian(a: Any, is_lower: bool, has_vectors: bool) -> list[Any]:
    name = ("eigh" if has_vectors else "eigvalsh") + ("_lo" if is_lower else "_up")
    types = (a.dims[-1:], real_dtype(a.dtype)), (a.dims[-2:], a.dtype)
    return _call(name, a, "Eigenvalues did not converge", *types[: 1 + has_vectors])


def general(a: Any, has_vectors: bool) -> list[Any]:
    dtype = np.result_type(a.dtype, 1j)
    types = (a.dims[-1:], dtype), (a.dims[-2:], dtype)
    name = "eig" if has_vectors else "eigvals"
    return _call(name, _finite(a), "Eigenvalues did not converge", *types[: 1 + has_vectors])


def singular(a: Any, is_full: bool, has_vectors: bool) -> list[Any]:
    rows, columns = a.dims[-2:]
    count = min(rows, columns)
    name = "svd" if hasattr(_umath_linalg, "svd") else "svd_m" if rows < columns else "svd_n"  # in NumPy 2.0
    types: list[tuple[Dims, DType]] = [((count,), real_dtype(a.dtype))]
    if has_vectors:
        name += "_f" if is_full else "_s"
        left, right = (rows, columns) if is_full else (count, count)
        types = [((rows, left), a.dtype), *types, ((right, columns), a.dtype)]
    return _call(name, _finite(a), "SVD did not converge", *types)
