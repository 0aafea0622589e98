"""The varied workloads in JAX."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax_core import F32, I32, State


def biquad(x: Array, b: Array, a: Array) -> Array:
    def step(z: State, xt: Array) -> tuple[State, Array]:
        y = b[0] * xt + z[0]
        return (b[1] * xt - a[0] * y + z[1], b[2] * xt - a[1] * y), y

    zero = jnp.zeros(x.shape[1], F32)
    return lax.scan(step, (zero, zero), x)[1]


def nlms(x: Array, wanted: Array) -> Array:
    def step(state: State, now: State) -> tuple[State, Array]:
        weights, window = state
        window = jnp.concatenate([now[0][None], window[:-1]])
        error = now[1] - (weights * window).sum()
        return (weights + 0.5 * error / (1e-3 + (window * window).sum()) * window, window), error

    return lax.scan(step, (jnp.zeros(13, F32), jnp.zeros(13, F32)), (x, wanted))[1]


def gru(x: Array, w: Array, u: Array, b: Array) -> Array:
    def step(h: Array, xt: Array) -> State:
        given, hidden = jnp.split(xt @ w + b, 3, axis=-1), jnp.split(h @ u, 3, axis=-1)
        reset, keep = jax.nn.sigmoid(given[0] + hidden[0]), jax.nn.sigmoid(given[1] + hidden[1])
        h = (1 - keep) * jnp.tanh(given[2] + reset * hidden[2]) + keep * h
        return h, h

    return lax.scan(step, jnp.zeros((x.shape[1], len(u)), F32), x)[1]


def selective_scan(x: Array, dt: Array, b: Array, c: Array, a: Array) -> Array:
    def step(h: Array, token: State) -> State:
        x, dt, b, c = token
        h = jnp.exp(dt[:, None] * a) * h + (dt * x)[:, None] * b
        return h, h @ c

    return lax.scan(step, jnp.zeros_like(a), (x, dt, b, c))[1]


def hmm_forward(obs: Array, trans: Array, emit: Array) -> Array:
    def step(belief: Array, o: Array) -> State:
        joint = belief @ trans * emit[o]
        evidence = joint.sum()
        return joint / evidence, jnp.log(evidence)

    return lax.scan(step, jnp.full(len(trans), 1 / len(trans)), obs)[1]


def conjugate_gradient(a: Array, b: Array) -> Array:
    def body(state: State) -> State:
        n, x, residual, direction, old_norm = state
        turned = a @ direction
        length = old_norm / (direction @ turned)
        residual -= length * turned
        norm = residual @ residual
        return n + 1, x + length * direction, residual, residual + norm / old_norm * direction, norm

    return lax.while_loop(lambda s: (s[0] < 1000) & (s[4] > 1e-20), body, (I32(0), jnp.zeros_like(b), b, b, b @ b))[1]


def tridiagonal(lower: Array, diagonal: Array, upper: Array, rhs: Array) -> Array:
    def eliminate(above: State, row: State) -> tuple[State, State]:
        lower, diagonal, upper, rhs = row
        pivot = diagonal - lower * above[0]
        reduced = upper / pivot, (rhs - lower * above[1]) / pivot
        return reduced, reduced

    def substitute(below: Array, row: State) -> State:
        x = row[1] - row[0] * below
        return x, x

    zero = jnp.zeros(rhs.shape[1])
    rows = lax.scan(eliminate, (zero, zero), (lower, diagonal, upper, rhs))[1]
    return lax.scan(substitute, zero, rows, reverse=True)[1]


def nbody(position: Array, velocity: Array, mass: Array) -> Array:
    def step(_: Array, state: State, dt: float = 1e-3) -> State:
        position, velocity = state
        apart = position[None] - position[:, None]
        squared = (apart * apart).sum(2) + 0.01
        velocity += dt * (apart * (mass / (squared * jnp.sqrt(squared)))[..., None]).sum(1)
        return position + dt * velocity, velocity

    return lax.fori_loop(0, 1001, step, (position, velocity))[0]


def kmeans(points: Array, start: Array) -> Array:
    def step(_: Array, centres: Array) -> Array:
        apart = points[:, None] - centres
        nearest = (apart * apart).sum(2).argmin(1)
        totals = jnp.zeros_like(centres).at[nearest].add(points)
        counts = jnp.zeros(len(centres)).at[nearest].add(1)
        return totals / jnp.maximum(counts, 1)[:, None]

    return lax.fori_loop(0, 20, step, start)


def knapsack(weights: Array, values: Array) -> Array:
    def offer(item: Array, best: Array) -> Array:
        left = jnp.arange(1001, dtype=I32) - weights[item]
        return jnp.where(left >= 0, jnp.maximum(best, best[jnp.maximum(left, 0)] + values[item]), best)

    return lax.fori_loop(0, len(weights), offer, jnp.zeros(1001, I32))


def edit_distance(a: Array, b: Array) -> Array:
    def insert(left: Array, other: Array) -> State:
        cell = jnp.minimum(left + 1, other)
        return cell, cell

    def next_row(i: Array, row: Array) -> Array:
        from_above = jnp.minimum(row[1:] + 1, row[:-1] + (b != a[i]).astype(I32))
        return jnp.concatenate([row[:1] + 1, lax.scan(insert, row[0] + 1, from_above)[1]])

    return lax.fori_loop(0, len(a), next_row, jnp.arange(len(b) + 1, dtype=I32))[1:]


def floyd_warshall(lengths: Array) -> Array:
    return lax.fori_loop(0, len(lengths), lambda k, d: jnp.minimum(d, d[:, k, None] + d[k]), lengths)


def pagerank(source: Array, target: Array, degree: Array) -> Array:
    def step(_: Array, rank: Array) -> Array:
        return 0.15 + 0.85 * jnp.zeros_like(rank).at[target].add((rank / degree)[source])

    return lax.fori_loop(0, 50, step, jnp.ones_like(degree))


def binary_search(ordered: Array, queries: Array) -> Array:
    return jnp.searchsorted(ordered, queries)
