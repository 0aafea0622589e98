"""QR, eigenvalues and singular values, and what is made of them. As in NumPy, they compute in double precision.

No rule fixes the order of eigenvalues or the signs of vectors, so compiled code calls the LAPACK that NumPy calls.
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
from .._trace.dispatch import rule
from .._trace.faults import require, require_compilable
from .._trace.operands import as_array, elements, known
from .._trace.raw import FLOAT, UNKNOWN
from .._trace.values import Array, Scalar
from . import lapack, perturbations


@converted
def _reflector(x: Any, at: Any) -> Any:
    """v and t such that (1 - conj(t) v v*) takes x[at:] to a real number and zeros, with LAPACK's choice of sign."""
    places, first = np.arange(len(x)), x[at]
    v = np.where(places > at, x, 0)
    rest, factor = np.linalg.norm(v), first * 0
    if rest != 0 or first.imag != 0:
        top = -np.copysign(np.hypot(abs(first), rest), first.real)
        v, factor = np.where(places == at, 1, v / (first - top)), (top - first) / top
    return v, factor


@converted
def _qr_of_one(a: Any, count: int) -> Any:
    """R, and the first `count` columns of Q. It keeps columns in rows, so that it works along memory."""
    steps, size = min(a.shape), len(a)
    scale = abs(a).max() or np.float64(1)
    r, vs, factors = a.T.copy() / scale, np.zeros((steps, size), a.dtype), np.zeros(steps, a.dtype)
    for j in range(steps):
        vs[j], factors[j] = _reflector(r[j], j)
        for k in range(j, len(r)):
            r[k] -= np.vdot(vs[j], r[k]) * factors[j].conjugate() * vs[j]
    q = np.eye(count, size, dtype=a.dtype)
    for j in range(steps - 1, -1, -1):
        for k in range(j, count):
            q[k] -= np.vdot(vs[j], q[k]) * factors[j] * vs[j]
    return np.tril(r).T[:count] * scale, q.T


@converted
def _qr(a: Any, count: int) -> Any:
    batch, (rows, columns) = a.shape[:-2], a.shape[-2:]
    stack = a.astype(np.promote_types(a.dtype, FLOAT), order="C").reshape(math.prod(batch), rows, columns)
    r, q = np.zeros((len(stack), count, columns), a.dtype), np.zeros((len(stack), rows, count), a.dtype)
    for i in range(len(stack)):
        r[i], q[i] = _qr_of_one(stack[i], count)
    return [r.reshape(*batch, count, columns), q.reshape(*batch, rows, count)]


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
    r, q = with_rule(functools.partial(_qr, count=count), "jvp", perturbations.of_qr, a)
    return r if mode == "r" else _named(np.linalg.qr, q, r)


def _eigh(a: Any, UPLO: str, has_vectors: bool) -> Any:
    if UPLO.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    a = _matrices(a, is_square=True)
    below, size = np.tril(a if UPLO.upper() == "L" else _adjoint(a), -1), a.dims[-1]
    whole = below + _adjoint(below) + np.where(np.eye(size, dtype=bool), a.real, 0)
    solve = functools.partial(lapack.hermitian, is_lower=UPLO.upper() == "L", has_vectors=has_vectors)
    return with_rule(solve, "jvp", perturbations.of_hermitian, whole)


rule(np.linalg.eigh)(lambda a, UPLO="L": _named(np.linalg.eigh, *_eigh(a, UPLO, True)))


@rule(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return _eigh(a, UPLO, False)[0]


def complex_eig(a: Any, has_vectors: bool) -> Any:
    a = _matrices(a, is_square=True)
    require(elements(np.isfinite(a)), np.linalg.LinAlgError("Array must not contain infs or NaNs"))
    tangents = perturbations.of_general if has_vectors else _of_eigenvalues
    return with_rule(functools.partial(lapack.general, has_vectors=has_vectors), "jvp", tangents, a)


def _of_eigenvalues(given: Any, _: Any, changes: Any) -> Any:
    return perturbations.of_general(given, complex_eig(given[0], True), changes)[:1]


def real_if_possible(a: Any, values: Any, *others: Any) -> Any:
    """Real arrays, if `a` and its eigenvalues are real."""
    is_real = as_array(a).dtype.kind != "c" and truth(np.all(values.imag == 0))
    return select(is_real, lambda: tuple(each.real.copy() for each in (values, *others)), lambda: (values, *others))


rule(np.linalg.eig)(lambda a: _named(np.linalg.eig, *real_if_possible(a, *complex_eig(a, True))))
rule(np.linalg.eigvals)(lambda a: real_if_possible(a, *complex_eig(a, False))[0])


@rule(np.linalg.svd)
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    known(full_matrices, compute_uv)
    a = _matrices(a)
    require(elements(a == a), np.linalg.LinAlgError("SVD did not converge"))
    require_compilable(elements(np.isfinite(a)), "LAPACK may never finish the SVD of an infinity; test for it first")
    solve = functools.partial(lapack.singular, is_full=full_matrices, has_vectors=compute_uv)
    found = with_rule(solve, "jvp", perturbations.of_singular, a)
    return _named(np.linalg.svd, *found) if compute_uv else found[0]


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
