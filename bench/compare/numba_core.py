"""The core workloads as scalar loops under Numba, with its fastest flags that keep the results."""

import numpy as np
from common import Array
from numba import njit

F32 = np.float32
I32 = np.int32
jit = njit(fastmath=True, error_model="numpy")


@jit
def ema(x: Array) -> Array:
    out = np.empty_like(x)
    h = np.zeros(x.shape[1], F32)
    for t in range(len(x)):
        for j in range(len(h)):
            h[j] = F32(0.9) * h[j] + F32(0.1) * x[t, j]
            out[t, j] = h[j]
    return out


@jit
def _lorenz(x: float, y: float, z: float) -> tuple[float, float, float]:
    return 10 * (y - x), x * (14 - z) - y, x * y - 8 / 3 * z


@jit
def rk4(s0: Array, steps: Array) -> Array:
    x, y, z = s0
    dt = 1e-4
    for _ in range(steps[()]):
        a = _lorenz(x, y, z)
        b = _lorenz(x + dt / 2 * a[0], y + dt / 2 * a[1], z + dt / 2 * a[2])
        c = _lorenz(x + dt / 2 * b[0], y + dt / 2 * b[1], z + dt / 2 * b[2])
        d = _lorenz(x + dt * c[0], y + dt * c[1], z + dt * c[2])
        x += dt / 6 * (a[0] + 2 * b[0] + 2 * c[0] + d[0])
        y += dt / 6 * (a[1] + 2 * b[1] + 2 * c[1] + d[1])
        z += dt / 6 * (a[2] + 2 * b[2] + 2 * c[2] + d[2])
    return np.array([x, y, z])


@jit
def _mm(a: Array, b: Array, out: Array) -> Array:
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            acc = F32(0)
            for k in range(a.shape[1]):
                acc += a[i, k] * b[k, j]
            out[i, j] = acc
    return out


@jit
def kalman(z: Array, f: Array, h: Array, q: Array, r: Array) -> Array:
    out = np.empty((len(z), 4), F32)
    x, x2, p, t44 = np.zeros((4, 1), F32), np.zeros((4, 1), F32), np.eye(4, dtype=F32), np.empty((4, 4), F32)
    hp, ph, k = np.empty((2, 4), F32), np.empty((4, 2), F32), np.empty((4, 2), F32)
    s, inv, y = np.empty((2, 2), F32), np.empty((2, 2), F32), np.empty((2, 1), F32)
    for t in range(len(z)):
        _mm(f, x, x2)
        _mm(_mm(f, p, t44), f.T, p)
        p += q
        _mm(_mm(h, p, hp), h.T, s)
        s += r
        det = s[0, 0] * s[1, 1] - s[0, 1] * s[1, 0]
        inv[0, 0], inv[0, 1], inv[1, 0], inv[1, 1] = s[1, 1] / det, -s[0, 1] / det, -s[1, 0] / det, s[0, 0] / det
        _mm(_mm(p, h.T, ph), inv, k)
        _mm(h, x2, y)
        y[0, 0], y[1, 0] = z[t, 0] - y[0, 0], z[t, 1] - y[1, 0]
        _mm(k, y, x)
        x += x2
        p -= _mm(k, hp, t44)
        for j in range(4):
            out[t, j] = x[j, 0]
    return out


@jit
def sigmoid(v: F32) -> F32:
    return F32(1) / (F32(1) + np.exp(-v))


@jit
def lstm_stream(x: Array, w: Array, u: Array, b: Array) -> Array:
    steps, batch, n = x.shape[0], x.shape[1], len(u)
    xw = (x.reshape(steps * batch, -1) @ w).reshape(steps, batch, 4 * n)
    out = np.empty((steps, batch, n), F32)
    h, c, hu = np.zeros((batch, n), F32), np.zeros((batch, n), F32), np.empty((batch, 4 * n), F32)
    for t in range(steps):
        np.dot(h, u, hu)
        for r in range(batch):
            g = hu[r]
            for j in range(4 * n):
                g[j] += xw[t, r, j] + b[j]
            for j in range(n):
                c[r, j] = sigmoid(g[n + j]) * c[r, j] + sigmoid(g[j]) * np.tanh(g[2 * n + j])
                h[r, j] = out[t, r, j] = sigmoid(g[3 * n + j]) * np.tanh(c[r, j])
    return out


lstm_batch = lstm_stream


@njit(error_model="numpy")
def viterbi(obs: Array, trans: Array, emit: Array) -> Array:
    n = len(trans)
    back, score, best = np.zeros((len(obs), n), I32), np.zeros(n, F32), np.empty(n, F32)
    for t in range(len(obs)):
        row = back[t]
        best[:] = -np.inf
        for i in range(n):
            for j in range(n):
                v = score[i] + trans[i, j]
                row[j] = i if v > best[j] else row[j]
                best[j] = v if v > best[j] else best[j]
        for j in range(n):
            score[j] = best[j] + emit[obs[t], j]
    path, s = np.empty(len(obs), I32), score.argmax()
    for t in range(len(obs) - 1, -1, -1):
        path[t] = s
        s = back[t, s]
    return path


@jit
def decode(embed: Array, u: Array, out: Array, stop: Array) -> Array:
    tokens, h = np.zeros(512, I32), np.zeros(len(u), F32)
    hu, logits = np.empty(len(u), F32), np.empty(out.shape[1], F32)
    n = token = 0
    while n < 512 and token != stop[()]:
        np.dot(h, u, hu)
        for j in range(len(h)):
            h[j] = np.tanh(embed[token, j] + hu[j])
        np.dot(h, out, logits)
        token = tokens[n] = int(logits.argmax())
        n += 1
    return tokens


@jit
def newton(m: Array, e: Array) -> Array:
    x, n, worst = m.copy(), 0, F32(1)
    while n < 50 and worst > 1e-4:
        worst = F32(0)
        for i in range(len(x)):
            step = (x[i] - e[i] * np.sin(x[i]) - m[i]) / (F32(1) - e[i] * np.cos(x[i]))
            x[i] -= step
            worst = max(worst, abs(step))
        n += 1
    return x


@jit
def jacobi(u: Array) -> Array:
    u, v, n, worst = u.copy(), u.copy(), 0, F32(1)
    while n < 5000 and worst > F32(1e-4):
        worst = F32(0)
        for i in range(1, len(u) - 1):
            up, mid, down, new = u[i - 1], u[i], u[i + 1], v[i]
            for j in range(len(mid) - 2):
                new[j + 1] = F32(0.25) * (up[j + 1] + down[j + 1] + mid[j] + mid[j + 2])
                worst = max(worst, abs(new[j + 1] - mid[j + 1]))
        u, v, n = v, u, n + 1
    return u


@jit
def mandelbrot(re: Array, im: Array) -> Array:
    out = np.empty(len(re), I32)
    for i in range(len(re)):
        n, x, y = 0, F32(0), F32(0)
        while n < 200 and x * x + y * y <= F32(4):
            n, x, y = n + 1, x * x - y * y + re[i], F32(2) * x * y + im[i]
        out[i] = n
    return out


@jit
def forest(x: Array, feature: Array, threshold: Array, leaf: Array) -> Array:
    out, nodes = np.zeros(len(x), F32), np.empty(len(x), np.uint32)
    for t in range(len(feature)):
        nodes[:] = 0
        for _ in range(8):
            for r in range(len(x)):
                node = nodes[r]
                nodes[r] = 2 * node + 1 + (x[r, np.uint32(feature[t, node])] > threshold[t, node])
        for r in range(len(x)):
            out[r] += leaf[t, nodes[r] - feature.shape[1]]
    return out


@jit
def gather_points(data: Array, idx: Array) -> Array:
    out = np.empty(len(idx), F32)
    for i in range(len(idx)):
        out[i] = data[idx[i, 0], idx[i, 1]]
    return out


@jit
def gather_rows(data: Array, idx: Array) -> Array:
    out = np.empty((len(idx), data.shape[1]), F32)
    for i in range(len(idx)):
        row = data[idx[i, 0]]
        for j in range(len(row)):
            out[i, j] = row[j]
    return out


@jit
def embedding_bag(table: Array, idx: Array) -> Array:
    out = np.zeros((len(idx), table.shape[1]), F32)
    for i in range(len(idx)):
        acc = out[i]
        for k in idx[i]:
            row = table[k]
            for j in range(len(row)):
                acc[j] += row[j]
    return out


@jit
def bilinear(image: Array, y: Array, x: Array) -> Array:
    out, one = np.empty(len(x), F32), F32(1)
    for p in range(len(x)):
        i, j = I32(y[p]), I32(x[p])
        dy, dx = y[p] - F32(i), x[p] - F32(j)
        top = image[i, j] * (one - dx) + image[i, j + 1] * dx
        bottom = image[i + 1, j] * (one - dx) + image[i + 1, j + 1] * dx
        out[p] = top * (one - dy) + bottom * dy
    return out
