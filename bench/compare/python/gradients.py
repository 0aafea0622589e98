"""Ten losses, each as plain NumPy and as a JAX user would write it. Times the value with its gradient.

Each program takes (parameters, *data) and is differentiated by its first argument."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from contest import Array, Contest, Entrant, Function, under_jax
from jax import lax

import gyre

jax.config.update("jax_enable_x64", True)
F = np.float32
rng = np.random.default_rng(5)


def normal(*shape: int, scale: float = 1.0, dtype: type = F) -> Array:
    return (rng.standard_normal(shape) * scale).astype(dtype)


def garch(p: Array, returns: Array) -> Any:
    variance, loss = 1.0, 0.0
    for r in returns:
        loss += np.log(variance) + r * r / variance
        variance = p[0] + p[1] * r * r + p[2] * variance
    return loss


def garch_jax(p: Array, returns: Array) -> Any:
    def step(variance: Any, r: Array) -> Any:
        return p[0] + p[1] * r * r + p[2] * variance, jnp.log(variance) + r * r / variance

    return lax.scan(step, 1.0, returns)[1].sum()


def kalman_step(xp: Any, model: Any, x: Array, p: Array, z: Array) -> Any:
    f, h, q, r = model
    x, p = f @ x, f @ p @ f.T + xp.diag(q)
    s, error = h @ p @ h.T + xp.diag(r), z - h @ x
    gain = xp.linalg.solve(s, h @ p).T
    return x + gain @ error, p - gain @ h @ p, error @ xp.linalg.solve(s, error) + xp.linalg.slogdet(s)[1]


def kalman(model: Any, zs: Array) -> Any:
    x, p, loss = np.zeros(4), np.eye(4), 0.0
    for z in zs:
        x, p, term = kalman_step(np, model, x, p, z)
        loss += term
    return loss


def kalman_jax(model: Any, zs: Array) -> Any:
    def step(belief: Any, z: Array) -> Any:
        *belief, term = kalman_step(jnp, model, belief[0], belief[1], z)
        return belief, term

    return lax.scan(step, [jnp.zeros(4), jnp.eye(4)], zs)[1].sum()


def lstm_cell(xp: Any, weights: Any, h: Array, c: Array, x: Array) -> Any:
    i, f, g, o = xp.split(x @ weights["w"] + h @ weights["u"] + weights["b"], 4, axis=-1)
    c = c / (1 + xp.exp(-f)) + xp.tanh(g) / (1 + xp.exp(-i))
    return xp.tanh(c) / (1 + xp.exp(-o)), c


def lstm(weights: Any, xs: Array, targets: Array) -> Any:
    h, c, loss = np.zeros_like(targets[0]), np.zeros_like(targets[0]), F(0)
    for t in range(len(xs)):
        h, c = lstm_cell(np, weights, h, c, xs[t])
        loss += np.sum((h - targets[t]) ** 2)
    return loss


def lstm_jax(weights: Any, xs: Array, targets: Array) -> Any:
    def step(state: Any, row: Any) -> Any:
        state = lstm_cell(jnp, weights, state[0], state[1], row[0])
        return state, jnp.sum((state[0] - row[1]) ** 2)

    return lax.scan(step, (jnp.zeros_like(targets[0]),) * 2, (xs, targets))[1].sum()


def lstm_inputs(steps: int, batch: int, features: int, hidden: int) -> Any:
    weights = dict(
        w=normal(features, 4 * hidden, scale=0.2),
        u=normal(hidden, 4 * hidden, scale=0.1),
        b=normal(4 * hidden, scale=0.1),
    )
    return weights, normal(steps, batch, features), normal(steps, batch, hidden, scale=0.3)


def rk4(slope: Function, y: Array, dt: float) -> Array:
    a = slope(y)
    b = slope(y + dt / 2 * a)
    c = slope(y + dt / 2 * b)
    return y + dt / 6 * (a + 2 * b + 2 * c + slope(y + dt * c))


def predator_prey(p: Array, observed: Array) -> Any:
    y, loss = np.array([1.0, 0.5]), 0.0
    for seen in observed:
        y = rk4(lambda v: np.array([v[0] * (p[0] - p[1] * v[1]), v[1] * (p[2] * v[0] - p[3])]), y, 0.002)
        loss += np.sum((y - seen) ** 2)
    return loss


def predator_prey_jax(p: Array, observed: Array) -> Any:
    def step(y: Array, seen: Array) -> Any:
        y = rk4(lambda v: jnp.array([v[0] * (p[0] - p[1] * v[1]), v[1] * (p[2] * v[0] - p[3])]), y, 0.002)
        return y, jnp.sum((y - seen) ** 2)

    return lax.scan(step, jnp.array([1.0, 0.5]), observed)[1].sum()


def hmm(model: Any, symbols: Array) -> Any:
    transition, emission = model
    belief, loss = np.ones(len(transition), F), F(0)
    for symbol in symbols:
        belief = belief @ transition * emission[symbol]
        loss -= np.log(belief.sum())
        belief /= belief.sum()
    return loss


def hmm_jax(model: Any, symbols: Array) -> Any:
    def step(belief: Any, symbol: Array) -> Any:
        belief = belief @ model[0] * model[1][symbol]
        return belief / belief.sum(), -jnp.log(belief.sum())

    return lax.scan(step, jnp.ones(len(model[0]), F), symbols)[1].sum()


def laplacian(u: Array) -> Array:
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]


def wave(speed: Array, pulse: Array) -> Any:
    u, v, loss = np.zeros((66, 66), F), np.zeros((64, 64), F), F(0)
    for kick in pulse:
        v += speed * laplacian(u)
        v[20, 30] += kick
        u[1:-1, 1:-1] += v
        loss += np.sum(u[40] ** 2)
    return loss


def wave_jax(speed: Array, pulse: Array) -> Any:
    def step(state: Any, kick: Array) -> Any:
        v = (state[1] + speed * laplacian(state[0])).at[20, 30].add(kick)
        u = state[0].at[1:-1, 1:-1].add(v)
        return (u, v), jnp.sum(u[40] ** 2)

    return lax.scan(step, (jnp.zeros((66, 66), F), jnp.zeros((64, 64), F)), pulse)[1].sum()


def factorisation(factors: Any, users: Array, items: Array, ratings: Array) -> Any:
    return (((factors[0][users] * factors[1][items]).sum(axis=1) - ratings) ** 2).sum()


def sinkhorn(cost: Array) -> Any:
    kernel, v, change = np.exp(-20 * cost), np.ones(len(cost)), 1.0
    while change > 1e-9:
        after = 1 / ((1 / (kernel @ v)) @ kernel)
        change, v = np.abs(after - v).max(), after
    return np.sum(kernel * v * cost / (kernel @ v)[:, None])


def sinkhorn_jax(cost: Array) -> Any:
    """JAX cannot reverse a while loop, so it gets a scan of as many trips."""
    kernel = jnp.exp(-20 * cost)
    v = lax.fori_loop(0, SINKHORN_TRIPS, lambda _, v: 1 / ((1 / (kernel @ v)) @ kernel), jnp.ones(len(cost)))
    return jnp.sum(kernel * v * cost / (kernel @ v)[:, None])


def soft_dtw(a: Array, b: Array) -> Any:
    table = np.full((len(a) + 1, len(b) + 1), 1e3)
    table[0, 0] = 0
    for i in range(len(a)):
        for j in range(len(b)):
            best = -np.logaddexp(np.logaddexp(-table[i, j], -table[i, j + 1]), -table[i + 1, j])
            table[i + 1, j + 1] = (a[i] - b[j]) ** 2 + best
    return table[-1, -1]


def soft_dtw_jax(a: Array, b: Array) -> Any:
    def row(above: Array, ai: Array) -> Any:
        def cell(left: Any, x: Array) -> Any:
            value = (ai - x[0]) ** 2 - jnp.logaddexp(jnp.logaddexp(-x[1], -x[2]), -left)
            return value, value

        return jnp.append(1e3, lax.scan(cell, 1e3, (b, above[:-1], above[1:]))[1]), None

    return lax.scan(row, jnp.full(len(b) + 1, 1e3).at[0].set(0), a)[0][-1]


SINKHORN_TRIPS = 95
points = rng.random((2, 48, 2))
PROGRAMS: dict[str, tuple[Function, Function, Any]] = dict(
    garch=(garch, garch_jax, (np.array([0.1, 0.1, 0.8]), normal(20_000, dtype=float))),
    kalman=(
        kalman,
        kalman_jax,
        (
            (np.eye(4) + 0.1 * np.eye(4, k=2), np.eye(2, 4), np.full(4, 0.01), np.full(2, 0.5)),
            np.cumsum(normal(2000, 2, scale=0.1, dtype=float), axis=0),
        ),
    ),
    lstm_stream=(lstm, lstm_jax, lstm_inputs(1000, 1, 8, 32)),
    lstm_batch=(lstm, lstm_jax, lstm_inputs(64, 16, 32, 64)),
    predator_prey=(predator_prey, predator_prey_jax, (np.array([1.5, 1.0, 1.0, 3.0]), rng.random((5000, 2)))),
    hmm=(hmm, hmm_jax, ((rng.random((16, 16), F), rng.random((40, 16), F)), rng.integers(0, 40, 3000))),
    wave=(wave, wave_jax, (0.2 + 0.05 * rng.random((64, 64), F), normal(200))),
    factorisation=(
        factorisation,
        factorisation,
        (
            (normal(3000, 16), normal(2000, 16)),
            rng.integers(0, 3000, 50_000),
            rng.integers(0, 2000, 50_000),
            normal(50_000),
        ),
    ),
    sinkhorn=(sinkhorn, sinkhorn_jax, (((points[0][:, None] - points[1]) ** 2).sum(axis=2),)),
    soft_dtw=(soft_dtw, soft_dtw_jax, (normal(100, dtype=float), normal(120, dtype=float))),
)


def names() -> list[str]:
    return list(PROGRAMS)


def contest(name: str) -> Contest:
    """The yardstick is Gyre's time for the value alone."""
    plain, for_jax, arguments = PROGRAMS[name]
    rivals = {"jax": under_jax(jax.jit(jax.value_and_grad(for_jax)))}
    return Contest(arguments, gyre.jit(gyre.value_and_grad(plain)), rivals, 2e-3, {"value": Entrant(gyre.jit(plain))})
