"""Sixteen programs written an element at a time, as Numba's users write them. Every system gets the same source."""

import math
from typing import Any

import numba
import numpy as np
from contest import Array, Contest, Entrant, Function

import gyre


def blur(image: Array) -> Array:
    out = np.zeros_like(image)
    for i in range(2, image.shape[0] - 2):
        for j in range(2, image.shape[1] - 2):
            total = 0.0
            for di in range(-2, 3):
                for dj in range(-2, 3):
                    total += image[i + di, j + dj]
            out[i, j] = total / 25
    return out


def distances(points: Array) -> Array:
    n, width = points.shape
    out = np.empty((n, n))
    for i in range(n):
        for j in range(i + 1):
            total = 0.0
            for k in range(width):
                total += (points[i, k] - points[j, k]) ** 2
            out[i, j] = out[j, i] = math.sqrt(total)
    return out


def option_prices(spot: Array, strike: Array, years: Array, rate: float, volatility: float) -> Array:
    out = np.empty_like(spot)
    for i in range(len(spot)):
        spread = volatility * math.sqrt(years[i])
        d = (math.log(spot[i] / strike[i]) + rate * years[i]) / spread + spread / 2
        owed = strike[i] * math.exp(-rate * years[i])
        out[i] = (spot[i] * (1 + math.erf(d / 2**0.5)) - owed * (1 + math.erf((d - spread) / 2**0.5))) / 2
    return out


def escape_times(size: int, limit: int) -> Array:
    out = np.zeros((size, size), np.int32)
    for i in range(size):
        for j in range(size):
            z = complex(3 * j / size - 1.5, 3 * i / size - 1.5)
            for n in range(limit):
                if z.real * z.real + z.imag * z.imag > 4:
                    break
                z = z * z + (-0.4 + 0.3j)
                out[i, j] = n
    return out


def pair_forces(x: Array, cutoff: float) -> Array:
    force = np.zeros_like(x)
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            d = x[i] - x[j]
            r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2]
            if r2 < cutoff * cutoff:
                push = d * (2 / r2**7 - 1 / r2**4)
                force[i] += push
                force[j] -= push
    return force


def warping(a: Array, b: Array, band: int) -> float:
    table = np.full((len(a) + 1, len(b) + 1), 1e30)
    table[0, 0] = 0
    for i in range(1, len(a) + 1):
        for j in range(max(1, i - band), min(len(b), i + band) + 1):
            table[i, j] = abs(a[i - 1] - b[j - 1]) + min(table[i - 1, j], table[i - 1, j - 1], table[i, j - 1])
    return table[-1, -1]


def eliminate(a: Array) -> None:
    for k in range(len(a)):
        pivot = k + np.argmax(np.abs(a[k:, k]))
        for j in range(len(a)):
            a[k, j], a[pivot, j] = a[pivot, j], a[k, j]
        for i in range(k + 1, len(a)):
            a[i, k] /= a[k, k]
            for j in range(k + 1, len(a)):
                a[i, j] -= a[i, k] * a[k, j]


def rolling_spread(x: Array, window: int) -> Array:
    out = np.full(len(x), np.nan)
    for i in range(len(x)):
        part = x[max(0, i - window) : i + 1]
        out[i] = part.max() - part.mean()
    return out


def group_means(keys: Array, values: Array, groups: int) -> Array:
    totals, counts = np.zeros(groups), np.zeros(groups, np.int64)
    for key, value in zip(keys, values):  # noqa: B905 (Numba has no `strict`)
        if not math.isnan(value):
            totals[key] += value
            counts[key] += 1
    return totals / counts


def components(edges: Array, nodes: int) -> Array:
    parent = np.arange(nodes)
    for e in range(len(edges)):
        a, b = edges[e, 0], edges[e, 1]
        while parent[a] != a:
            parent[a] = parent[parent[a]]
            a = parent[a]
        while parent[b] != b:
            parent[b] = parent[parent[b]]
            b = parent[b]
        parent[max(a, b)] = min(a, b)
    return parent


def hops(starts: Array, neighbours: Array) -> Array:
    depth, queue = np.full(len(starts) - 1, -1), np.zeros(len(starts) - 1, np.int64)
    depth[0], head, tail = 0, 0, 1
    while head < tail:
        node = queue[head]
        head += 1
        for other in neighbours[starts[node] : starts[node + 1]]:
            if depth[other] < 0:
                depth[other], queue[tail] = depth[node] + 1, other
                tail += 1
    return depth


def shell_sort(x: Array) -> None:
    gap = len(x) // 3
    while gap > 0:
        for i in range(gap, len(x)):
            value, j = x[i], i
            while j >= gap and x[j - gap] > value:
                x[j] = x[j - gap]
                j -= gap
            x[j] = value
        gap = 1 if gap == 2 else gap // 3


def primes(limit: int) -> int:
    sieve, count = np.ones(limit, np.bool_), 0
    for p in range(2, limit):
        if sieve[p]:
            count += 1
            for multiple in range(p * p, limit, p):
                sieve[multiple] = False
    return count


def checksum(data: Array) -> np.uint32:
    digest = np.uint32(2166136261)
    for byte in data:
        digest = np.uint32((digest ^ np.uint32(byte)) * np.uint32(16777619))
    return digest


def spikes(current: Array, threshold: float) -> Array:
    voltage, times = 0.0, []
    for t, drive in enumerate(current):
        voltage += 0.05 * (drive - voltage)
        if voltage > threshold:
            times.append(t)
            voltage = 0.0
    return np.array(times)


def life(board: Array, generations: int) -> Array:
    rows, columns = board.shape
    for _ in range(generations):
        after = np.zeros_like(board)
        for i in range(rows):
            for j in range(columns):
                alive = 0
                for di in (-1, 0, 1):
                    for dj in (-1, 0, 1):
                        alive += board[(i + di) % rows, (j + dj) % columns]
                after[i, j] = alive == 3 or (alive == 4 and board[i, j] == 1)
        board = after
    return board


rng = np.random.default_rng(7)
lattice = np.indices((7, 7, 7)).reshape(3, -1).T * 1.1 + 0.1 * rng.random((343, 3))
ARGUMENTS: dict[Function, tuple[Any, ...]] = {
    blur: (rng.random((200, 250)),),
    distances: (rng.random((250, 24)),),
    option_prices: (*(1 + rng.random((3, 50_000))), 0.02, 0.3),
    escape_times: (200, 60),
    pair_forces: (np.ascontiguousarray(lattice), 2.5),
    warping: (rng.random(1000), rng.random(1050), 150),
    eliminate: (rng.random((130, 130)),),
    rolling_spread: (rng.random(20_000), 50),
    group_means: (
        rng.integers(0, 500, 300_000),
        np.where(rng.random(300_000) < 0.02, np.nan, rng.random(300_000)),
        500,
    ),
    components: (rng.integers(0, 40_000, (50_000, 2)), 40_000),
    hops: (np.arange(30_001) * 6, rng.integers(0, 30_000, 180_000)),
    shell_sort: (rng.random(20_000),),
    primes: (500_000,),
    checksum: (rng.integers(0, 256, 300_000).astype(np.uint8),),
    spikes: (2 * rng.random(300_000), 0.8),
    life: (rng.integers(0, 2, (100, 120)).astype(np.int32), 6),
}


def names() -> list[str]:
    return [function.__name__ for function in ARGUMENTS]


def contest(name: str) -> Contest:
    """Numba runs by default, and with every fast-math freedom but the neglect of NaN."""
    function = globals()[name]
    numba.njit(lambda x: x + 1)(1)  # its start-up is no part of a first call
    fast = numba.njit(fastmath={"nsz", "arcp", "contract", "afn", "reassoc"}, error_model="numpy")
    rivals = {"numpy": function, "numba": numba.njit(function), "numba_fast": fast(function)}
    return Contest(ARGUMENTS[function], gyre.jit(function), {system: Entrant(f) for system, f in rivals.items()})
