"""The varied workloads as scalar loops under Numba."""

import numpy as np
from common import Array
from numba_core import F32, I32, jit, sigmoid


@jit
def biquad(x: Array, b: Array, a: Array) -> Array:
    out, first, second = np.empty_like(x), np.zeros(x.shape[1], F32), np.zeros(x.shape[1], F32)
    for t in range(len(x)):
        for j in range(x.shape[1]):
            v = x[t, j]
            y = out[t, j] = b[0, j] * v + first[j]
            first[j] = b[1, j] * v - a[0, j] * y + second[j]
            second[j] = b[2, j] * v - a[1, j] * y
    return out


@jit
def nlms(x: Array, wanted: Array) -> Array:
    errors, weights = np.empty_like(x), np.zeros(13, F32)
    padded = np.concatenate((np.zeros(12, F32), x))
    for t in range(len(x)):
        window, guess, power = padded[t : t + 13], F32(0), F32(1e-3)
        for j in range(13):
            guess += weights[j] * window[j]
            power += window[j] * window[j]
        errors[t] = wanted[t] - guess
        gain = F32(0.5) * errors[t] / power
        for j in range(13):
            weights[j] += gain * window[j]
    return errors


@jit
def gru(x: Array, w: Array, u: Array, b: Array) -> Array:
    steps, batch, n = x.shape[0], x.shape[1], len(u)
    xw = (x.reshape(steps * batch, -1) @ w + b).reshape(steps, batch, 3 * n)
    out, h, hu = np.empty((steps, batch, n), F32), np.zeros((batch, n), F32), np.empty((batch, 3 * n), F32)
    for t in range(steps):
        np.dot(h, u, hu)
        for r in range(batch):
            given, hidden = xw[t, r], hu[r]
            for j in range(n):
                reset, keep = sigmoid(given[j] + hidden[j]), sigmoid(given[n + j] + hidden[n + j])
                fresh = np.tanh(given[2 * n + j] + reset * hidden[2 * n + j])
                h[r, j] = out[t, r, j] = (F32(1) - keep) * fresh + keep * h[r, j]
    return out


@jit
def selective_scan(x: Array, dt: Array, b: Array, c: Array, a: Array) -> Array:
    out, h = np.empty_like(x), np.zeros_like(a)
    for t in range(len(x)):
        for i in range(len(a)):
            step, push, y = dt[t, i], dt[t, i] * x[t, i], F32(0)
            for j in range(a.shape[1]):
                h[i, j] = np.exp(step * a[i, j]) * h[i, j] + push * b[t, j]
                y += h[i, j] * c[t, j]
            out[t, i] = y
    return out


@jit
def hmm_forward(obs: Array, trans: Array, emit: Array) -> Array:
    n, into = len(trans), np.ascontiguousarray(trans.T)
    out, belief, joint = np.empty(len(obs)), np.full(n, 1 / n), np.empty(n)
    for t in range(len(obs)):
        likelihood, evidence = emit[obs[t]], 0.0
        for j in range(n):
            total = 0.0
            for i in range(n):
                total += belief[i] * into[j, i]
            joint[j] = total * likelihood[j]
            evidence += joint[j]
        for j in range(n):
            belief[j] = joint[j] / evidence
        out[t] = np.log(evidence)
    return out


@jit
def conjugate_gradient(a: Array, b: Array) -> Array:
    x, residual, direction, turned = np.zeros_like(b), b.copy(), b.copy(), np.empty_like(b)
    n, norm = 0, b @ b
    while n < 1000 and norm > 1e-20:
        np.dot(a, direction, turned)
        length = norm / (direction @ turned)
        for i in range(len(b)):
            x[i] += length * direction[i]
            residual[i] -= length * turned[i]
        old_norm, norm = norm, residual @ residual
        for i in range(len(b)):
            direction[i] = residual[i] + norm / old_norm * direction[i]
        n += 1
    return x


@jit
def tridiagonal(lower: Array, diagonal: Array, upper: Array, rhs: Array) -> Array:
    reduced, x = np.empty_like(upper), np.empty_like(rhs)
    reduced[0], x[0] = upper[0] / diagonal[0], rhs[0] / diagonal[0]
    for i in range(1, len(x)):
        for j in range(x.shape[1]):
            pivot = diagonal[i, j] - lower[i, j] * reduced[i - 1, j]
            reduced[i, j] = upper[i, j] / pivot
            x[i, j] = (rhs[i, j] - lower[i, j] * x[i - 1, j]) / pivot
    for i in range(len(x) - 2, -1, -1):
        for j in range(x.shape[1]):
            x[i, j] -= reduced[i, j] * x[i + 1, j]
    return x


@jit
def nbody(position: Array, velocity: Array, mass: Array) -> Array:
    p, v, dt = position.copy(), velocity.copy(), 1e-3
    for _ in range(1001):
        for i in range(len(p)):
            ax = ay = az = 0.0
            for j in range(len(p)):
                dx, dy, dz = p[j, 0] - p[i, 0], p[j, 1] - p[i, 1], p[j, 2] - p[i, 2]
                squared = dx * dx + dy * dy + dz * dz + 0.01
                pull = mass[j] / (squared * np.sqrt(squared))
                ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
            v[i, 0], v[i, 1], v[i, 2] = v[i, 0] + dt * ax, v[i, 1] + dt * ay, v[i, 2] + dt * az
        for i in range(len(p)):
            for k in range(3):
                p[i, k] += dt * v[i, k]
    return p


@jit
def kmeans(points: Array, start: Array) -> Array:
    centres = start.copy()
    for _ in range(20):
        totals, counts = np.zeros_like(centres), np.zeros(len(centres))
        for point in points:
            nearest, least = 0, 1e300
            for c in range(len(centres)):
                squared = 0.0
                for k in range(3):
                    squared += (point[k] - centres[c, k]) ** 2
                if squared < least:
                    nearest, least = c, squared
            counts[nearest] += 1
            for k in range(3):
                totals[nearest, k] += point[k]
        centres = totals / np.maximum(counts, 1.0).reshape(-1, 1)
    return centres


@jit
def knapsack(weights: Array, values: Array) -> Array:
    best, improved = np.zeros(1001, I32), np.empty(1001, I32)
    for item in range(len(weights)):
        weight, value = weights[item], values[item]
        improved[:weight] = best[:weight]
        without, target = best[weight:], improved[weight:]
        for left in range(len(without)):
            target[left] = max(without[left], I32(best[left] + value))
        best, improved = improved, best
    return best


@jit
def edit_distance(a: Array, b: Array) -> Array:
    row = np.arange(1, len(b) + 1).astype(I32)
    for i in range(len(a)):
        corner, left = i, i + 1
        for j in range(len(b)):
            above = row[j]
            left = min(left + 1, min(above + 1, corner + (a[i] != b[j])))
            row[j], corner = left, above
    return row


@jit
def floyd_warshall(lengths: Array) -> Array:
    d = lengths.copy()
    for k in range(len(d)):
        onward = d[k].copy()
        for i in range(len(d)):
            row, via = d[i], d[i, k]
            for j in range(len(row)):
                row[j] = min(row[j], via + onward[j])
    return d


@jit
def pagerank(source: Array, target: Array, degree: Array) -> Array:
    rank = np.ones_like(degree)
    for _ in range(50):
        share, received = rank / degree, np.zeros_like(rank)
        for edge in range(len(source)):
            received[target[edge]] += share[source[edge]]
        rank = 0.15 + 0.85 * received
    return rank


@jit
def binary_search(ordered: Array, queries: Array) -> Array:
    return np.searchsorted(ordered, queries)
