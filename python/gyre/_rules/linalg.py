"""Products and linear algebra."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._native import Tensor
from .._trace import integers
from .._trace.dispatch import RULES, rule
from .._trace.faults import require
from .._trace.operands import as_array, axes_of, elements, known, operand, shape_of
from .._trace.raw import BOOL, FLOAT, INT, UNKNOWN, Pair, cast, supported
from .._trace.values import Array, new_array, result
from . import complexes
from .shapes import atleast_2d, diagonal, expand_dims, flatten, moveaxis, swapaxes
from .ufuncs import computing, delivered, multiplied


def bilinear(product: Callable[[Tensor, Tensor], Tensor], a: Any, b: Any, dtype: Any = None) -> Any:
    """Applies a sum of products to operands of any dtypes."""
    wanted = supported(dtype or np.promote_types(a.dtype, b.dtype))
    inner = INT if wanted == BOOL else computing(wanted)
    x, y = (cast(elements(value, wanted), inner) for value in (a, b))
    raw = complexes.bilinear(product, x, y) if isinstance(x, Pair) else product(x, y)  # type: ignore[arg-type]
    return result(cast(raw, wanted))


@rule(np.matmul, np.linalg.matmul)
def matmul(x1: Any, x2: Any, /, out: Any = None, *, dtype: Any = None) -> Any:
    a, b = operand(x1), operand(x2)
    if not a.dims or not b.dims:
        raise ValueError("matmul: an operand does not have enough dimensions")
    return delivered(bilinear(core.matmul, a, b, dtype), out)


@rule(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    known(axes)
    x, y = as_array(a), as_array(b)
    ours, theirs = (range(-axes, 0), range(axes)) if integers.is_integer(axes) else axes
    ours, theirs = axes_of(ours, len(x.dims)), axes_of(theirs, len(y.dims))
    pairs = [(x.dims[i], y.dims[j]) for i, j in zip(ours, theirs, strict=True)]
    if any(m != n and UNKNOWN not in (m, n) for m, n in pairs):
        raise ValueError("shape-mismatch for sum")
    x, y = moveaxis(x, ours, tuple(range(-len(ours), 0))), moveaxis(y, theirs, tuple(range(len(theirs))))
    rows, inner, columns = shape_of(x)[: len(x.dims) - len(ours)], shape_of(y)[: len(ours)], shape_of(y)[len(ours) :]
    m, k, n = map(integers.product, (rows, inner, columns))
    return matmul(x.reshape(m, k), y.reshape(k, n)).reshape((*rows, *columns))


@rule(np.dot, method="dot")
def dot(a: Any, b: Any, out: Any = None) -> Any:
    x, y = as_array(a), as_array(b)
    if not x.dims or not y.dims:
        return delivered(x * y, out)
    return delivered(matmul(x, y) if len(y.dims) <= 2 else tensordot(x, y, (-1, -2)), out)


@rule(np.inner)
def inner(a: Any, b: Any) -> Any:
    x, y = as_array(a), as_array(b)
    return tensordot(x, y, (-1, -1))[()] if x.dims and y.dims else x * y


def _conjugate(x: Any) -> Any:
    return np.conjugate(x) if x.dtype.kind == "c" else x


rule(np.vdot)(lambda a, b: matmul(_conjugate(flatten(a)), flatten(b)))
rule(np.outer)(lambda a, b, out=None: delivered(flatten(a)[:, None] * flatten(b), out))
rule(np.linalg.multi_dot)(lambda arrays: functools.reduce(dot, arrays))
rule(np.trace, method="trace")(
    lambda a, offset=0, axis1=0, axis2=1, dtype=None: diagonal(a, offset, axis1, axis2).sum(-1, dtype)
)


@rule(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    return matmul(_conjugate(moveaxis(x1, axis, -1))[..., None, :], moveaxis(x2, axis, -1)[..., None])[..., 0, 0][()]


@rule(np.kron)
def kron(a: Any, b: Any) -> Any:
    rank = max(len(as_array(a).dims), len(as_array(b).dims))
    x, y = (RULES[np.array](value, ndmin=rank) for value in (a, b))
    blocks = expand_dims(x, tuple(range(1, 2 * rank, 2))) * expand_dims(y, tuple(range(0, 2 * rank, 2)))
    return blocks.reshape(tuple(map(integers.multiply, shape_of(x), shape_of(y))))


@rule(np.cross, np.linalg.cross)
def cross(a: Any, b: Any, *, axis: int = -1) -> Any:
    x, y = moveaxis(a, axis, -1), moveaxis(b, axis, -1)
    if x.dims[-1] != 3 or y.dims[-1] != 3:
        refuse("np.cross can be compiled for vectors of three elements only; write the product out")
    components = [x[..., i] * y[..., j] - x[..., j] * y[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return moveaxis(np.stack(components, -1), -1, axis)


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
    if not isinstance(raw, Pair):
        return new_array(core.solve(raw, right.read()))
    return new_array(complexes.solve(raw, right.read()))


@rule(np.linalg.inv)
def inv(a: Any) -> Any:
    (matrix,) = _inexact(a)
    raw = _square(matrix)
    return (
        solve(matrix, RULES[np.eye](matrix.dims[-1], dtype=matrix.dtype))
        if isinstance(raw, Pair)
        else new_array(core.inv(raw))
    )


@rule("scipy.linalg.solve_triangular")
def solve_triangular(a: Any, b: Any, *, lower: bool = False, unit_diagonal: bool = False) -> Any:
    known(lower, unit_diagonal)
    matrix, right = _inexact(a, b)
    require(
        elements(np.isfinite(matrix).all() & np.isfinite(right).all()),
        ValueError("array must not contain infs or NaNs"),
    )
    return new_array(core.solve_triangular(_square(matrix, "solve_triangular"), right.read(), lower, unit_diagonal))


@rule(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    if upper:
        return swapaxes(cholesky(swapaxes(a, -1, -2)), -1, -2)
    return new_array(core.cholesky(_square(_inexact(a)[0], "cholesky")))


rule(np.linalg.det)(lambda a: result(core.det(_square(_inexact(a)[0], "det"))))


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
    singular_values = RULES[np.zeros](min(matrix.dims), matrix.dtype)
    singular_values.cell.spoilt = "np.linalg.lstsq does not find the singular values when compiled; leave them unused"
    return solution, residuals[: is_given * residuals.dims[0]], rank.astype(np.int32), singular_values


@rule(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> Any:
    known(n)
    base = inv(a) if n < 0 else as_array(a)
    _square(base)
    if n == 0:
        return np.broadcast_to(RULES[np.eye](base.dims[-1], dtype=base.dtype), base.dims).copy()
    return multiplied(base, abs(n), matmul)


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
    if len(axes) != 2 or ord not in (1, -1, math.inf, -math.inf):
        refuse(f"the norm of order {ord!r} over {len(axes)} axes cannot be compiled; use 'fro', 1 or inf")
    sums = abs(array).sum(axes[abs(ord) != 1], keepdims=True)
    return (sums.max if ord > 0 else sums.min)(axes, keepdims=keepdims)


rule(np.linalg.vector_norm)(
    lambda x, *, axis=None, keepdims=False, ord=2: _vector_norm(abs(_inexact(x)[0]), ord, axis, keepdims)
)


@rule(np.einsum)
def einsum(subscripts: Any, *operands: Any, out: Any = None, dtype: Any = None, optimize: Any = False) -> Any:
    if not isinstance(subscripts, str):
        refuse("np.einsum can be compiled with its subscripts as a string only")
    arrays = [as_array(value) for value in operands]
    wanted = supported(dtype or np.result_type(*(array.dtype for array in arrays)))
    raws = [cast(elements(array, wanted), INT if wanted == BOOL else computing(wanted)) for array in arrays]
    # A product of complex numbers is a sum over every choice of their parts, each times a power of i.
    terms: list[tuple[int, list[Any]]] = [(0, [])]
    for array, raw in zip(arrays, raws, strict=True):
        choices = [raw] if not isinstance(raw, Pair) else [raw.real, raw.imag][: 1 + (array.dtype.kind == "c")]
        terms = [(turns + i, [*chosen, part]) for turns, chosen in terms for i, part in enumerate(choices)]
    sums: dict[int, Any] = {}
    for turns, chosen in terms:
        term = core.einsum(subscripts, chosen)
        term = -term if turns & 2 else term
        sums[turns & 1] = sums[turns & 1] + term if turns & 1 in sums else term
    value = result(cast(Pair(sums[0], sums[1]) if 1 in sums else sums[0], wanted))
    if type(value) is Array:
        value.laid_out(None)
        labels, _, kept = subscripts.replace(" ", "").partition("->")
        if len(arrays) == 1 and ("->" not in subscripts or set(labels) == set(kept)):  # nothing may be summed
            value.cell.may_view(lambda source: np.einsum(subscripts, source), arrays[0])
    return delivered(value, out)


@rule(np.cov)
def cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    arrays = [as_array(value) for value in (m, y) if value is not None]
    if any(len(array.dims) > 2 for array in arrays):
        raise ValueError("m has more than 2 dimensions")
    rows = [a.T if not rowvar and len(a.dims) == 2 else atleast_2d(a) for a in arrays]
    data: Any = np.concatenate(rows, dtype=np.result_type(FLOAT, *(array.dtype for array in arrays)))
    centred = data - data.mean(1, keepdims=True)
    freedom = data.size_of(1) - (int(not bias) if ddof is None else ddof)
    return (matmul(centred, _conjugate(centred).T) / np.maximum(freedom, 0)).squeeze()


@rule(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariance = cov(x, y, rowvar)
    if not covariance.dims:
        return covariance / covariance
    spread = np.sqrt(diagonal(covariance).real)
    scaled = covariance / spread[:, None] / spread
    return scaled if scaled.dtype.kind == "c" else np.clip(scaled, -1, 1)
