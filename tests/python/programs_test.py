"""Whole programs, of kinds that the other tests lack, written as their users would."""

import math
from dataclasses import dataclass, field

import numpy as np
from support import same

RNG = np.random.default_rng(3)


def test_sudoku_by_backtracking():
    def fits(board, row, column, digit):
        top, left = row - row % 3, column - column % 3
        return (
            digit not in board[row]
            and digit not in board[:, column]
            and digit not in board[top : top + 3, left : left + 3]
        )

    def solve(board):
        holes = np.argwhere(board == 0)
        at = 0
        while 0 <= at < len(holes):
            row, column = holes[at]
            tried, board[row, column] = board[row, column], 0
            for digit in range(tried + 1, 10):
                if fits(board, row, column, digit):
                    board[row, column] = digit
                    at += 1
                    break
            else:
                at -= 1
        return at >= 0

    solved = np.array([[(3 * r + r // 3 + c) % 9 + 1 for c in range(9)] for r in range(9)])
    same(solve, (solved * (RNG.random((9, 9)) < 0.6),))


def test_k_means():
    def cluster(points, k, limit=20):
        centres = points[:k].copy()
        for iteration in range(limit):  # noqa: B007
            labels = np.linalg.norm(points[:, None] - centres, axis=2).argmin(1)
            moved = np.array([points[labels == j].mean(axis=0) for j in range(k)])
            if np.allclose(moved, centres):
                break
            centres = moved
        return centres, np.bincount(labels, minlength=k), iteration

    same(cluster, (RNG.normal(size=(60, 2)) + 6 * (np.arange(60) % 3)[:, None], 3))


def test_an_adaptive_integrator():
    @dataclass
    class Record:
        rejected: int = 0
        times: list = field(default_factory=list)

    def integrate(slope, y, end, tolerance=1e-4):
        t, step, record = 0.0, 0.1, Record()
        while t < end:
            step = min(step, end - t)
            first = slope(t, y)
            second = slope(t + step, y + step * first)
            error = float(np.max(np.abs(second - first))) * step / 2
            if error > tolerance:
                record.rejected += 1
            else:
                t, y = t + step, y + step / 2 * (first + second)
                record.times.append(t)
            step *= max(0.2, min(2.0, 0.9 * math.sqrt(tolerance / (error + 1e-30))))
        return y, record.rejected, np.diff(record.times).max()

    same(integrate, (lambda t, y: np.array([y[1], (1 - y[0] ** 2) * y[1] - y[0]]), np.array([2.0, 0]), 3.0), ulps=1e7)


def test_an_alignment_with_its_traceback():
    def align(a, b):
        cost = np.zeros((len(a) + 1, len(b) + 1), dtype=np.int16)
        cost[:, 0], cost[0] = np.arange(len(a) + 1), range(len(b) + 1)
        for i, x in enumerate(a, 1):
            for j, y in enumerate(b, 1):
                cost[i, j] = min(cost[i - 1, j] + 1, cost[i, j - 1] + 1, cost[i - 1, j - 1] + (x != y))
        i, j, path = len(a), len(b), []
        while (i, j) != (0, 0):
            path.append((i, j))
            if i and j and cost[i, j] == cost[i - 1, j - 1] + (a[i - 1] != b[j - 1]):
                i, j = i - 1, j - 1
            elif i and cost[i, j] == cost[i - 1, j] + 1:
                i -= 1
            else:
                j -= 1
        path.reverse()
        return int(cost[-1, -1]), path[1:], sorted([i, len(path), 3], reverse=True)

    same(align, (b"intention", b"execution"))


def test_dijkstra_and_a_sieve_of_lists():
    def distances(weights, start):
        n = len(weights)
        best, done = [math.inf] * n, [False] * n
        best[start] = 0.0
        for _ in range(n):
            u = min((i for i in range(n) if not done[i]), key=lambda i: best[i])
            done[u] = True
            for v in np.nonzero(weights[u])[0]:
                best[v] = min(best[v], best[u] + float(weights[u, v]))
        return best

    same(distances, (RNG.random((40, 40)) * (RNG.random((40, 40)) < 0.3), 2))


def test_an_iterative_fft():
    def transform(signal):
        n, x, j = len(signal), signal.astype(complex), 0
        for i in range(1, n):
            bit = n >> 1
            while j & bit:
                j ^= bit
                bit >>= 1
            j |= bit
            if i < j:
                x[[i, j]] = x[[j, i]]
        size = 2
        while size <= n:
            turns = np.exp(-2j * np.pi * np.arange(size // 2) / size)
            for start in range(0, n, size):
                even, odd = x[start : start + size // 2], x[start + size // 2 : start + size] * turns
                even[:], x[start + size // 2 : start + size] = even + odd, even - odd
            size *= 2
        return x

    same(transform, (RNG.random(32),))


def test_the_simplex_method():
    def maximise(gains, a, limits):
        m, n = a.shape
        table = np.block([[a, np.eye(m), limits[:, None]], [-gains, np.zeros(m + 1)]])
        basis = list(range(n, n + m))
        while (table[-1, :-1] < -1e-12).any():
            column = np.argmin(table[-1, :-1])
            ratios = [table[i, -1] / table[i, column] if table[i, column] > 1e-12 else np.inf for i in range(m)]
            row = int(np.argmin(ratios))
            if ratios[row] == np.inf:
                raise ValueError("unbounded")
            table[row] /= table[row, column]
            for i in range(m + 1):
                if i != row:
                    table[i] -= table[i, column] * table[row]
            basis[row] = column
        x = np.zeros(n + m)
        x[basis] = table[:-1, -1]
        return x[:n], table[-1, -1]

    gains, a = np.array([3.0, 2, 4]), np.array([[1.0, 1, 2], [2, 0, 3], [2, 1, 3]])
    same(maximise, (gains, a, gains + 2), (gains, -a, gains))


def test_a_wavelet_transform():
    def haar(x):
        details = []
        while len(x) > 1:
            details.append((x[::2] - x[1::2]) / np.sqrt(2))
            x = (x[::2] + x[1::2]) / np.sqrt(2)
        return np.concatenate([x] + details[::-1])

    same(haar, (np.arange(64.0) ** 2,))


def test_the_best_rotation_between_two_clouds():
    def kabsch(p, q):
        u, _, vh = np.linalg.svd((p - p.mean(0)).T @ (q - q.mean(0)))
        if np.linalg.det(u @ vh) < 0:
            u[:, -1] *= -1
        return u @ vh

    p, q = np.random.default_rng(0).random((2, 20, 3))
    same(kabsch, (p, q), (p, -q), ulps=1024)
