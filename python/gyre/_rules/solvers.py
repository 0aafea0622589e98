"""SciPy's factors of general and banded matrices, its special matrices, and Brent's search for a root."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._control.calls import converted
from .._errors import refuse
from .._trace.dispatch import RULES, rule
from .._trace.operands import as_array, known
from .linalg import triangular_solve
from .scipy import finite, floats

_EPSILON = float(np.finfo(float).eps)


@rule("scipy.linalg.toeplitz")
def toeplitz(c: Any, r: Any = None) -> Any:
    column, row = as_array(c), as_array(c).conj() if r is None else as_array(r)
    if column.ndim != 1 or row.ndim != 1:
        refuse("toeplitz can be compiled for vectors only; ravel them")
    rows, columns = (RULES[np.arange](each.size) for each in (column, row))
    return np.concatenate([row[:0:-1], column])[rows[:, None] + columns[::-1]]


@rule("scipy.linalg.block_diag")
def block_diag(*arrs: Any) -> Any:
    blocks: Any = [np.atleast_2d(as_array(each)) for each in arrs]
    shape = [sum(block.shape[axis] for block in blocks) for axis in (0, 1)]
    whole, row, column = RULES[np.zeros](shape, np.result_type(*blocks)), 0, 0
    for block in blocks:
        if block.ndim > 2:
            refuse("block_diag can be compiled for single matrices only; loop over them")
        whole[row : row + block.shape[0], column : column + block.shape[1]] = block
        row, column = row + block.shape[0], column + block.shape[1]
    return whole


def _largest(column: Any) -> Any:
    """As LAPACK chooses a pivot."""
    return np.argmax(abs(column.real) + abs(column.imag) if column.dtype.kind == "c" else abs(column))


@converted
def _factored(a: Any) -> Any:
    pivots = np.zeros(len(a), np.int32)
    for k in range(len(a)):
        pivots[k] = k + _largest(a[k:, k])
        a[[k, pivots[k]]] = a[[pivots[k], k]]
        if a[k, k] != 0:
            a[k + 1 :, k] /= a[k, k]
            a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, k + 1 :]
    return np.asfortranarray(a), pivots


@rule("scipy.linalg.lu_factor")
def lu_factor(a: Any, *, check_finite: bool = True) -> Any:
    matrix = floats(finite(a, check_finite)).copy()
    if matrix.ndim != 2 or matrix.dims[0] != matrix.dims[1]:
        refuse("lu_factor can be compiled for one square matrix only; use np.linalg.lstsq, or a loop")
    return _factored(matrix)


@converted
def _swapped(b: Any, pivots: Any) -> Any:
    order = np.arange(len(pivots))
    for at, other in enumerate(pivots):
        order[at], order[other] = order[other], order[at]
    return b[order]


@rule("scipy.linalg.lu_solve")
def lu_solve(lu_and_piv: Any, b: Any, *, check_finite: bool = True) -> Any:
    (factors, pivots), right = lu_and_piv, finite(b, check_finite)
    if right.dims[0] != as_array(factors).dims[0]:
        raise ValueError("Shapes of lu and b are incompatible")
    half = triangular_solve(factors, _swapped(right, as_array(pivots)), True, True)
    return triangular_solve(factors, half, False, False)


@converted
def _eliminated(rows: Any, x: Any, below: Any) -> Any:
    """Each of the rows holds its band, from the column that is next to be eliminated. Both end with rows of zeros."""
    count, width = len(rows) - rows.shape[1], rows.shape[1]
    for k in range(count):
        best = k + _largest(rows[k : k + below + 1, 0])
        row, side = rows[best].copy(), x[best].copy()
        rows[best], x[best] = rows[k], x[k]
        rows[k], x[k] = row, side
        if row[0] == 0:
            raise np.linalg.LinAlgError("singular matrix")
        for other in range(k + 1, k + below + 1):
            factor = rows[other, 0] / row[0]
            rows[other, :-1], rows[other, -1] = rows[other, 1:] - factor * row[1:], 0
            x[other] -= factor * side
    for k in range(count - 1, -1, -1):
        x[k] = (x[k] - rows[k, 1:] @ x[k + 1 : k + width]) / rows[k, 0]
    return x[:count].copy()


@rule("scipy.linalg.solve_banded")
def solve_banded(l_and_u: Any, ab: Any, b: Any, *, check_finite: bool = True) -> Any:
    known(l_and_u)
    (below, above), bands, right = l_and_u, floats(finite(ab, check_finite)), floats(finite(b, check_finite))
    width, count, dtype = below + above + 1, len(right), np.result_type(bands, right)
    if bands.dims != (width, count) or right.ndim > 2:
        raise ValueError("ab must have l + u + 1 rows, and as many columns as b has rows")
    row = RULES[np.arange](count + width)[:, None]
    column = np.maximum(row - below, 0) + RULES[np.arange](width)
    is_held = (row < count) & (column < count) & (column <= row + above)
    rows = np.where(is_held, bands[np.clip(above + row - column, 0, width - 1), np.minimum(column, count - 1)], 0)
    x = np.pad(right.astype(dtype), [(0, width), (0, 0)][: right.ndim])
    return _eliminated(rows.astype(dtype), x, below)


@rule("scipy.optimize.brentq", always=True)
@converted
def brentq(
    f: Any, a: Any, b: Any, args: Any = (), xtol: Any = 2e-12, rtol: Any = 4 * _EPSILON, maxiter: Any = 100
) -> Any:
    """`best` is the nearest so far, `other` has the other sign, and `last` came before. Each is (x, f(x))."""
    if xtol <= 0 or rtol < 4 * _EPSILON:
        raise ValueError("a tolerance is too small")

    def at(x: Any) -> Any:
        value = np.float64(f(float(x), *(args if isinstance(args, tuple) else (args,))))
        if math.isnan(value):
            raise ValueError("The function value is NaN; solver cannot continue.")
        return np.float64(x), value

    last, best = at(a), at(b)
    if last[1] == 0:
        return float(a)
    if best[1] != 0 and (last[1] < 0) == (best[1] < 0):
        raise ValueError("f(a) and f(b) must have different signs")
    other, step, earlier = last, np.float64(0), np.float64(0)
    for _ in range(maxiter):
        if best[1] != 0 and (last[1] < 0) != (best[1] < 0):
            other, step, earlier = last, best[0] - last[0], best[0] - last[0]
        if abs(other[1]) < abs(best[1]):
            last, best, other = best, other, best
        room, half = (xtol + rtol * abs(best[0])) / 2, (other[0] - best[0]) / 2
        if best[1] == 0 or abs(half) < room:
            return float(best[0])
        near, far = (last[1] - best[1]) / (last[0] - best[0]), (other[1] - best[1]) / (other[0] - best[0])
        curved = (other[1] * far - last[1] * near) / (far * near * (other[1] - last[1]))
        trial = -best[1] * (1 / near if last[0] == other[0] else curved)
        is_short = 2 * abs(trial) < min(abs(earlier), 3 * abs(half) - room)
        earlier, step = (
            (step, trial) if abs(earlier) > room and abs(best[1]) < abs(last[1]) and is_short else (half, half)
        )
        last, best = best, at(best[0] + (step if abs(step) > room else np.copysign(room, half)))
    raise RuntimeError("Failed to converge")
