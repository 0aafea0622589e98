"""The tangents of the decompositions, each from (a,), its results and (da,).

LAPACK has no derivatives, and going back through a QR's steps is wrong where they have nothing to do.
"""

from __future__ import annotations

from typing import Any

import numpy as np


def _adjoint(a: Any) -> Any:
    return a.conj().mT


def _diagonal(a: Any) -> Any:
    return np.diagonal(a, 0, -2, -1)


def _identity(a: Any) -> Any:
    return np.eye(a.shape[-1], dtype=bool)


def _over_gaps(a: Any, values: Any) -> Any:
    """a[i, j] / (values[j] - values[i]), and zeros on the diagonal."""
    return np.where(_identity(a), 0, a / np.where(_identity(a), 1, values[..., None, :] - values[..., None]))


def _imaginary_diagonal(a: Any) -> Any:
    return np.where(_identity(a), (a - a.conj()) / 2, 0)


def _completed(basis: Any, changes: Any) -> Any:
    """The columns past those with known changes turn only as they must to stay orthogonal."""
    known = changes.shape[-1]
    if known == basis.shape[-1]:
        return changes
    return np.concatenate([changes, -basis[..., :known] @ (_adjoint(changes) @ basis[..., known:])], -1)


def of_qr(given: Any, results: Any, changes: Any) -> Any:
    (a,), (r, q), (da,), steps = given, results, changes, min(given[0].shape[-2:])
    first, x = q[..., :steps], da[..., :steps] @ np.linalg.inv(r[..., :steps, :steps])
    inner = _adjoint(first) @ x
    turn = np.tril(inner, -1) - _adjoint(np.tril(inner, -1)) + _imaginary_diagonal(inner)
    dq = _completed(q, first @ (turn - inner) + x)
    return [np.triu(_adjoint(q) @ da + _adjoint(dq) @ a), dq]


def of_hermitian(given: Any, results: Any, changes: Any) -> Any:
    values, vectors = results if len(results) > 1 else np.linalg.eigh(given[0])
    inner = _adjoint(vectors) @ changes[0] @ vectors
    return [_diagonal(inner).real, vectors @ _over_gaps(inner, values)][: len(results)]


def of_general(given: Any, results: Any, changes: Any) -> Any:
    """Each vector keeps its length, and its largest element stays real."""
    values, vectors = results
    inner = np.linalg.solve(vectors, changes[0] @ vectors)
    moved, largest = vectors @ _over_gaps(inner, values), abs(vectors).argmax(-2)[..., None, :]
    stretch = (vectors.conj() * moved).real.sum(-2, keepdims=True)
    phase = (np.take_along_axis(moved, largest, -2) / np.take_along_axis(vectors, largest, -2)).imag
    return [_diagonal(inner), moved - vectors * (stretch + 1j * phase)]


def of_singular(given: Any, results: Any, changes: Any) -> Any:
    if len(results) == 1:
        u, _, vh = np.linalg.svd(given[0], full_matrices=False)
        return [(u.conj() * (changes[0] @ _adjoint(vh))).real.sum(-2)]
    basis, s, vh = results
    if basis.shape[-2] < vh.shape[-1]:
        dv, ds, duh = of_singular(given, [_adjoint(vh), s, _adjoint(basis)], [_adjoint(changes[0])])
        return [_adjoint(duh), ds, _adjoint(dv)]
    u, moved = basis[..., : s.shape[-1]], changes[0] @ _adjoint(vh)
    inner, across = _adjoint(u) @ moved, s[..., None, :]
    left, right = inner * across, inner * s[..., None]
    du = u @ _over_gaps(left + _adjoint(left), s * s)
    if inner.dtype.kind == "c":
        du = du + u @ _imaginary_diagonal(inner) / across
    if u.shape[-2] > u.shape[-1]:
        du = du + (moved - u @ inner) / across
    return [_completed(basis, du), _diagonal(inner).real, _adjoint(_over_gaps(right + _adjoint(right), s * s)) @ vh]


def of_pseudo_inverse(given: Any, inverse: Any, changes: Any) -> Any:
    """For changes that keep the rank. Unlike the singular vectors, it is smooth where singular values meet."""
    a, turned = given[0], _adjoint(changes[0])
    outside, free = inverse @ _adjoint(inverse) @ turned, turned @ _adjoint(inverse)
    return outside + (free - inverse @ (a @ free + changes[0]) - outside @ a) @ inverse
