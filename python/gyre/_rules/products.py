"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _native as core
from .._errors import refuse
from .._native import Tensor
from .._trace import integers
from .._trace.dispatch import RULES, rule
from .._trace.layouts import Layout, model_of, of_strides
from .._trace.operands import as_array, axes_of, elements, known, operand, shape_of
from .._trace.raw import BOOL, INT, UNKNOWN, Pair, cast, supported
from .._trace.values import Array, result
from . import complexes
from .shapes import diagonal, expand_dims, flatten, moveaxis
from .ufuncs import computing, delivered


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


@rule(np.tensordot, np.linalg.tensordot)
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
rule(np.outer, np.linalg.outer)(lambda a, b, out=None: delivered(flatten(a)[:, None] * flatten(b), out))
rule(np.linalg.multi_dot)(lambda arrays: functools.reduce(dot, arrays))
rule(np.trace, method="trace")(
    lambda a, offset=0, axis1=0, axis2=1, dtype=None: diagonal(a, offset, axis1, axis2).sum(-1, dtype)
)


@rule(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    a, b = moveaxis(x1, axis, -1), moveaxis(x2, axis, -1)
    return result(
        matmul(_conjugate(a)[..., None, :], b[..., None])[..., 0, 0].read(), a[..., :1].sum(-1), b[..., :1].sum(-1)
    )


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
        if x.dims[-1] == y.dims[-1] == 2:
            return as_array(x[..., 0] * y[..., 1] - x[..., 1] * y[..., 0])
        refuse("np.cross can be compiled for vectors of one length only; write the product out")
    components = [x[..., i] * y[..., j] - x[..., j] * y[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return moveaxis(np.stack(components, -1), -1, axis)


def _layout_of(subscripts: str, arrays: list[Array]) -> Layout:
    return of_strides(np.einsum(subscripts, *(model_of(array, len(array.dims)) for array in arrays)))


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
        value.laid_out(_layout_of(subscripts, arrays) if optimize is False else None)
        labels, _, kept = subscripts.replace(" ", "").partition("->")
        if len(arrays) == 1 and ("->" not in subscripts or set(labels) == set(kept)):  # nothing may be summed
            value.cell.may_view(lambda source: np.einsum(subscripts, source), arrays[0])
    return delivered(value, out)
