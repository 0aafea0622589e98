"""Derivatives of NumPy code, against finite differences of the plain function."""

import dataclasses
import math

import numpy as np
import pytest
from support import refused

import gyre

XS = np.array([0.3, -1.2, 0.8, 2.0])


def differences(function, x, step=1e-6):
    """The axes of the result, then that of x."""
    columns = [(function(x + step * unit) - function(x - step * unit)) / (2 * step) for unit in np.eye(len(x))]
    return np.stack(columns, -1)


def close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-7)


def diffuse(x):
    for step in range(5):
        x[1:-1] += 0.2 * np.sin(x[2:] - x[:-2])
        if x[step % 4] > 0:
            x[0] *= x[-1]
    return x


def triangular(x):
    total = 0.0
    for i in range(len(x)):
        total += x[:i] @ x[:i] * x[i]
        if total > 10:
            break
    return total + x[x > 0].prod()


def collected(x):
    items = []
    while len(items) < 40:
        items.append(np.tanh(x[len(items) % 4] * len(items)))
    return np.array(items).sum()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (diffuse(x) ** 2).sum(),
        triangular,
        collected,
        lambda x: np.linalg.solve(np.outer(x, x) + np.eye(4), np.sort(x)).max(),
        lambda x: abs(np.fft.rfft(x) * np.exp(1j * x[:3])).sum(),
    ],
)
def test_gradients(function):
    x = XS.copy()
    close(gyre.grad(function)(x), differences(function, XS))
    assert list(x) == list(XS)


def whole_gammas(x):
    return math.gamma(x[1] + 2) + math.lgamma(x[1]) + math.lgamma(x[2])


@pytest.mark.parametrize(
    "function",
    [
        whole_gammas,
        lambda x: np.sinc(x).sum() + np.logaddexp2(x, x[::-1]).sum() + np.modf(x[0])[0],
        lambda x: (np.sqrt(x[0] + 1j) + np.sqrt(1 + 1j * x[0])).imag,
    ],
)
def test_smooth_functions_where_their_formulas_choose(function):
    x = np.array([0.0, 1.0, 2.0])
    close(gyre.grad(function)(x), differences(function, x))
    close(gyre.hessian(function)(x), differences(gyre.grad(function), x, 1e-4))


def rotated(x, rows):
    """At a zero x, a decomposition has nothing to do."""
    return np.eye(rows, 2) * [3, 1] + np.outer(x[:rows], [1.0, 2.0])


def projected(u):
    return np.outer(u[:, 0], u[:, 0])


def leading(values, vectors):
    return projected(vectors.real[:, np.argsort(-values.real)])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: projected(np.linalg.eigh(rotated(x, 2))[1]),
        lambda x: projected(np.linalg.qr(rotated(x, 3))[0]),
        lambda x: projected(np.linalg.svd(rotated(x, 3))[0]),
        lambda x: projected(np.linalg.svd(rotated(x, 3).T)[2].T),
        lambda x: leading(*np.linalg.eig(rotated(x, 2))) + np.linalg.eigvals(rotated(x, 2)).real.max(),
        lambda x: np.linalg.pinv(rotated(x, 3) / [3, 1]),
    ],
)
def test_decompositions_of_a_diagonal_matrix(function):
    close(gyre.jacobian(function)(np.zeros(3)), differences(function, np.zeros(3)))


def test_a_singular_matrix_leaves_its_batch_alone():
    matrices, sides = np.array([np.ones((2, 2)), 2 * np.eye(2)]), np.array([2.0, 4.0])
    for solve in gyre.try_solve, gyre.jit(gyre.try_solve):
        x, singular = solve(matrices, sides)
        close(x, [[np.nan, np.nan], [1, 2]])
        assert list(singular) == [True, False]
    close(gyre.grad(lambda b: np.nansum(gyre.try_solve(matrices, b)[0]))(sides), [0.5, 0.5])


@pytest.mark.parametrize("largest", [lambda q: q.max(), lambda q: np.where(q >= q.max(), q, 0).sum()])
def test_the_way_back_makes_the_same_choices(largest):
    def walk(x):
        for _ in range(3):
            if x[8] > 0.613:
                break
            q = np.arctan2(x, 1.5 + np.cos(x)) / (1 + x * x)
            x = np.maximum(x, q - 0.213) - 0.5 * largest(q)
        return x.sum()

    gradient = gyre.grad(walk)
    for x in np.random.default_rng(0).uniform(-0.9, 0.5, (40, 9)):
        close(gradient(x), differences(walk, x))


def test_jacobians_and_products():
    matrix = differences(diffuse, XS)
    close(gyre.jacobian(diffuse)(XS), matrix)
    close(gyre.jvp(diffuse, [XS], [XS[::-1]]), (diffuse(XS.copy()), matrix @ XS[::-1]))
    value, pullback = gyre.vjp(diffuse, XS)
    close((value, *pullback(XS)), (diffuse(XS.copy()), XS @ matrix))
    close(gyre.jit(lambda x: gyre.vjp(diffuse, x)[1](x)[0])(XS), XS @ matrix)
    close(gyre.hessian(triangular)(XS), differences(gyre.grad(triangular), XS))


def test_trees_argnums_and_aux():
    @dataclasses.dataclass
    class Line:
        slope: float
        offsets: np.ndarray

    def loss(n, line, scale):
        return ((line.slope * XS + line.offsets) * scale["by"]).sum() * n, {"n": n + 1}

    with gyre.eager():
        (value, aux), (line, scale) = gyre.value_and_grad(loss, (1, 2), True)(2, Line(3.0, XS), {"by": 0.5})
    assert aux == {"n": 3}
    close([value, line.slope, scale["by"], *line.offsets], [4 * XS.sum(), XS.sum(), 8 * XS.sum(), 1, 1, 1, 1])


def test_rules_of_ones_own():
    rounded = gyre.custom_jvp(np.round, lambda args, result, tangents: tangents[0])
    doubled = gyre.custom_vjp(lambda x: x + 1, lambda args, result, cotangent: (2 * cotangent,))
    close(gyre.grad(lambda x: (rounded(x) * doubled(x)).sum())(XS), XS + 1 + 2 * np.round(XS))
    close(gyre.grad(lambda x: rounded(x[1:]).sum())(XS), [0, 1, 1, 1])
    close(gyre.grad(lambda x: x @ gyre.stop_gradient(x))(XS), XS)
    close(gyre.grad(gyre.checkpoint(triangular))(XS), differences(triangular, XS))


def test_what_has_no_derivative_is_refused():
    refused(gyre.grad(lambda n: n * 2.0), 3, match="make it a float")
    refused(gyre.grad(lambda x: x), XS, match="gyre.jacobian")
