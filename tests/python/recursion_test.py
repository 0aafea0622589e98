"""Functions that call themselves until run-time values stop them."""

import dataclasses

import numpy as np
from support import refused, same

RNG = np.random.default_rng(0)
XS, KEYS, MAZE = RNG.normal(size=50), RNG.integers(0, 9, 50), RNG.random((9, 9)) < 0.55


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def test_calls_within_expressions():
    def has_sum(items, at, wanted):
        return wanted == 0 or (at < 12 and any(has_sum(items, at + 1, wanted - n * items[at]) for n in range(2)))

    assert same(fibonacci, (5,), (15,)).stats().compiles == 1
    same(lambda keys: bool(has_sum(keys, 0, keys[20] + 11)), (KEYS,))


def test_keywords_and_functions_as_arguments():
    def integral(f, a, b, tolerance):
        middle = (a + b) / 2
        halves = (middle - a) * (f((a + middle) / 2) + f((middle + b) / 2))
        if abs((b - a) * f(middle) - halves) < tolerance:
            return halves
        return integral(f, a, middle, tolerance / 2) + integral(f, middle, b, tolerance=tolerance / 2)

    same(lambda xs: integral(lambda t: np.exp(xs[0] * t), 0.0, 3.0, 1e-5), (XS,))


def test_writes_through_views():
    def quicksort(a):
        if len(a) > 1:
            i = 0
            for j in range(len(a)):
                if a[j] <= a[-1]:
                    a[i], a[j] = a[j], a[i]
                    i += 1
            quicksort(a[: i - 1])
            quicksort(a[i:])

    same(quicksort, (XS,))


def test_calls_within_loops():
    def queens(columns, row):
        total = int(row == len(columns))
        for column in range(len(columns) - total * len(columns)):
            if any(abs(columns[r] - column) in (0, row - r) for r in range(row)):
                continue
            columns[row] = column
            total += queens(columns, row + 1)
        return total

    def area(maze):
        count = 0

        def fill(i, j):
            nonlocal count
            if 0 <= i < 9 and 0 <= j < 9 and maze[i, j]:
                maze[i, j], count = False, count + 1
                for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0)):
                    fill(i + down, j + right)

        for i in range(9):
            fill(i, i)
        return count

    same(queens, (np.zeros(6, int), 0))
    same(area, (MAZE,))


@dataclasses.dataclass
class Forest:
    parents: np.ndarray

    def root(self, node):
        if self.parents[node] != node:
            self.parents[node] = self.root(self.parents[node])
        return self.parents[node]


def test_a_method():
    same(lambda forest, keys: forest.root(keys[0] + 30), (Forest(np.maximum(np.arange(50) - KEYS - 1, 0)), KEYS))


def test_a_call_as_the_argument_of_another():
    def ackermann(m, n):
        return n + 1 if m == 0 else ackermann(m - 1, 1 if n == 0 else ackermann(m, n - 1))

    same(ackermann, (2, 3))


def test_arrays_and_text_in_frames():
    def towers(height, source, target, spare, weights):
        if height == 0:
            return weights * (source == "A")
        below = towers(height - 1, source, spare, target, weights * 2)
        return below + towers(height - 1, spare, target, source, weights)

    same(lambda keys, xs: towers(keys[0] % 2 + 3, "A", "B", "C", xs[:3]), (KEYS, XS))


def test_a_recursion_with_no_end():
    def down(n):
        return 0 if n == 0 else 1 + down(n - 2)

    same(down, (8,), (7,))


def test_results_that_differ_in_length():
    def peaks(xs):
        if len(xs) < 2:
            return xs * 2
        at = np.argmax(xs)
        return np.concatenate([peaks(xs[:at]), peaks(xs[at + 1 :])])

    same(peaks, (XS,))


def test_functions_that_call_each_other():
    def is_even(n):
        return True if n == 0 else is_odd(n - 1)

    def is_odd(n):
        return False if n == 0 else is_even(n - 1)

    same(is_even, (4,))
    refused(lambda keys: is_even(keys[0]), KEYS, match="write it as a loop")
