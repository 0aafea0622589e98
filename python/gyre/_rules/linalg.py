"""Systems of equations, determinants and norms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import _native as core
from .._control.calls import converted
from .._errors import refuse
from .._trace import integers
from .._trace.attempts import is_caught
from .._trace.dispatch import RULES, rule
from .._trace.faults import require
from .._trace.operands import as_array, axes_of, elements, known
from .._trace.raw import FLOAT, UNKNOWN, Pair
from .._trace.values import Array, new_array, result
from . import complexes
from .products import matmul
from .shapes import atleast_2d, expand_dims, moveaxis, swapaxes
from .ufuncs import multiplied


def _inexact(*values: Any) -> list[Any]:
    arrays = [as_array(value) for value in values]
    dtype = np.result_type(*(array.dtype if array.dtype.kind in "fc" else FLOAT for array in arrays))
    if dtype == np.float16:
        raise TypeError("array type float16 is unsupported in linalg")
    return [array.astype(dtype, copy=False) for array in arrays]


def _square(a: Array, real: str = "") -> Any:
    if len(a.dims) < 2 or a.dims[-1] != a.dims[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if real and a.dtype.kind == "c":
        refuse(f"{real} cannot be compiled for complex numbers; call it outside the jitted function")
    return a.read()


@rule(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    matrix, right = _inexact(a, b)
    raw = _square(matrix)
    if not isinstance(raw, Pair) and is_caught(np.linalg.LinAlgError):
        solution, is_singular = core.try_solve(raw, right.read())
        require(~is_singular, np.linalg.LinAlgError("Singular matrix"))
        return new_array(solution)
    if not isinstance(raw, Pair):
        return new_array(core.solve(raw, right.read()))
    return new_array(complexes.solve(raw, right.read()))


def try_solve(a: Any, b: Any) -> tuple[Any, Any]:
    """`numpy.linalg.solve` of real matrices, and a boolean for each that is singular. Those have NaN for a solution."""
    singular = np.linalg.slogdet(a).sign == 0
    mask = singular[..., None, None]
    x = np.linalg.solve(np.where(mask, np.eye(np.shape(a)[-1], dtype=np.asarray(a).dtype), a), b)
    return np.where(mask[..., 0] if np.ndim(b) == 1 else mask, np.nan, x), singular


@rule(try_solve)
def _try_solve(a: Any, b: Any) -> tuple[Any, Any]:
    matrix, right = _inexact(a, b)
    x, singular = core.try_solve(_square(matrix, "try_solve"), right.read())
    return new_array(x), result(singular)


@rule(np.linalg.inv)
def inv(a: Any) -> Any:
    (matrix,) = _inexact(a)
    raw = _square(matrix)
    return (
        solve(matrix, RULES[np.eye](matrix.dims[-1], dtype=matrix.dtype))
        if isinstance(raw, Pair) or is_caught(np.linalg.LinAlgError)
        else new_array(core.inv(raw))
    )


def triangular_solve(a: Any, b: Any, lower: bool, unit_diagonal: bool) -> Any:
    matrix, right = _inexact(a, b)
    solution = new_array(core.solve_triangular(_square(matrix, "solve_triangular"), right.read(), lower, unit_diagonal))
    return RULES[np.copy](solution, "F")


@rule(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    if upper:
        return swapaxes(cholesky(swapaxes(a, -1, -2)), -1, -2).copy()
    raw = _square(_inexact(a)[0], "cholesky")
    if is_caught(np.linalg.LinAlgError):
        require(elements(np.linalg.eigvalsh(as_array(a)) > 0), np.linalg.LinAlgError("Matrix is not positive definite"))
    return new_array(core.cholesky(raw))


@rule(np.linalg.det)
def det(a: Any) -> Any:
    (matrix,) = _inexact(a)
    return np.linalg.eigvals(matrix).prod(-1) if matrix.dtype.kind == "c" else result(core.det(_square(matrix)))


@rule(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    return type(np.linalg.slogdet(np.eye(1)))(*map(result, core.slogdet(_square(_inexact(a)[0], "slogdet"))))


@rule(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, ...]:
    known(rcond)
    matrix, right = _inexact(a, b)
    if len(matrix.dims) != 2 or matrix.dtype.kind == "c":
        refuse("np.linalg.lstsq can be compiled for one real matrix only")
    tolerance = (
        float(np.finfo(matrix.dtype).eps) * (max(matrix.dims) if rcond is None else 1)
        if rcond is None or rcond < 0
        else rcond
    )
    solution, rank = map(result, core.lstsq(matrix.read(), right.read(), tolerance))
    misses = atleast_2d((right - matrix @ solution).T)
    residuals = (misses * misses).sum(-1)
    is_given = (rank == matrix.dims[1]) & (matrix.dims[0] > matrix.dims[1])
    singular_values = RULES[np.zeros](min(matrix.dims) if UNKNOWN not in matrix.dims else 0, matrix.dtype)
    singular_values.cell.spoilt = "np.linalg.lstsq does not find the singular values when compiled; use svdvals"
    return solution, residuals[: is_given * residuals.dims[0]], rank.astype(np.int32), singular_values


@converted
def _power(base: Any, n: Any) -> Any:
    if n < 0:
        base, n = np.linalg.inv(base), -n
    total = np.broadcast_to(np.eye(base.shape[-1], dtype=base.dtype), base.shape).copy()
    while n:
        total, base, n = total @ base if n & 1 else total, base @ base, n >> 1
    return total


@rule(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    _square(as_array(a))
    if isinstance(n, int) and n > 0:
        return multiplied(as_array(a), n, matmul)
    return _power(as_array(a), integers.as_int(n))


def _vector_norm(size: Any, order: Any, axes: Any, keepdims: bool) -> Any:
    if order in (math.inf, -math.inf):
        return size.max(axes, keepdims=keepdims, initial=0) if order > 0 else size.min(axes, keepdims=keepdims)
    if order == 0:
        return (size != 0).astype(size.dtype).sum(axes, keepdims=keepdims)
    return (size**order).sum(axes, keepdims=keepdims) ** (1 / order)


@rule(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    known(ord)
    array = as_array(x) if as_array(x).dtype.kind in "fc" else as_array(x).astype(float)
    axes = axes_of(axis, len(array.dims))
    if ord is None or (ord == "fro" and len(axes) == 2) or (ord == 2 and len(axes) == 1):
        squares = array.real * array.real + array.imag * array.imag if array.dtype.kind == "c" else array * array
        return np.sqrt(squares.sum(axes, keepdims=keepdims))
    if len(axes) == 1 and not isinstance(ord, str):
        return _vector_norm(abs(array), ord, axes, keepdims)
    if len(axes) != 2 or ord not in (1, -1, 2, -2, "nuc", math.inf, -math.inf):
        raise ValueError(f"Invalid norm order {ord!r} for {len(axes)} axes.")
    if ord in (2, -2, "nuc"):
        values = np.linalg.svdvals(moveaxis(array, axes, (-2, -1)))
        size = values.sum(-1) if ord == "nuc" else values[..., 0 if ord == 2 else -1].copy()[()]
        return expand_dims(size, axes) if keepdims else size
    sums = abs(array).sum(axes[abs(ord) != 1], keepdims=True)
    return (sums.max if ord > 0 else sums.min)(axes, keepdims=keepdims)


rule(np.linalg.vector_norm)(
    lambda x, *, axis=None, keepdims=False, ord=2: _vector_norm(abs(_inexact(x)[0]), ord, axis, keepdims)
)


rule(np.linalg.matrix_norm)(lambda x, *, keepdims=False, ord="fro": norm(x, ord, (-2, -1), keepdims))
