"""QR, eigenvalues and singular values, and what is made of them. As in NumPy, they compute in double precision.

Each kernel takes one matrix whose largest element is 1, and keeps vectors in rows, so that it works along memory.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from .._control.branches import select, truth
from .._control.calls import converted
from .._derivatives import stop_gradient, with_rule
from .._errors import refuse
from .._trace.dispatch import RULES, rule
from .._trace.faults import require
from .._trace.operands import as_array, elements, known
from .._trace.raw import COMPLEX, FLOAT, UNKNOWN, real_dtype
from .._trace.values import Array, Scalar
from . import perturbations

_EPSILON = float(np.finfo(FLOAT).eps)
_MOST_SWEEPS = 60


@converted
def _reflector(x: Any, at: Any) -> Any:
    """v, t and b such that (1 - conj(t) v v*) takes x[at:] to b and zeros, with LAPACK's choice of sign."""
    places, first = np.arange(len(x)), x[at]
    v = np.where(places > at, x, 0)
    rest, factor, top = np.linalg.norm(v), first * 0, first.real
    if rest != 0 or first.imag != 0:
        top = -np.copysign(np.hypot(abs(first), rest), first.real)
        v, factor = np.where(places == at, 1, v / (first - top)), (top - first) / top
    return v, factor, top


@converted
def _triangulate(columns: Any, count: int) -> Any:
    """The first `count` columns of Q, and those of R."""
    steps, size = min(columns.shape), columns.shape[1]
    r, vs, factors = columns.copy(), np.zeros((steps, size), columns.dtype), np.zeros(steps, columns.dtype)
    for j in range(steps):
        vs[j], factors[j], _ = _reflector(r[j], j)
        for k in range(j, len(r)):
            r[k] -= np.vdot(vs[j], r[k]) * factors[j].conjugate() * vs[j]
    q = np.eye(count, size, dtype=columns.dtype)
    for j in range(steps - 1, -1, -1):
        for k in range(j, count):
            q[k] -= np.vdot(vs[j], q[k]) * factors[j] * vs[j]
    return q, np.tril(r)


@converted
def _qr(a: Any, count: int) -> Any:
    q, r = _triangulate(a.T, count)
    return r.T[:count], q.T


@converted
def _hessenberg(a: Any) -> Any:
    """H and the columns of Q, for which a is Q H Q*. The band below the diagonal is real."""
    h, q = a.copy(), np.eye(len(a), dtype=a.dtype)
    for j in range(len(a) - 1):
        v, factor, _ = _reflector(h[:, j], j + 1)
        h -= np.outer(factor.conjugate() * v, v.conj() @ h)
        h -= np.outer(h @ v, factor * v.conj())
        q -= np.outer(factor * v.conj(), v @ q)
    return np.triu(h, -1), q


@converted
def _turn(rows: Any, i: Any, j: Any, cos: Any, sin: Any) -> None:
    first, second = cos * rows[i] + sin * rows[j], cos.conjugate() * rows[j] - sin.conjugate() * rows[i]
    rows[i], rows[j] = first, second


@converted
def _hermitian(a: Any, has_vectors: bool) -> Any:
    """By implicit QR steps with Wilkinson's shift, each of which chases a bulge down the tridiagonal form."""
    h, q = _hessenberg(a)
    d, e = np.diagonal(h).real.copy(), np.append(np.diagonal(h, -1).real, 0.0)
    for last in range(len(a) - 1, 0, -1):
        for _ in range(_MOST_SWEEPS):
            first = last
            while first > 0 and abs(e[first - 1]) > _EPSILON / 2 * (abs(d[first - 1]) + abs(d[first])) + 1e-150:
                first -= 1
            if first == last:
                break
            half = (d[last - 1] - d[last]) / 2
            shift = d[last] - e[last - 1] ** 2 / (half + np.copysign(np.hypot(half, e[last - 1]), half))
            x, bulge = d[first] - shift, e[first]
            for k in range(first, last):
                size = np.hypot(x, bulge)
                cos, sin = (x / size, bulge / size) if size != 0 else (np.float64(1), np.float64(0))
                if k > first:
                    e[k - 1] = size
                gap = sin * (d[k + 1] - d[k]) + 2 * cos * e[k]
                d[k], d[k + 1], e[k] = d[k] + sin * gap, d[k + 1] - sin * gap, cos * gap - e[k]
                x, bulge = e[k], sin * e[k + 1]
                if k + 1 < last:
                    e[k + 1] *= cos
                if has_vectors:
                    _turn(q, k, k + 1, cos, sin)
    order = np.argsort(d)
    return d[order], q[order].T


@converted
def _schur(a: Any) -> Any:
    """The triangle T and the columns of Q, for which a is Q T Q*."""
    h, q = _hessenberg(a)
    t, q = h.astype(COMPLEX), q.astype(COMPLEX)
    for last in range(len(a) - 1, 0, -1):
        for sweep in range(5 * _MOST_SWEEPS):
            first = last
            while first > 0 and abs(t[first, first - 1]) > _EPSILON:
                first -= 1
            if first == last:
                break
            half, product = (t[last - 1, last - 1] - t[last, last]) / 2, t[last - 1, last] * t[last, last - 1]
            root = np.sqrt(half * half + product)
            far = half + root if abs(half + root) >= abs(half - root) else half - root
            shift = t[last, last] - (product / far if far != 0 else far)
            if sweep % 10 == 9:  # breaks a cycle
                shift += abs(t[last, last - 1]) * (0.75 + 0.5j)
            x, bulge = t[first, first] - shift, t[first + 1, first]
            for k in range(first, last):
                if k > first:
                    x, bulge = t[k, k - 1], t[k + 1, k - 1]
                size = np.hypot(abs(x), abs(bulge))
                if size != 0:
                    cos, sin = x / size, bulge / size
                    _turn(t, k, k + 1, cos.conjugate(), sin.conjugate())
                    _turn(t.T, k, k + 1, cos, sin)
                    _turn(q, k, k + 1, cos, sin)
        else:
            raise np.linalg.LinAlgError("Eigenvalues did not converge")
    return np.triu(t), q


@converted
def _general(a: Any, is_real: bool) -> Any:
    t, q = _schur(a)
    values, xs = np.diagonal(t).copy(), np.eye(len(a), dtype=COMPLEX)
    for k in range(len(a)):
        for i in range(k - 1, -1, -1):
            gap = values[k] - values[i]
            xs[k, i] = t[i] @ xs[k] / (gap if abs(gap) > _EPSILON else np.complex128(_EPSILON))
            if abs(xs[k, i]) > 1e100:
                xs[k] *= 1e-100
    vectors = xs @ q
    largest = np.take_along_axis(vectors, abs(vectors).argmax(1)[:, None], 1)
    vectors *= abs(largest) / largest / np.linalg.norm(vectors, axis=1, keepdims=True)
    if is_real:  # then a value is real unless another is nearer to its conjugate
        is_alone = abs(values[:, None] - values.conj()).min(1) * 4 >= abs(values.imag)
        values = np.where(is_alone | (abs(values.imag) < 64 * len(a) * _EPSILON), values.real, values)
    order = np.lexsort((-values.imag, -values.real.round(10), -abs(values).round(10)))
    return values[order], vectors[order].T


@converted
def _singular(a: Any, count: int, has_vectors: bool) -> Any:
    """Of a matrix that is not wide, by Jacobi's turns of the columns of R until they are orthogonal."""
    width = a.shape[1]
    columns, v = _triangulate(a.T, 0)[1][:, :width].copy(), np.eye(width, dtype=a.dtype)
    for _ in range(_MOST_SWEEPS):
        has_turned = False
        for i in range(width):
            for j in range(i + 1, width):
                x, y = np.vdot(columns[i], columns[i]).real, np.vdot(columns[j], columns[j]).real
                overlap = np.vdot(columns[j], columns[i])
                if abs(overlap) > _EPSILON * math.sqrt(width) * np.sqrt(x * y) + 1e-150:
                    ratio = (x - y) / (2 * abs(overlap))
                    tan = np.copysign(1 / (abs(ratio) + np.hypot(1, ratio)), ratio)
                    cos, has_turned = 1 / np.sqrt(1 + tan * tan), True
                    sin = cos * tan * overlap / abs(overlap)
                    _turn(columns, i, j, cos, sin)
                    if has_vectors:
                        _turn(v, i, j, cos, sin)
        if not has_turned:
            break
    sizes = np.linalg.norm(columns, axis=1)
    order = np.argsort(-sizes)
    if not has_vectors:
        return (sizes[order],)
    u, r = _triangulate(v[order] @ a.T, count)  # which also completes the basis where the rank is low
    return sizes[order], u.T, v[order].conj() * np.where(np.diagonal(r).real < 0, -1, 1)[:, None]


@converted
def _stacked(kernel: Any, matrices: Any, outputs: Any) -> None:
    for i in range(len(matrices)):
        scale = abs(matrices[i]).max()
        found = kernel(matrices[i] / (scale if scale > 0 else np.float64(1)))
        for output, part in zip(outputs, (found[0] * scale, *found[1:]), strict=False):
            output[i] = part


def _matrices(value: Any, is_square: bool = False) -> Any:
    a = as_array(value)
    if len(a.dims) < 2 or (is_square and a.dims[-1] != a.dims[-2]):
        raise np.linalg.LinAlgError(
            "The last 2 dimensions of the array must be matrices" + " that are square" * is_square
        )
    if a.dtype == np.float16:
        raise TypeError("array type float16 is unsupported in linalg")
    if UNKNOWN in a.dims or 0 in a.dims[-2:]:
        refuse("only a matrix of a fixed shape that is not empty can be decomposed; pad it with zeros")
    return a if a.dtype.kind in "fc" else a.astype(FLOAT)


def _decomposed(kernel: Any, tangents: Any, a: Any, *types: Any) -> Any:
    """The kernel's first results, of these shapes and dtypes, for each matrix. The first scales as the matrix does."""
    batch, count = a.dims[:-2], math.prod(a.dims[:-2])

    def decompose(a: Any) -> Any:
        outputs = [RULES[np.zeros]((count, *shape), dtype) for shape, dtype in types]
        _stacked(kernel, a.astype(np.promote_types(a.dtype, FLOAT)).copy().reshape(count, *a.dims[-2:]), outputs)
        return [output.reshape(*batch, *output.dims[1:]) for output in outputs]

    return with_rule(decompose, "jvp", tangents, a)


def _named(function: Any, *values: Any) -> Any:
    return type(function(np.eye(1)))(*values)


def _adjoint(a: Any) -> Any:
    return a.conj().mT.copy()


@rule(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        refuse(f"np.linalg.qr cannot be compiled in mode {mode!r}; use reduced, complete or r")
    a = _matrices(a)
    rows, columns = a.dims[-2:]
    count = rows if mode == "complete" else min(rows, columns)
    types = ((count, columns), a.dtype), ((rows, count), a.dtype)
    r, q = _decomposed(functools.partial(_qr, count=count), perturbations.of_qr, a, *types)
    return r if mode == "r" else _named(np.linalg.qr, q, r)


def _eigh(a: Any, UPLO: str, has_vectors: bool) -> Any:
    if UPLO.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    a = _matrices(a, is_square=True)
    below, size = np.tril(a if UPLO.upper() == "L" else _adjoint(a), -1), a.dims[-1]
    whole = below + _adjoint(below) + np.where(np.eye(size, dtype=bool), a.real, 0)
    types = ((size,), real_dtype(a.dtype)), ((size, size), a.dtype)
    kernel = functools.partial(_hermitian, has_vectors=has_vectors)
    return _decomposed(kernel, perturbations.of_hermitian, whole, *types[: 1 + has_vectors])


rule(np.linalg.eigh)(lambda a, UPLO="L": _named(np.linalg.eigh, *_eigh(a, UPLO, True)))


@rule(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return _eigh(a, UPLO, False)[0]


@rule(np.linalg.eig)
def eig(a: Any) -> Any:
    """The largest eigenvalue comes first. NumPy leaves their order open."""
    a = _matrices(a, is_square=True)
    require(elements(np.isfinite(a)), np.linalg.LinAlgError("Array must not contain infs or NaNs"))
    size, dtype, is_real = a.dims[-1], np.result_type(a.dtype, 1j), a.dtype.kind == "f"
    kernel = functools.partial(_general, is_real=is_real)
    w, v = _decomposed(kernel, perturbations.of_general, a, ((size,), dtype), ((size, size), dtype))
    found = select(is_real and truth(np.all(w.imag == 0)), lambda: (w.real.copy(), v.real.copy()), lambda: (w, v))
    return _named(np.linalg.eig, *found)


rule(np.linalg.eigvals)(lambda a: eig(a)[0])


@rule(np.linalg.svd)
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    known(full_matrices, compute_uv)
    a = _matrices(a)
    rows, columns = a.dims[-2:]
    if rows < columns:
        found = svd(_adjoint(a), full_matrices, compute_uv)
        return _named(np.linalg.svd, _adjoint(found.Vh), found.S, _adjoint(found.U)) if compute_uv else found
    require(elements(a == a), np.linalg.LinAlgError("SVD did not converge"))
    count = rows if full_matrices else columns
    kernel = functools.partial(_singular, count=count, has_vectors=compute_uv)
    types = ((columns,), real_dtype(a.dtype)), ((rows, count), a.dtype), ((columns, columns), a.dtype)
    s, *vectors = _decomposed(kernel, perturbations.of_singular, a, *types[: 3 if compute_uv else 1])
    return _named(np.linalg.svd, vectors[0], s, vectors[1]) if compute_uv else s


@rule(np.linalg.svdvals)
def svdvals(x: Any, /) -> Any:
    return svd(x, compute_uv=False)


def _pseudo_inverse(a: Any, rcond: Any) -> Any:
    u, s, vh = svd(a, full_matrices=False)
    inverse = np.where(s > (1e-15 if rcond is None else rcond) * s[..., :1], 1 / s, 0)
    return _adjoint(vh) @ (inverse[..., None] * _adjoint(u))


@rule(np.linalg.pinv)
def pinv(a: Any, rcond: Any = 1e-15) -> Any:
    cutoff = stop_gradient(rcond) if type(rcond) in (Array, Scalar) else rcond
    return with_rule(
        functools.partial(_pseudo_inverse, rcond=cutoff), "jvp", perturbations.of_pseudo_inverse, _matrices(a)
    )


@rule(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: Any = None) -> Any:
    s = svdvals(A)
    least = s[..., :1] * max(as_array(A).dims[-2:]) * np.finfo(s.dtype).eps if tol is None else tol
    return np.count_nonzero(s > least, axis=-1)


@rule(np.linalg.cond)
def cond(x: Any, p: Any = None) -> Any:
    known(p)
    if p not in (None, 2, -2):
        return np.linalg.norm(x, p, (-2, -1)) * np.linalg.norm(np.linalg.inv(x), p, (-2, -1))
    s = svdvals(x)
    ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
    return np.where(np.isnan(ratio), math.inf, ratio)[()]
