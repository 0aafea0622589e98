"""The core workloads in JAX."""

import jax
import jax.numpy as jnp
from jax import Array, lax

F32, I32 = jnp.float32, jnp.int32
State = tuple[Array, ...]


def ema(x: Array) -> Array:
    def step(h: Array, xt: Array) -> State:
        h = 0.9 * h + 0.1 * xt
        return h, h

    return lax.scan(step, jnp.zeros(x.shape[1], F32), x)[1]


def rk4(s0: Array, steps: Array) -> Array:
    def f(s: Array) -> Array:
        return jnp.stack([10 * (s[1] - s[0]), s[0] * (14 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]])

    def step(_: Array, s: Array, dt: float = 1e-4) -> Array:
        k1 = f(s)
        k2 = f(s + dt / 2 * k1)
        k3 = f(s + dt / 2 * k2)
        k4 = f(s + dt * k3)
        return s + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

    return lax.fori_loop(0, steps, step, s0)


def kalman(z: Array, f: Array, h: Array, q: Array, r: Array) -> Array:
    def step(state: State, zt: Array) -> tuple[State, Array]:
        x, p = state
        x, p = f @ x, f @ p @ f.T + q
        s = h @ p @ h.T + r
        det = s[0, 0] * s[1, 1] - s[0, 1] * s[1, 0]
        k = p @ h.T @ (jnp.array([[s[1, 1], -s[0, 1]], [-s[1, 0], s[0, 0]]]) / det)
        x = x + k @ (zt - h @ x)
        return (x, p - k @ (h @ p)), x

    return lax.scan(step, (jnp.zeros(4, F32), jnp.eye(4, dtype=F32)), z)[1]


def lstm_stream(x: Array, w: Array, u: Array, b: Array) -> Array:
    def step(state: State, xt: Array) -> tuple[State, Array]:
        h, c = state
        i, f, g, o = jnp.split(xt @ w + h @ u + b, 4, axis=-1)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    zero = jnp.zeros((x.shape[1], u.shape[0]), F32)
    return lax.scan(step, (zero, zero), x)[1]


lstm_batch = lstm_stream


def viterbi(obs: Array, trans: Array, emit: Array) -> Array:
    def forward(score: Array, o: Array) -> State:
        paths = score[:, None] + trans
        return paths.max(0) + emit[o], paths.argmax(0).astype(I32)

    score, back = lax.scan(forward, jnp.zeros(len(trans), F32), obs)
    return lax.scan(lambda s, row: (row[s], s), score.argmax().astype(I32), back, reverse=True)[1]


def decode(embed: Array, u: Array, out: Array, stop: Array) -> Array:
    def body(state: State) -> State:
        n, token, h, tokens = state
        h = jnp.tanh(embed[token] + h @ u)
        token = (h @ out).argmax().astype(I32)
        return n + 1, token, h, tokens.at[n].set(token)

    start = (I32(0), I32(0), jnp.zeros(len(u), F32), jnp.zeros(512, I32))
    return lax.while_loop(lambda s: (s[0] < 512) & (s[1] != stop), body, start)[3]


def newton(m: Array, e: Array) -> Array:
    def body(state: State) -> State:
        n, x, _ = state
        step = (x - e * jnp.sin(x) - m) / (1 - e * jnp.cos(x))
        return n + 1, x - step, jnp.abs(step).max()

    return lax.while_loop(lambda s: (s[0] < 50) & (s[2] > 1e-4), body, (I32(0), m, F32(1)))[1]


def jacobi(u: Array) -> Array:
    def body(state: State) -> State:
        n, u, _ = state
        inner = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        return n + 1, u.at[1:-1, 1:-1].set(inner), jnp.abs(inner - u[1:-1, 1:-1]).max()

    return lax.while_loop(lambda s: (s[0] < 5000) & (s[2] > 1e-4), body, (I32(0), u, F32(1)))[1]


def mandelbrot(re: Array, im: Array) -> Array:
    def point(cr: Array, ci: Array) -> Array:
        def body(s: State) -> State:
            n, x, y = s
            return n + 1, x * x - y * y + cr, 2 * x * y + ci

        def alive(s: State) -> Array:
            return (s[0] < 200) & (s[1] * s[1] + s[2] * s[2] <= 4)

        return lax.while_loop(alive, body, (I32(0), F32(0), F32(0)))[0]

    return jax.vmap(point)(re, im)


def forest(x: Array, feature: Array, threshold: Array, leaf: Array) -> Array:
    tree = jnp.arange(len(feature), dtype=I32)[None]

    def descend(_: Array, node: Array) -> Array:
        value = jnp.take_along_axis(x, feature[tree, node], 1)
        return 2 * node + 1 + (value > threshold[tree, node]).astype(I32)

    node = lax.fori_loop(0, 8, descend, jnp.zeros((len(x), len(feature)), I32))
    return leaf[tree, node - feature.shape[1]].sum(1)


def gather_points(data: Array, idx: Array) -> Array:
    return data[idx[:, 0], idx[:, 1]]


def gather_rows(data: Array, idx: Array) -> Array:
    return data[idx[:, 0]]


def embedding_bag(table: Array, idx: Array) -> Array:
    return table[idx].sum(1)


def bilinear(image: Array, y: Array, x: Array) -> Array:
    i, j = y.astype(I32), x.astype(I32)
    dy, dx = y - i.astype(F32), x - j.astype(F32)
    top = image[i, j] * (1 - dx) + image[i, j + 1] * dx
    bottom = image[i + 1, j] * (1 - dx) + image[i + 1, j + 1] * dx
    return top * (1 - dy) + bottom * dy
